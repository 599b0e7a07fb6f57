"""Writers, output files and the command line."""

import contextlib
import csv
import io
import json
import os
import pty
import resource

import pytest
from support.timeline import trace_text, write_kernels, write_timeline
from support.tool import JOB, note_kinds

HOSTILE = [
    "=HYPERLINK(1)",
    "\x1b[2Jwipe",
    "a|b <img src=x> [c](d) `e`",
    'q"uote,\ncomma',
    "\u009b1m",
]


def test_json_holds_names_exactly(tool):
    printed = tool.run("events", write_kernels(tool, HOSTILE), "--format", "json").stdout
    assert [row["name"] for row in json.loads(printed)["rows"]] == HOSTILE
    assert not {"\x1b", "\u009b"} & set(printed)


def test_csv_cells_are_not_formulas(tool):
    printed = tool.run("events", write_kernels(tool, HOSTILE), "--format", "csv").stdout
    assert [row["name"] for row in csv.DictReader(io.StringIO(printed))] == [
        "'=HYPERLINK(1)",
        r"\x1b[2Jwipe",
        HOSTILE[2],
        r'q"uote,\x0acomma',
        r"\u009b1m",
    ]


def test_markdown_cells_stay_text(tool):
    path = write_kernels(tool, [HOSTILE[2], "a_b __c__ http://d @e"])
    assert tool.run("events", path, "--format", "md", "--show", "name").stdout.splitlines() == [
        "| name |",
        "|---|",
        r"| a\|b &lt;img src=x&gt; \[c\](d) \`e\` |",
        r"| a_b \_\_c\_\_ http\://d \@e |",
    ]


@pytest.mark.parametrize("command", ["summary", "kernels", "events"])
@pytest.mark.parametrize("width", [60, 80, 132])
def test_text_fits_and_holds_no_escapes(tool, command, width):
    path = write_kernels(tool, [*HOSTILE, "long_" * 90, "名" * 80], "\x1b]0;title\a.json")
    printed = tool.run(command, path, env={"COLUMNS": str(width), "LANG": "C.UTF-8"}).stdout
    assert not {"\x1b", "\u009b", "\a"} & set(printed)
    # A finding's command is never cut, so that it can be copied.
    lines = [line for line in printed.splitlines() if not line.startswith("  gputally ")]
    assert max(len(line) + line.count("名") for line in lines) <= width


def on_terminal(tool, *arguments, **options):
    ours, theirs = pty.openpty()
    tool.run(*arguments, stdout=theirs, **options)
    os.close(theirs)
    printed = b""
    with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            printed += chunk
    return printed.decode()


def test_colour_only_on_a_terminal(tool):
    path = write_kernels(tool, ["k"])
    assert "\x1b[1m" in on_terminal(tool, path)
    assert "\x1b" not in on_terminal(tool, path, env={"NO_COLOR": "1"})
    piped = tool.run(path).stdout
    assert "\x1b" not in piped and piped.isascii()


def test_a_thousand_ranks_fit_one_screen(tool):
    for rank in range(1000):
        lines = f"rank {rank}\nkernel gemm{rank} 1..{2 + rank}\nkernel nccl 2000..2001"
        tool.write(f"run/{rank}.json", trace_text(lines)[:-3])
    printed = tool.run("run").stdout
    assert len(printed.splitlines()) <= 45
    for text in ("rank 999 GPU 0", "rank 0 GPU 0", "mean of 1,000", "999 more files"):
        assert text in printed
    assert len(tool.rows("run")) == 1000


def test_a_long_listing_is_whole_and_can_be_sorted_and_cut(tool):
    lines = [f"kernel k {10 * i}..{10 * i + 1 + i * 7919 % 9001 / 1000}" for i in range(9001)]
    path = write_timeline(tool.folder / "a.json", "\n".join(lines))
    rows = tool.rows("events", path)
    assert [row["start_ns"] for row in rows] == [10000 * i for i in range(9001)]
    longest = sorted(rows, key=lambda row: -row["duration_ns"])[:5]
    assert tool.rows("events", path, "--sort", "duration_ns", "--top", 5) == longest
    assert "8,981 more rows" in tool.run("events", path).stdout


def test_notes_go_to_standard_error_beside_csv(tool):
    tool.write("a.json", trace_text("kernel k 1..2")[:-3])
    done = tool.run("a.json", "--format", "csv")
    assert len(done.stdout.splitlines()) == 2
    assert "a.json: the file is cut short" in done.stderr


