"""Nsight Compute's reports and output: alone, compared, beside traces, cut, and real."""

import contextlib
import csv
import gzip
import sqlite3

import pytest
from pytest import approx
from support import ncu
from support.ncu import COMPUTE, CYCLES, DURATION, Launch
from support.timeline import trace_text
from support.tool import note_kinds

COPY = "void copy<float>(const T1 *, T1 *)"
LAUNCHES = [
    Launch(COPY, 2720),
    Launch("gemm", 1_234_567, 91.5, 30.25, registers=128),
    Launch(COPY, 3280, memory=89.5),
    Launch(COPY, 1000, 1.5, 2.5, grid=1),
]
PAGES = {"report": ncu.report, "raw": ncu.raw, "details": ncu.details, "text": ncu.text}


def pick(rows, columns):
    return [tuple(row[column] for column in columns.split()) for row in rows]


def counters(tool, *arguments):
    rows = tool.rows("metrics", *arguments)
    return {(row["short_name"], row["grid"], row["metric"]): row for row in rows}


@pytest.mark.parametrize(
    ("page", "marks"),
    [
        ("report", None),
        ("raw", "."),
        ("raw", ",."),
        ("details", ".,"),
        ("details", ",."),
        ("details", ",\u00a0"),
        ("details", ".'"),
        ("text", ".,"),
        ("text", ",\u202f"),
    ],
)
def test_every_page_and_locale_gives_the_same(tool, page, marks):
    tool.write("p", PAGES[page](LAUNCHES, **({"marks": marks} if marks else {})))
    result = tool.json("kernels", "p", "--by", "name,config", "--metric", CYCLES)
    assert note_kinds(result) == ["timed_alone"]
    assert pick(result["rows"], "name grid registers count total_ns median_ns bound") == [
        ("gemm", "64x1x1", 128, 1, 1_234_567, 1_234_567, "compute"),
        (COPY, "64x1x1", 16, 2, 6000, 3000, "memory"),
        (COPY, "1x1x1", 16, 1, 1000, 1000, "latency"),
    ]
    columns = "compute_pct memory_pct achieved_occupancy_pct gpc__cycles_elapsed_max"
    memory = (85.5 * 2720 + 89.5 * 3280) / 6000
    assert pick(result["rows"], columns)[1] == approx((20.25, memory, 50.75, 6000))
    listed = counters(tool, "p")
    assert len(listed) == 3 * 6
    assert pick([listed["copy", "64x1x1", CYCLES]], "count mean min max unit") == [
        (2, 6000, 5440, 6560, "cycle")
    ]


def test_no_command_finds_a_timeline_or_leaks_a_path(tool):
    tool.write("p.ncu-rep", ncu.report(LAUNCHES))
    for command in ("gaps", "steps", "path", "findings", "whatif"):
        assert "no timeline" in tool.run(command, "p.ncu-rep", status=1).stderr
    (row,) = tool.rows("summary", "p.ncu-rep")
    assert (row["busy_ns"], row["idle_ns"]) == (None, None)
    launches = pick(tool.rows("events", "p.ncu-rep"), "start_ns duration_ns bound")
    assert launches[:2] == [(None, 2720, "memory"), (None, 1_234_567, "compute")]
    tool.run("report", "p.ncu-rep", "-o", "p.html")
    assert "alice" not in (tool.folder / "p.html").read_text()
    assert tool.rows("features", "p.ncu-rep")[0]["num_calls_gemm"] == 1
    tool.write("p.txt", f"==ERROR== Failed to open {ncu.SECRET}\n" + ncu.text(LAUNCHES))
    printed = tool.run("kernels", "p.txt", "--format", "json").stdout
    assert "Failed to open" in printed
    assert "alice" not in printed


def test_sql_and_a_database_have_the_launches_without_a_start(tool):
    tool.write("p", ncu.report(LAUNCHES))
    query = "SELECT count(start_ns) AS starts, sum(duration_ns) AS total_ns FROM gpu_ops"
    assert tool.rows("sql", query, "p") == [{"starts": 0, "total_ns": 1_241_567}]
    tool.run("export", "p", "-o", "p.sqlite")
    with contextlib.closing(sqlite3.connect(tool.folder / "p.sqlite")) as database:
        assert database.execute(query).fetchall() == [(0, 1_241_567)]
    assert "`gputally kernels`" in tool.run("export", "p", "-o", "p.json", status=1).stderr


