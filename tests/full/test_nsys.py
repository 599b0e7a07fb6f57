"""These tests use the real Nsight Systems, which needs no GPU to export or to record NVTX."""

import json
import subprocess
import sys

import pytest
from support.tool import ROOT

sys.path.append(str(ROOT / "bench"))
import peers

WORDS = (
    "repeat:50 push:step begin:own push-ex-registered:op:lib pop:lib finish pop ] "
    "thread repeat:70 push-wide:wide pop ] ] "
    "start:crossing task:task thread end task-done:0 ] join join sleep:300"
)
COUNTS = {"step": 50, "own": 50, "op": 50, "wide": 70, "crossing": 1, "task": 1}


@pytest.fixture
def nsys(build):
    return peers.nsys(build / "bench") or pytest.skip("nsys is not installed")


QUESTIONS = [
    "summary",
    "findings",
    "kernels --by name,config,range,device,stream",
    "copies",
    "calls --by name,thread",
    "events",
    "events --calls",
    "ranges --each",
    "ranges --tree",
    "gaps",
    "ranks",
    "ranks --collectives",
    "devices --all",
    "features",
]


def answers(tool, name, has_ranks):
    """`has_ranks` says that the report knows ranks and its export does not.

    Whatever depends on the ranks is then left out: some columns, `ranks`, and the rows' order.
    """
    varying = {"file", *(("rank", "ranks", "message", "command") if has_ranks else ())}
    for question in QUESTIONS:
        if not (has_ranks and question.startswith("ranks")):
            done = tool.run(*question.split(), name, "--format", "json", status=(0, 1))
            rows = json.loads(done.stdout.replace(name, "FILE") or '{"rows": []}')["rows"]
            rows = [str([item for item in row.items() if item[0] not in varying]) for row in rows]
            yield done.returncode, sorted(rows) if has_ranks else rows
    syncs = tool.run(name, 1, 1, program="dump_profile").stdout.splitlines()
    assert any(line.startswith("origin") for line in syncs)
    yield sorted(line for line in syncs if line.startswith(("wait", "record")))


def test_every_report_answers_as_its_export_does(tool, nsys, corpus):
    reports = sorted([*corpus.rglob("*.nsys-rep"), *corpus.rglob("*.qdrep")])
    assert reports
    for report in reports:
        name = "report" + report.suffix
        # nsys gets the report without the newline that an editor may have added to it.
        tool.write(name, report.read_bytes().removesuffix(b"\n"))
        export = [nsys, "export", "--type", "sqlite", "-f", "true", "-o", "export.db", name]
        subprocess.run(export, cwd=tool.folder, check=True, capture_output=True)
        tool.write(name, report.read_bytes())
        ranks = [
            tool.rows("sql", "SELECT max(rank) FROM calls", each) for each in (name, "export.db")
        ]
        ours, theirs = (
            list(answers(tool, each, ranks[0] != ranks[1])) for each in (name, "export.db")
        )
        assert ours == theirs, report.name


def test_ranges_equal_those_under_nsys_and_samples_lie_over_its_report(recorder, nsys):
    recorder.env.update(GPUTALLY_NSYS=nsys, TMPDIR="/tmp")  # its socket needs a short path
    recorder.use_stand_ins()  # nsys would load our NVML
    recorder.record(WORDS)
    command = [
        nsys,
        "profile",
        "-t",
        "nvtx",
        "-s",
        "none",
        "--cpuctxsw=none",
        "-o",
        "theirs",
        *recorder.command(WORDS),
    ]
    subprocess.run(command, cwd=recorder.folder, env=recorder.env, check=True)
    assert recorder.counts() == recorder.counts(folder="theirs.nsys-rep") == COUNTS

    done = recorder.record(f"{WORDS} say:own leave:7", "--nsys", folder="under", status=7)
    assert done.stdout == "own\n"
    assert {file.suffix for file in recorder.files("[a-z]*", "under")} == {
        ".json",
        ".nsys-rep",
        ".gtl",
    }
    recorder.run("check", "under", status=3)
    recorder.record(WORDS, "--nsys", folder="100%p")
    assert recorder.counts(folder="100%p") == COUNTS
    assert recorder.named("ranges", "100%p")["step"]["rss_max_bytes"]
