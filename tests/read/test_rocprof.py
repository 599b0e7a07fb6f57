"""The forms of rocprof's output: one made-up run in each, the files of a run, and the corpus."""

import csv
import gzip
import json
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest
from support.tool import ROOT, note_kinds

sys.path.append(str(ROOT / "bench"))
import synthetic_rocprof as made

RUN = made.Run(6)
HOUR = 3600 * 10**9


def total_of(*runs):
    launches = [launch for run in runs for launch in run.launches]
    return len(launches), sum(launch.end - launch.start for launch in launches)


def totals(tool, command, *arguments):
    rows = tool.rows(command, *arguments, "--top=0")
    return sum(row["count"] for row in rows), sum(row["total_ns"] or 0 for row in rows)


def write_form(tool, form, run=RUN, has_counters=False):
    if form == "csv":
        made.write_csv_files(tool.folder / str(run.pid), run)
        if has_counters:
            made.write_counters(tool.folder / f"{run.pid}_counter_collection.csv", run)
    elif form == "json":
        made.write_json(tool.folder / f"{run.pid}_results.json", run, has_counters)
    elif form == "sorted json":
        tool.write("a.json", json.dumps(made.json_of(run, has_counters), sort_keys=True, indent=1))
    else:
        made.write_rocpd(tool.folder / f"{run.pid}_results.db", run, has_counters)


@pytest.mark.parametrize("form", ["csv", "json", "sorted json", "rocpd"])
def test_each_form_of_v3_gives_the_same_run(tool, form):
    write_form(tool, form)
    result = tool.json("events", ".")
    copy, *kernels = result["rows"]
    assert not result["notes"]
    assert (copy["device"], copy["duration_ns"]) == (0, 7000)
    assert copy["bytes"] == (None if form == "csv" else 4096)
    assert [row["duration_ns"] for row in kernels] == [k.end - k.start for k in RUN.launches]
    expected = {"name": made.KERNELS[0], "pid": 4711, "device": 0, "range": "train"}
    expected |= {"grid_x": 2, "grid_y": 128, "block_x": 256, "registers": 32, "shared_bytes": 1024}
    assert {key: kernels[0][key] for key in expected} == expected
    assert totals(tool, "calls", ".") == (7, 33_000)
    output = tool.run(".", "--format=json").stdout
    assert made.GPU_NAME in output and "private" not in output


@pytest.mark.parametrize("form", ["csv", "json", "rocpd"])
def test_counters_give_totals_and_no_verdict(tool, form):
    run = made.Run(51)
    write_form(tool, form, run, has_counters=True)
    waves, fetched = tool.rows("metrics", ".")[:2]
    assert (waves["metric"], waves["count"], waves["mean"]) == ("SQ_WAVES", 2, 1024)
    assert [fetched[key] for key in ("min", "mean", "max", "unit")] == [3, 28, 53, "KiB"]
    assert totals(tool, "kernels", ".") == total_of(run)
    assert note_kinds(tool.json("kernels", ".")) == ["timed_alone"]
    assert "no timeline" in tool.run("findings", ".", status=1).stderr


@pytest.mark.parametrize("form", ["csv", "json", "sorted json", "rocpd"])
def test_the_counters_of_another_run_join_a_trace_and_add_no_time(tool, form):
    made.write_kernel_trace(tool.folder / "kernel_trace.csv", RUN)
    write_form(tool, form, made.Run(6, pid=9, start=made.BOOT + HOUR), has_counters=True)
    assert totals(tool, "kernels", ".") == total_of(RUN)
    assert all(row["sq_waves"] for row in tool.rows("kernels", ".", "--metric", "SQ_WAVES"))


def test_passes_of_counters_count_once_and_repeats_add_up(tool):
    runs = [made.Run(6, pid=pid, start=made.BOOT + pid * HOUR) for pid in (1, 2, 3)]
    for run, name in zip(runs, ("FETCH_SIZE", "WRITE_SIZE", "FETCH_SIZE")):
        path = made.write_counters(tool.folder / f"{run.pid}_counter_collection.csv", run)
        path.write_text(path.read_text().replace("FETCH_SIZE", name))
    passes = [f"{pid}_counter_collection.csv" for pid in (1, 2)]
    assert totals(tool, "kernels", *passes) == total_of(runs[0])
    found = [(row["metric"], row["count"]) for row in tool.rows("metrics", *passes)]
    assert sorted(found) == sorted([("FETCH_SIZE", 1), ("SQ_WAVES", 1), ("WRITE_SIZE", 1)] * 6)
    assert totals(tool, "kernels", ".") == total_of(runs[0], runs[2])


