"""Converting .nsys-rep files, against a stand-in for nsys that unwraps a database."""

import gzip
import json
import os
import sqlite3
import stat
import sys

import pytest
from support.timeline import trace_text, write_timeline
from support.tool import note_kinds

MAGIC = b"NVIDIA Tegra Profiler Report 1."
STAND_IN = f"""#!{sys.executable}
import json, os, sys
with open(os.environ["HOME"] + "/calls", "a") as calls:
    print(json.dumps([sys.argv[1:], sorted(os.listdir())]), file=calls)
if os.environ.get("OLD") and any(a.startswith("--tables") for a in sys.argv):
    sys.exit("unrecognised option '--tables'")
content = open(sys.argv[-1], "rb").read()[{len(MAGIC)}:]
open(sys.argv[sys.argv.index("-o") + 1], "wb").write(content)
sys.exit(None if content else "Version is not supported")
"""


@pytest.fixture
def nsys(tool):
    """Puts the stand-in on the PATH, and gives the calls that it has had."""
    program = tool.home / "bin" / "nsys"
    program.parent.mkdir()
    program.write_text(STAND_IN)
    program.chmod(0o755)
    log = tool.home / "calls"
    log.touch()
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


def write_report(tool, name, kernel):
    inside = write_timeline(tool.home / "inside.sqlite", f"kernel {kernel} 1..2")
    report = tool.write(name, MAGIC + inside.read_bytes())
    inside.unlink()
    return report


def write_export(tool, name, kernel, report, age=0, times=""):
    path = write_timeline(tool.folder / name, f"kernel {kernel} 1..2")
    with sqlite3.connect(path) as db:
        db.execute("CREATE TABLE META_DATA_EXPORT (name, value)")
        rows = [("EXPORT_PARAM_INPUT_FILE", report.name), ("EXPORT_PARAM_TIMES_TO_EXPORT", times)]
        db.executemany("INSERT INTO META_DATA_EXPORT VALUES (?, ?)", rows)
    os.utime(path, (0, report.stat().st_mtime + 5 - age))


def names(tool, *arguments, **options):
    return [row["name"] for row in tool.rows("kernels", *arguments, **options)]


def cached(tool):
    return sorted((tool.home / ".cache" / "gputally").iterdir())


def test_a_report_is_converted_once_and_privately(tool, nsys):
    report = write_report(tool, "-a; touch $(hacked) %p.nsys-rep", "k")
    assert names(tool, report) == names(tool, report) == ["k"]
    ((arguments, beside),) = nsys()
    assert any(argument.startswith("--tables=") for argument in arguments)
    assert beside == ["log", "report.nsys-rep"]
    assert list(tool.folder.iterdir()) == [report]
    (entry,) = cached(tool)
    assert stat.S_IMODE(entry.stat().st_mode) == 0o600
    assert stat.S_IMODE(entry.parent.stat().st_mode) == 0o700


def test_the_cache_is_never_stale(tool, nsys):
    report = write_report(tool, "a.qdrep", "old")
    before = report.stat()
    assert names(tool, report) == ["old"]
    write_report(tool, "a.qdrep", "new")
    os.utime(report, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert names(tool, report) == ["new"]
    for entry in cached(tool):
        entry.write_bytes(entry.read_bytes()[:-4096])
    assert names(tool, report) == ["new"]
    assert len(nsys()) == 3


def test_the_cache_drops_what_was_used_longest_ago(tool, nsys):
    reports = [write_report(tool, f"{name}.nsys-rep", name) for name in "abc"]
    room = {"GPUTALLY_CACHE_MB": str(2.5 * reports[0].stat().st_size / 1e6)}
    for index in (0, 1, 0, 2, 0):
        names(tool, reports[index], env=room)
    assert (len(nsys()), len(cached(tool))) == (3, 2)
    assert names(tool, reports[1], env={"GPUTALLY_CACHE_MB": "0"}) == ["b"]
    assert cached(tool) == []


def test_an_old_nsys_and_no_home(tool, nsys):
    write_report(tool, "a.nsys-rep", "k")
    env = {"OLD": "1", "XDG_CACHE_HOME": "/dev/null/cache", "GPUTALLY_NSYS": "../home/bin/nsys"}
    assert names(tool, "a.nsys-rep", env={**env, "PATH": ""}) == ["k"]
    assert sorted(path.name for path in tool.home.iterdir()) == ["bin", "calls"]


def test_a_failure_of_nsys_is_quoted(tool, nsys):
    tool.write("a.nsys-rep", MAGIC)
    message = tool.run("a.nsys-rep", status=1).stderr
    assert "a.nsys-rep: nsys could not export it" in message
    assert "Version is not supported" in message
    assert cached(tool) == []


def test_without_nsys_the_error_says_what_to_do(tool):
    write_report(tool, "a.nsys-rep", "k")
    assert "nsys export --type sqlite a.nsys-rep" in tool.run("a.nsys-rep", status=1).stderr
    assert "not a program" in tool.run(".", status=1, env={"GPUTALLY_NSYS": "/none"}).stderr


@pytest.mark.parametrize("target", ["run", "run/a.nsys-rep"])
@pytest.mark.parametrize(
    ("export", "read"),
    [({}, "from_export"), ({"age": 60}, "from_report"), ({"times": "[1,2]"}, "from_report")],
)
def test_only_a_whole_and_current_export_stands_in(tool, nsys, target, export, read):
    report = write_report(tool, "run/a.nsys-rep", "from_report")
    write_export(tool, "run/a.sqlite", "from_export", report, **export)
    assert names(tool, target) == [read]


def test_exports_under_other_names_do_not_count_twice(tool):
    report = write_report(tool, "run/a.nsys-rep", "k")
    write_export(tool, "run/first.sqlite", "k", report)
    write_export(tool, "run/second.sqlite", "k", report)
    result = tool.json("kernels", "run")
    assert result["rows"][0]["count"] == 1
    assert note_kinds(result) == ["derived", "derived"]


def test_an_unpacked_copy_does_not_count_twice(tool):
    text = trace_text("kernel k 1..2").encode()
    tool.write("run/a.json", text)
    tool.write("run/a.json.gz", gzip.compress(text))
    tool.write("run/b.json", text)
    tool.write("run/b.json.gz", gzip.compress(text.replace(b'"k"', b'"j"')))
    assert [row["file"] for row in tool.rows("run")] == ["a.json", "b.json", "b.json.gz"]