def test_publish_sends_reports_and_output_only_raw(python):
    import gputally

    python.write("p/a.ncu-rep", ncu.report(LAUNCHES))
    python.write("p/b.txt", ncu.text(LAUNCHES[:1]))
    options = {"wandb": "https://wandb.ai/team/proj/runs/abc123", "dry_run": True}
    names = {"a.ncu-rep", "b.txt"}
    assert not names & gputally.publish(python.folder / "p", **options).files.keys()
    assert names <= gputally.publish(python.folder / "p", raw=True, **options).files.keys()


def test_a_rows_bound_is_that_of_most_of_its_time(tool):
    sides = [(90.0, 10.0), (10.0, 90.0), (70.0, 65.0)]
    tool.write("p", ncu.report([Launch("k", 100, *pair) for pair in sides]))
    assert pick(tool.rows("events", "p"), "bound") == [("compute",), ("memory",), ("balanced",)]
    assert tool.rows("kernels", "p")[0]["bound"] == "mixed"


def test_strings_may_come_late_and_old_grids_count_threads(tool):
    old = Launch("old", 5, grid=64 * 32, more={"launch__grid_size": 64.0})
    tool.write("p", ncu.report([old, LAUNCHES[1]], late_strings=True))
    rows = tool.rows("kernels", "p", "--by", "name,config")
    assert pick(rows, "name grid total_ns") == [("gemm", "64x1x1", 1_234_567), ("old", "64x1x1", 5)]


def test_printed_output_counts_once_beside_its_report(tool):
    tool.write("p/run.ncu-rep", ncu.report(LAUNCHES))
    tool.write("p/metrics.csv", ncu.details(LAUNCHES))
    tool.write("p/run_other.csv", ncu.raw(LAUNCHES[:1]))
    tool.write("p/run.log", "==PROF== Report: /tmp/run.ncu-rep\n")
    result = tool.json("kernels", "p")
    assert sum(row["count"] for row in result["rows"]) == 5
    assert {"derived", "passed_over"} <= set(note_kinds(result))


def test_pages_of_one_run_count_once_and_a_close_run_adds_up(tool):
    tool.write("p/a.csv", ncu.details(LAUNCHES))
    tool.write("p/b.csv", ncu.raw(LAUNCHES))
    tool.write("p/c.csv", ncu.raw([Launch(COPY, 2721), *LAUNCHES[1:]]))
    assert sum(row["count"] for row in tool.rows("kernels", "p")) == 8


def test_other_launches_of_the_same_length_are_another_run(tool):
    tool.write("p/a.csv", ncu.details([Launch("k", 10_500)]))
    tool.write("p/b.csv", ncu.details([Launch("k", 10_500, memory=40)]))
    tool.write("p/c.csv", ncu.details([Launch("k", 10_500, 20.26, grid=2)]))
    tool.write("p/notes.md", "It prints:\n==PROF== Connected to process 12\n")
    assert tool.rows("kernels", "p")[0]["count"] == 3
    tool.run("check", "p")


def test_a_pass_without_durations_joins_one_with_them(tool):
    tool.write("p/timed.csv", ncu.details(LAUNCHES))
    rows = [[*ncu.leading(i, launch), "dram__bytes.sum", 12] for i, launch in enumerate(LAUNCHES)]
    header = [*ncu.LEADING, "Metric Name", "Metric Value"]
    tool.write("p/dram.csv", "".join(map(ncu.line, [header, *rows])))
    rows = tool.rows("kernels", "p", "--metric", "dram__bytes.sum")
    assert pick(rows, "count total_ns dram__bytes_sum bound") == [
        (1, 1_234_567, 12, "compute"),
        (3, 7000, 12, "memory"),
    ]