def test_no_run_gets_the_counters_of_another(tool):
    for pid, name in enumerate(("FETCH_SIZE", "WRITE_SIZE") * 2, 1):
        run = made.Run(6, pid=pid, start=made.BOOT + pid * HOUR)
        path = made.write_counters(tool.folder / f"{pid}_counter_collection.csv", run)
        path.write_text(path.read_text().replace("FETCH_SIZE", name))
    found = {row["file"][0] for row in tool.rows("metrics", ".") if row["metric"] == "WRITE_SIZE"}
    assert found == {"2", "4"}


def test_counters_keep_the_sizes_of_a_kernel_apart(tool):
    run = made.Run(51)
    path = made.write_counters(tool.folder / "a_counter_collection.csv", run)
    path.write_text(path.read_text().replace(",65536,", ",1024,", 2))
    rows = [row for row in tool.rows("metrics", ".") if row["name"] == made.KERNELS[0]]
    assert sorted(row["mean"] for row in rows if row["metric"] == "FETCH_SIZE") == [3, 53]
    # A trace that gives all its dispatches other sizes does not count them again.
    path.write_text(path.read_text().replace(",65536,", ",2048,"))
    made.write_kernel_trace(tool.folder / "a_kernel_trace.csv", run)
    assert totals(tool, "kernels", ".") == total_of(run)


@pytest.mark.parametrize(("later", "runs"), [(1000, [1, 1]), (HOUR, [1, 2])])
def test_processes_that_overlap_are_one_run(tool, later, runs):
    for run in (RUN, made.Run(6, pid=4712, start=made.BOOT + later)):
        write_form(tool, "csv", run)
    assert [row["run"] for row in tool.rows("ranks", ".")] == runs


def test_a_prefix_may_hold_the_words_of_an_ending(tool):
    runs = {"matmul": RUN, "matmul_hip": made.Run(9, pid=4712, start=made.BOOT + HOUR)}
    for prefix, run in runs.items():
        made.write_csv_files(tool.folder / prefix, run)
    assert totals(tool, "kernels", ".") == total_of(*runs.values())
    assert not tool.json("kernels", ".")["notes"]


def test_a_counter_that_is_not_a_number_is_left_out(tool):
    text = json.dumps(made.json_of(RUN, has_counters=True))
    tool.write(
        "a.json", text.replace('"value": 3.0', '"value": NaN').replace(": 4.0", ": -Infinity")
    )
    rows = tool.rows("metrics", "a.json")
    assert [row["mean"] for row in rows if row["metric"] == "FETCH_SIZE"] == [5, 6, 7, 8]


def test_a_table_from_a_spreadsheet_gives_the_same(tool):
    rows = [(*row, "checked") for row in made.v1_rows(RUN)]
    rows.append(
        (
            "Total",
            "",
            *(sum(row[i] for row in rows) for i in range(2, 15)),
            "",
            "",
            1,
            2,
            3,
            4,
            5,
            "",
        )
    )
    text = made.write_table(tool.folder / "a.csv", made.V1_HEADER + " Remark", rows).read_text()
    lines = [";".join(row) for row in csv.reader(text.splitlines())]
    tool.write("a.csv", "\r\n".join(["My kernels", "", *lines, ""]).encode("utf-16"))
    assert totals(tool, "kernels", "a.csv") == total_of(RUN)
    assert not tool.json("kernels", "a.csv")["notes"]


def test_v1_has_counters_in_columns(tool):
    rows = [(*row, 10.0 * i) for i, row in enumerate(made.v1_rows(RUN))]
    made.write_table(tool.folder / "a.csv", made.V1_HEADER + " TCC_HIT[0]", rows)
    with closing(sqlite3.connect(made.write_v1_database(tool.folder / "b.db", RUN))) as database:
        database.executescript(
            "ALTER TABLE KERN ADD `TCC_HIT[0]` DEFAULT 0;"
            "UPDATE KERN SET `TCC_HIT[0]` = 10 * rowid - 10"
        )
    for name in ("a.csv", "b.db", "."):
        found = [(row["name"], row["metric"], row["mean"]) for row in tool.rows("metrics", name)]
        assert found == [(made.KERNELS[i], "TCC_HIT[0]", 10 * i) for i in range(6)]


def test_v1_counts_once_in_all_its_forms(tool):
    made.write_table(tool.folder / "results.csv", made.V1_HEADER, made.v1_rows(RUN))
    made.write_v1_database(tool.folder / "results.db", RUN)
    made.write_statistics(tool.folder / "renamed.csv", RUN)
    event = {
        "ph": "X",
        "name": "k",
        "pid": 6,
        "tid": 0,
        "ts": "1",
        "dur": "2",
        "args": {"BeginNs": "1"},
    }
    tool.write("results.json", json.dumps({"traceEvents": [event]}))
    result = tool.json("kernels", ".", "--by=file")
    assert [(row["count"], row["total_ns"]) for row in result["rows"]] == [total_of(RUN)]
    assert note_kinds(result) == ["derived"] * 3