def test_one_bad_file_does_not_lose_the_folder(tool):
    write_kernels(tool, ["k"], "run/good.json")
    tool.write("run/bad.json", '{"traceEvents": [{"ph"')
    (tool.folder / "run" / "loop").symlink_to(".")
    os.mkfifo(tool.folder / "run" / "pipe")
    result = tool.json("events", "run")
    assert (len(result["rows"]), note_kinds(result)) == (1, ["unreadable", "passed_over"])
    assert (
        "bad.json: the file is cut short"
        in tool.run("run/good.json", "run/bad.json", status=1).stderr
    )


def test_the_extension_picks_the_format_and_outputs_are_not_inputs(tool):
    write_kernels(tool, [f"k{i}" for i in range(500)], "run/a.json")
    for _ in range(2):
        for name in ("out.csv", "out.json", "out.md", "out.txt"):
            assert tool.run("events", "run", "-o", f"run/{name}").stdout == ""
    written = {p.suffix: p.read_text() for p in (tool.folder / "run").glob("out.*")}
    assert len(json.loads(written[".json"])["rows"]) == 500
    assert written[".csv"].startswith("file,") and written[".md"].startswith("| file")
    assert "--format" in tool.run("run", "-o", "out.xlsx", status=2).stderr


@pytest.mark.parametrize("output", ["run/a.json", "link.json", "rules.txt"])
def test_an_input_is_never_overwritten(tool, output):
    inputs = [write_kernels(tool, ["k"], "run/a.json"), tool.write("rules.txt", "mine = k")]
    (tool.folder / "link.json").symlink_to(inputs[0])
    before = [path.read_bytes() for path in inputs]
    assert "is an input" in tool.run("run", "--rules", "rules.txt", "-o", output, status=2).stderr
    assert [path.read_bytes() for path in inputs] == before


def test_an_output_is_whole_or_untouched(tool):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    path = write_kernels(tool, ["k"] * 500)
    output = tool.write("out.csv", "earlier")
    tool.run("events", path, "-o", output, "--match", "none", status=1)
    tool.run("events", path, "-o", output, status=1, preexec_fn=limit_file_size)
    assert output.read_text() == "earlier"
    assert sorted(tool.folder.iterdir()) == [path, output]
    with open("/dev/full", "w") as full:
        assert "No space" in tool.run(path, stdout=full, status=1).stderr


def test_standard_input(tool):
    assert tool.rows("kernels", "-", input=trace_text("kernel k 1..2"))[0]["name"] == "k"
    assert not list(tool.home.iterdir())


def test_a_log_comes_from_a_pipe_in_utf16(tool):
    log, other_end = os.pipe()
    os.write(other_end, "index, power.draw [W]\r\n0, 10 W\r\n0, 30 W\r\n".encode("utf-16"))
    os.close(other_end)
    assert tool.rows("devices", "-", stdin=log)[0]["power_mean_w"] == 20
    os.close(log)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Usage:"),
        (["kernels"], "no input given"),
        (["kernals", "a.json"], "the nearest command is kernels"),
        (["kernels", "--mach", "x", "a.json"], "the nearest is --match"),
        (["kernels", "a.json", "--by"], "--by needs a value"),
        (["a.json", "--format", "xml"], "--format takes"),
        (["a.json", "--threads", "0"], "--threads takes"),
        (["events", "--calls=1", "a.json"], "takes no value"),
    ],
)
def test_wrong_usage(tool, arguments, message):
    assert message in tool.run(*arguments, status=2).stderr


def test_chosen_columns_have_distinct_headings(tool):
    shown = tool.run("findings", JOB, "--show", "cost_ns,gain_ns,gain_pct").stdout
    assert shown.split()[:3] == ["cost", "gain_ns", "gain_pct"]


def test_a_pattern_is_read_like_a_folder_of_its_matches(tool):
    for path in ("a.json", "x/b.json", "x/y/c.json", "x/y/d.trace", "[x]/e.json", ".x/f.json"):
        write_kernels(tool, [os.path.basename(path)[0]], path)
    tool.write("x/README", "These are traces.")
    (tool.folder / "x/y/up").symlink_to("..")

    def names(*patterns):
        return "".join(sorted(row["name"] for row in tool.rows("kernels", *patterns)))

    assert names("*.json") == "a" and names("*/*.json") == "be" and names("*/") == "bcde"
    assert names("x/**/*.json") == "bc" and names("**/[ad].*") == "ad"
    assert names("*/b.json", "*/y/?.trace") == "bd" and names("[x]/*") == "e"
    assert note_kinds(tool.json("kernels", "x/[Rb]*")) == ["passed_over"]
    assert "no file matches" in tool.run("kernels", "x/*.gz", status=1).stderr
    assert "no file here is a profile" in tool.run("kernels", "x/R*", status=1).stderr