def test_a_script_that_mentions_a_message_is_no_output(tool):
    tool.write("p/a.ncu-rep", ncu.report(LAUNCHES))
    tool.write("p/run.sh", "ncu --csv ./a | grep -v ==PROF== > out.csv\n")
    tool.run("check", "p")


def labelled(text, task):
    return [f"{task:2}: {line}" for line in text.splitlines(keepends=True)]


@pytest.mark.parametrize("page", ["raw", "details", "text"])
def test_the_labels_of_srun_are_ignored(tool, page):
    tool.write("a", PAGES[page](LAUNCHES))
    tool.write("b", "".join(labelled(PAGES[page](LAUNCHES), 3)))
    assert tool.rows("kernels", "b") == tool.rows("kernels", "a")
    assert note_kinds(tool.json("kernels", "b")) == ["timed_alone"]


def test_the_text_of_tasks_that_are_mixed_is_refused(tool):
    tasks = [labelled(ncu.text(LAUNCHES), task) for task in (0, 1)]
    tool.write("p", "".join(a + b for a, b in zip(*tasks)))
    assert "several tasks are mixed" in tool.run("kernels", "p", status=1).stderr


def test_a_closing_paragraph_needs_no_line_end(tool):
    tool.write("p", ncu.text(LAUNCHES) + "  Note: these are means\n  over all launches")
    assert note_kinds(tool.json("kernels", "p")) == ["timed_alone"]


def test_diff_compares_counters_across_a_new_name(tool):
    tool.write("a", ncu.report([Launch("same", 50), Launch("naive", 1000, 10.0, 90.0)]))
    tool.write("b", ncu.details([Launch("same", 50), Launch("tiled", 400, 80.0, 40.0)]))
    result = tool.json("diff", "a", "b")
    rows = {(row["name"], row["metric"]): row for row in result["counters"]}
    assert len(rows) == 12
    assert pick(
        [rows["tiled", COMPUTE], rows["same", DURATION]], "base_name base new delta_pct"
    ) == [
        ("naive", 10, 80, 700),
        ("same", 50, 50, 0),
    ]
    assert "Counters of tiled, against naive" in tool.run("diff", "a", "b").stdout
    assert "Counters of same\n" in tool.run("diff", "a", "b", "--format", "markdown").stdout
    tool.run("diff", "b", "a", "--fail-above", "5%", "--gate", "total", status=3)


def trace(*kernels):
    """Each is a name and a grid. The block and the registers are those of a default `Launch`."""
    return trace_text(
        "\n".join(
            f"kernel '{name}' {10 * i + 1}..{10 * i + 3} grid=[{grid},1,1]"
            for i, (name, grid) in enumerate(kernels)
        )
    )


@pytest.mark.parametrize("page", ["report", "details"])
def test_counters_join_a_trace_by_name_and_configuration(tool, page):
    traced = "void ns::copy<float>(float const*, float*)"
    tool.write("t.json", trace((traced, 64), (traced, 64), (traced, 1), (traced, 2), ("gemm", 64)))
    tool.write("p", PAGES[page](LAUNCHES))
    result = tool.json("kernels", "t.json", "p", "--by", "short_name,config", "--metric", CYCLES)
    columns = "short_name grid count total_ns memory_pct bound gpc__cycles_elapsed_max"
    assert sorted(pick(result["rows"], columns), key=lambda row: row[:2]) == [
        ("copy", "1x1x1", 1, 2000, 2.5, "latency", 2000),
        ("copy", "2x1x1", 1, 2000, None, None, None),
        ("copy", "64x1x1", 2, 4000, 87.5, "memory", 6000),
        ("gemm", "64x1x1", 1, 2000, None, None, None),  # built with other registers
    ]
    assert pick(result["notes"], "kind count file") == [("counters_unjoined", 1, "p")]
    launches = tool.rows("events", "t.json", "p", "--metric", CYCLES)
    assert [row["gpc__cycles_elapsed_max"] for row in launches] == [6000, 6000, 2000, None, None]
    assert tool.rows("summary", "t.json", "p") == tool.rows("summary", "t.json")
    assert len(counters(tool, "t.json", "p")) == 2 * 6
    tool.run("export", "t.json", "p", "-o", "e.json")
    query = "SELECT count(*) AS n FROM gpu_ops WHERE bound = 'memory'"
    assert tool.rows("sql", query, "e.json") == [{"n": 2}]