def test_v2_joins_its_calls_and_activity(tool):
    tool.write(
        "hip_api_trace.csv",
        "Domain,Function,Start_Timestamp,End_Timestamp,Correlation_ID\n\n"
        'HIP_API_DOMAIN,"hipMemcpy",100,300,1\nHIP_API_DOMAIN,"hipLaunchKernel",400,500,2\n',
    )
    tool.write(
        "hcc_ops_trace.csv",
        "Domain,Operation,Kernel_Name,Start_Timestamp,Stop_Timestamp,Correlation_ID\n\n"
        'HIP_OPS_DOMAIN,"CopyHostToDevice",,150,250,1\n'
        'HIP_OPS_DOMAIN,"KernelExecution","add.kd",600,900,2\n',
    )
    found = [
        (row["kind"], row["launch_duration_ns"], row["duration_ns"])
        for row in tool.rows("events", ".")
    ]
    assert found == [("copy", 200, 100), ("kernel", 100, 300)]


def test_processes_and_runs_stay_apart_and_each_counts_once(tool):
    runs = [RUN, made.Run(5, pid=4712), made.Run(4, start=made.BOOT + HOUR)]
    for number, run in enumerate(runs):
        made.write_csv_files(tool.folder / f"out{number}", run)
    made.write_json(tool.folder / "other.json", runs[1])
    made.write_rocpd(tool.folder / "other.db", runs[1])
    shutil.copy(tool.folder / "out0_hip_api_trace.csv", tool.folder / "copy.csv")
    rows = tool.rows("kernels", ".", "--by=file,range")
    assert {row["file"]: (row["count"], row["total_ns"], row["range"]) for row in rows} == {
        name: (*total_of(run), "train")
        for name, run in zip(["out0_kernel_trace.csv", "other.db", "out2_kernel_trace.csv"], runs)
    }
    assert totals(tool, "calls", ".")[0] == 7 + 6 + 5


def test_content_pairs_renamed_files_and_parts_stale_ones(tool):
    made.write_kernel_trace(tool.folder / "out_kernel_trace.csv", RUN)
    made.write_regions(tool.folder / "out_hip_api_trace.csv", made.Run(6, start=made.BOOT - 10**10))
    assert tool.rows("events", ".")[0]["launch_duration_ns"] is None
    made.write_regions(tool.folder / "host side.csv", RUN)
    assert tool.rows("events", ".")[0]["launch_duration_ns"] == 4000


def write_one_statistic(tool, file, name, total=2000):
    header = '"Name","Calls","TotalDurationNs","AverageNs","Percentage"'
    return tool.write(file, f'{header}\n"{name}",2,{total},1000.0,100.0\n')


@pytest.mark.parametrize(
    ("file", "name", "kind"),
    [
        ("a.csv", "launch the kernel", "ranges"),
        ("a.csv", "roctxRangePop", "ranges"),
        ("1_marker_api_stats.csv", "scale", "ranges"),
        ("a.csv", "scale(float*)", "kernels"),
        ("a.csv", "scale.kd", "kernels"),
        ("1_kernel_stats.csv", "scale", "kernels"),
    ],
)
def test_names_tell_the_statistics_of_kernels_from_those_of_ranges(tool, file, name, kind):
    write_one_statistic(tool, file, name)
    assert totals(tool, kind, file) == (2, 2000)
    assert totals(tool, "kernels", file) == ((2, 2000) if kind == "kernels" else (0, 0))


@pytest.mark.parametrize("name", ["train", "step(1)"])
def test_statistics_that_may_be_of_ranges_never_count_as_kernels(tool, name):
    write_one_statistic(tool, "renamed.csv", name, RUN.end - RUN.start)
    assert "put kernel_stats or marker_stats" in tool.run("renamed.csv", status=1).stderr
    made.write_statistics(tool.folder / "a_kernel_stats.csv", RUN)
    assert totals(tool, "kernels", ".") == total_of(RUN)
    assert note_kinds(tool.json("kernels", ".")) == ["unreadable"]
    made.write_csv_files(tool.folder / "a", RUN)
    assert note_kinds(tool.json("kernels", ".")) == ["derived"]


def full_width(text):
    return text.translate({ord("0") + i: 0xFF10 + i for i in range(10)})


def respell_first_row(path, columns, respell):
    header, *rows = csv.reader(path.read_text().splitlines())
    for column in columns:
        rows[0][header.index(column)] = respell(rows[0][header.index(column)])
    with path.open("w", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


@pytest.mark.parametrize(
    "columns", ["Agent_Id", "Queue_Id", "Grid_Size_Y", "Accum_VGPR_Count", made.KERNEL_HEADER]
)
def test_a_row_with_digits_of_another_script_is_left_out(tool, columns):
    path = made.write_kernel_trace(tool.folder / "a.csv", RUN)
    whole = [row["duration_ns"] for row in tool.rows("events", "a.csv")]
    respell_first_row(path, columns.split(), full_width)
    result = tool.json("events", "a.csv")
    assert [row["duration_ns"] for row in result["rows"]] == whole[1:]
    assert note_kinds(result) == ["damaged_event"]
    assert "line 2" in result["notes"][0]["message"]


@pytest.mark.parametrize("value", [full_width("1024"), "10" + full_width("24"), "1O24"])
def test_a_counter_that_only_starts_as_a_number_has_no_value(tool, value):
    path = made.write_table(
        tool.folder / "a.csv", made.V1_HEADER + " WAVES", [(*row, 7) for row in made.v1_rows(RUN)]
    )
    respell_first_row(path, ["WAVES"], lambda _: value)
    result = tool.json("metrics", "a.csv")
    assert [row["mean"] for row in result["rows"]] == [7] * 5
    assert "WAVES on line 2 is not a number" in result["notes"][0]["message"]


@pytest.mark.parametrize(("later", "several_runs"), [(1000, False), (HOUR, True)])
def test_processes_that_count_at_one_time_are_one_run(tool, later, several_runs):
    made.write_counters(tool.folder / "1_counter_collection.csv", RUN)
    other = made.Run(6, pid=4712, start=made.BOOT + later)
    path = made.write_counters(tool.folder / "2_counter_collection.csv", other)
    path.write_text(path.read_text().replace("Agent 2", "Agent 3"))
    assert [row["run"] for row in tool.rows("summary", ".")] == [1, 1 + several_runs]


@pytest.mark.parametrize(("stated", "ranks"), [((1, 0), {4711: 1, 4712: 0}), ((1, 1), {})])
def test_a_database_gives_the_ranks_that_no_two_processes_share(tool, stated, ranks):
    for run, rank in zip([RUN, made.Run(5, pid=4712)], stated):
        environment = {"A": "RANK", "LOCAL_RANK": "5", "RANK": str(rank), "WORLD_SIZE": "2"}
        made.write_rocpd(tool.folder / "a.db", run, environment=environment)
    rows = tool.rows("events", "a.db")
    assert {row["pid"]: row["rank"] for row in rows if row["rank"] is not None} == ranks


def test_a_merged_database_has_each_process(tool):
    runs = [RUN, made.Run(5, pid=4712)]
    for run in runs:
        made.write_rocpd(tool.folder / "a.db", run)
    found = [
        (row["pid"], row["duration_ns"]) for row in tool.rows("events", "a.db") if row["grid_x"]
    ]
    assert sorted(found) == sorted((run.pid, k.end - k.start) for run in runs for k in run.launches)


def test_copies_alone_earn_no_verdict(tool):
    made.write_csv_files(tool.folder / "a", RUN)
    assert totals(tool, "copies", "a_memory_copy_trace.csv") == (1, 7000)
    assert "no timeline" in tool.run("findings", "a_memory_copy_trace.csv", status=1).stderr


@pytest.mark.parametrize(
    "write",
    [
        made.write_kernel_trace,
        made.write_counters,
        made.write_statistics,
        made.write_json,
        made.write_rocpd,
    ],
)
def test_a_cut_is_never_passed_off_as_whole(tool, write):
    whole = write(tool.folder / "whole", RUN).read_bytes()
    cuts = [whole[: len(whole) * part // 7] for part in (2, 4, 6)]
    cuts = [cut.rstrip(b"\n")[:-3] for cut in cuts]
    if write == made.write_statistics:
        cuts.append(b"".join(whole.splitlines(keepends=True)[:-1]))
    if write != made.write_rocpd:
        cuts.append(gzip.compress(whole)[:-5])
    for cut in cuts:
        tool.write("cut", cut)
        done = tool.run("kernels", "cut", "--format=json", status=(0, 1))
        assert (
            "cut short" in done.stderr
            if done.returncode
            else "cut" in note_kinds(json.loads(done.stdout))
        )


def test_statistics_show_that_a_trace_lost_whole_rows(tool):
    made.write_csv_files(tool.folder / "a", RUN)
    path = tool.folder / "a_kernel_trace.csv"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-2]))
    assert (
        "the trace has 4 of the statistics' 6 kernels"
        in tool.run("kernels", ".", "--format=json").stdout
    )