def test_names_join_however_they_are_spelled_unless_several_fit(tool):
    theirs = (
        "void at::each<(int)128, at::run<Add>(It &, const T1 &)::[lambda(int) (instance 2)]>(T3)"
    )
    ours = (
        "void at::native::each<128, at::native::run<Add>(It&, Add const&)::{lambda(int)#%d}>(int)"
    )
    names = [ours % 2, ours % 1, "void one<int>(int)", "void two<int>(int)", "void two<char>(char)"]
    tool.write("t.json", trace(*((name, 64) for name in names)))
    tool.write("p", ncu.raw([Launch(name, 5) for name in (theirs, "one", "two")]))
    joined = [row["bound"] for row in tool.rows("events", "t.json", "p")]
    assert joined == ["memory", None, "memory", None, None]


def test_beside_a_file_without_gpu_work_the_launches_count(tool):
    tool.write("t.json", trace_text("op aten::mm 1..3"))
    tool.write("p", ncu.report(LAUNCHES))
    assert sum(row["count"] for row in tool.rows("kernels", "t.json", "p")) == 4


@pytest.mark.parametrize("page", PAGES)
def test_a_cut_file_never_passes_for_whole(tool, page):
    """Only a cut between launches, or between the rows of the first one, leaves no trace."""

    def make(count):
        content = PAGES[page](LAUNCHES[:count])
        return content if page == "report" else content.encode()

    def last_value_ends(content):
        ends = {"details": b'"16",', "text": b"-" * 12 + b"\n\n"}
        return (
            content.rindex(ends[page]) + len(ends[page]) - 2 if page in ends else len(content) - 1
        )

    whole = make(3)
    cuts = [
        *range(4, last_value_ends(make(1)), 5),
        *range(len(make(2)) + 1, last_value_ends(whole)),
    ]
    if page == "details":
        first = [n for n in cuts if n < len(make(1))]
        cuts = set(cuts) - {n for n in first if whole[:n].rstrip(b",\n").endswith(b'"')}
    for size in cuts:
        tool.write(f"cuts/{size}", whole[:size])
    tool.write("cuts/packed", gzip.compress(whole)[:-6])
    rows = tool.rows("check", "cuts", status=3)
    assert len(rows) > len(cuts) // 2
    assert [row["file"] for row in rows if row["status"] != "bad"] == []


def test_damage_costs_its_result_or_the_blocks_from_it_on(tool):
    parts = ncu.report_parts(LAUNCHES)
    tool.write("a", b"".join([*parts[:3], ncu.block(results=[b"\x6a\x7f"]), *parts[3:]]))
    tool.write("b", b"".join([*parts[:3], ncu.item(b"\xff\xff"), *parts[3:]]))
    tool.write("c", b"".join(parts[:3]) + bytes(4096))
    for name, count in (("a", 4), ("b", 1), ("c", 1)):
        result = tool.json("kernels", name)
        assert sum(row["count"] for row in result["rows"]) == count
        assert "damaged_event" in note_kinds(result)


def test_limits_and_empty_reports_are_refused_with_their_reason(tool):
    start = ncu.report_parts([])[0]
    many = Launch("k", 1, more={f"m_{n}": 1 for n in range(16_384)})
    names = list(many.values())
    metrics = [{1: index, 2: {5: 1}} for index in range(len(names))]
    for content, reason in (
        (start + b"\xff\xff\xff\x7f", "limit of 256 MiB"),
        (start + ncu.block(results=[{7: "k", 13: metrics}], strings=names), "limit of 16384"),
        (ncu.line(["ID", "Kernel Name", *names]) + ",,ns\n", "limit of 16384"),
        (start + ncu.item(b"\x22\x82\x80\x80\x01" + b"\x0a\0" * (2**20 + 1)), "limit of 1048576"),
        (start + ncu.block(others={7: 1}), "only whole ranges or graphs"),
        (start, "holds no kernel"),
    ):
        tool.write("p", content)
        assert reason in tool.run("kernels", "p", status=1).stderr