def test_refusals_give_the_true_reason(tool):
    made.write_csv_files(tool.folder / "a", RUN)
    assert "only describes the machine" in tool.run("a_agent_info.csv", status=1).stderr
    text = (tool.folder / "a_kernel_trace.csv").read_text()
    tool.write("saved.csv", text.replace(str(RUN.launches[1].start), "8.00000E+15"))
    assert "line 3: the time 8.00000E+15 has lost digits" in tool.run("saved.csv", status=1).stderr
    tool.write("words.csv", text.replace("_", " "))
    assert "rocprof whose columns were renamed" in tool.run("words.csv", status=1).stderr
    tool.write("a.json", '{"rocprofiler-sdk-tool":[{"agents":[{"id" 1, "type": 2}]}]}')
    assert "invalid at byte 42" in tool.run("a.json", status=1).stderr
    with closing(sqlite3.connect(tool.folder / "a.rpd")) as database:
        database.execute("CREATE TABLE rocpd_op (id)")
    assert "rocmProfileData" in tool.run("a.rpd", status=1).stderr


def test_a_record_beyond_the_limit_is_refused(tool):
    tool.write("a.json", b'{"rocprofiler-sdk-tool":[{"agents":[{"name":"' + b"a" * (2**26 + 2**20))
    assert "limit of 64 MiB" in tool.run("a.json", status=1).stderr
    (tool.folder / "a.json").unlink()  # pytest keeps its scratch folders, and this file is large


@pytest.mark.parametrize(
    ("name", "command", "expected"),
    [
        ("rocprof-runs/v1_laplacian.csv", "kernels", (1004, 2648556655)),
        ("rocprof-runs/v1_laplacian.stats.csv", "kernels", (1004, 2648556655)),
        ("rocprof-runs/v1_laplacian.db", "kernels", (1004, 2648556655)),
        ("rocprof-runs/v3_decode_kernel_trace.csv", "kernels", (144, 1857381)),
        ("rocprof-runs/v3_decode_hip_api_trace.csv", "calls", (920, 4449331)),
        ("rocprof-runs/v3_decode_counter_collection.csv", "kernels", (34, 467793)),
        ("rocprof-runs/v3_mi350x_results.json.gz", "kernels", (43915, 4441741378)),
        ("rocprof/v1/results.db", "kernels", (1, 3431611)),
        ("rocprof/v1", "copies", (3, 1066407390)),
        ("rocprof/v1", "calls", (13, 2154335636)),
        # rocprof's own total includes the waits of barrier packets.
        (
            "rocprof/v1/many_kernels.stats.csv",
            "kernels",
            (3854377 - 85112, 399867736997 - 142976988030),
        ),
        ("rocprof/v1/timestamps_renamed_mi100.csv", "kernels", (3, 62720)),
        ("rocprof/v2/timestamps_mi300x.csv", "kernels", (3, 76318)),
        ("rocprof/v3/kernel_trace.csv", "kernels", (7, 795453)),
        ("rocprof/v3/rocpd_results.db", "kernels", (151, 2604546)),
        ("rocprof/v3", "copies", (2, 1145680)),
        ("rocprof/v3", "calls", (8 + 155 + 629, 972177644 + 308269675 + 426748865)),
    ],
)
def test_real_files_have_the_right_totals(tool, corpus, name, command, expected):
    assert totals(tool, command, corpus / name) == expected


def test_real_counters_and_launches(tool, corpus):
    for name, metric, expected in (
        ("rocprof-runs/v1_laplacian_counters.csv", "FETCH_SIZE", 1987916104.75),
        ("rocprof-runs/v3_decode_counter_collection.csv", "FETCH_SIZE", 42346.6875),
        ("rocprof/v3/counter_collection.csv", "SQ_WAVES", 114688),
    ):
        rows = [row for row in tool.rows("metrics", corpus / name) if row["metric"] == metric]
        assert sum(row["count"] * row["mean"] for row in rows) == pytest.approx(expected, rel=1e-12)
    run = [
        corpus / "rocprof-runs" / f"v3_decode_{kind}_trace.csv" for kind in ("kernel", "hip_api")
    ]
    for paths, expected in ((run, 27), ([corpus / "rocprof/v3/rocpd_results.db"], 151)):
        assert (
            sum(row["launch_duration_ns"] is not None for row in tool.rows("events", *paths))
            == expected
        )