# Launches, different kernels, and nanoseconds.
REAL = {
    "ncu/raw_thousands.csv": (3, 1, 8160),
    "ncu/raw_thousands_banner.txt": (3, 1, 8160),
    "ncu/raw_error_banner.csv": (111, 40, 2_424_416),
    "ncu/raw_cc10.csv": (16, 1, 10_998_400),
    "ncu/details_resaved_bom.csv": (7, 1, 1_487_680),
    "ncu/details_program_output.txt": (644, 44, 0),
    "ncu/generated/*": (1, 1, 10_720),
    "ncu-reports/rtx3060_2022.*": (5, 3, 1_042_752),
    "ncu-reports/rtx3080_2020.*": (2, 2, 85_310_880),
    "ncu-reports/gtx1660ti_2022.*": (4, 4, 6144),
    "ncu-reports/rtx4070_2024.*": (1, 1, 1_572_672),
    "ncu-reports/text_launches.txt.gz": (241, 3, 7_575_760),
    "ncu-reports/text_per_kernel.txt": (541, 3, 41 * 2270 + 100 * 3_030_000 + 400 * 3_240_000),
    "ncu-reports/text_no_kernels.txt": (0, 0, 0),
}


def matches(folder, pattern):
    paths = sorted(folder.glob(pattern))
    assert paths, pattern
    return paths


def test_real_files_have_their_totals(tool, corpus):
    for pattern, expected in REAL.items():
        for path in matches(corpus, pattern):
            result = tool.json("kernels", path)
            rows = result["rows"]
            total = sum(row["total_ns"] or 0 for row in rows)
            assert (sum(row["count"] for row in rows), len(rows), total) == expected, path
            assert not {"cut", "damaged_event"} & set(note_kinds(result)), path
    rows = tool.rows("metrics", corpus / "ncu/details_program_output.txt")
    assert sum(row["mean"] * row["count"] for row in rows) == approx(3_910_607_886, rel=1e-12)


def test_real_locales_agree(tool, corpus):
    for pattern in ("sgemm_details_??_??.csv", "sgemm_raw_??_??.csv"):
        for path in matches(corpus / "ncu/generated", pattern):
            plain = corpus / "ncu/generated" / pattern.replace("??_??", "C")
            rows = [pick(tool.rows("metrics", p), "metric mean unit") for p in (path, plain)]
            assert rows[0] == rows[1]


@pytest.mark.parametrize("name", ["rtx3060_2022", "rtx3080_2020", "gtx1660ti_2022", "rtx4070_2024"])
def test_real_reports_have_every_number_that_ncu_prints(tool, corpus, name):
    with (corpus / f"ncu-reports/expected/{name}.raw.csv").open() as file:
        units, *launches = csv.DictReader(file)
    expected = {}
    for launch in launches:
        for metric, cell in list(launch.items())[11:]:
            if cell.lstrip("-").replace(".", "", 1).isdigit():
                grid = "x".join(launch[f"launch__grid_dim_{axis}"] for axis in "xyz")
                expected.setdefault((launch["Kernel Name"], grid, metric), []).append(float(cell))
    rows = tool.rows("metrics", corpus / f"ncu-reports/{name}.ncu-rep")
    ours = {(row["name"], row["grid"], row["metric"]): row for row in rows}
    assert ours.keys() == expected.keys()
    for key, values in expected.items():
        figures = (len(values), sum(values) / len(values), min(values), max(values))
        assert pick([ours[key]], "count mean min max")[0] == approx(figures, abs=0.0051), key
        assert ours[key]["unit"] in (None, units[key[2]]), key


def test_a_tiny_launch_hardly_moves_a_compared_percentage(tool):
    tool.write("a", ncu.report([Launch("k", 9000, compute=90), Launch("k", 1000, 10, grid=1)]))
    tool.write("b", ncu.report([Launch("k", 8000, compute=50)]))
    [row] = [row for row in tool.json("diff", "a", "b")["counters"] if row["metric"] == COMPUTE]
    assert row["base"] == approx(82) == tool.rows("kernels", "a")[0]["compute_pct"]
