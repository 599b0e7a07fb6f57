"""What the report holds, and its size. tests/full has the tests that need a browser."""

import json
import re
from collections import Counter

import pytest
from support.report import (
    HOSTILE,
    ONE_STEP,
    ONE_STEP_PATH,
    marks_of,
    tables_of,
    write_job,
    write_late_rank,
    write_long_path,
)
from support.timeline import write_kernels, write_timeline
from support.tool import JOB

LIMIT = 5_000_000


def report(tool, *arguments):
    page = tool.run("report", *arguments).stdout
    assert len(page.encode()) < LIMIT
    return tables_of(page)


def boxes_by_lane(tables):
    boxes = iter(tables["boxes"])
    return [(lane, [next(boxes) for _ in range(lane["count"])]) for lane in tables["lanes"]]


def test_tables_are_those_of_the_commands(tool):
    tables, omitted = report(tool, JOB)
    histograms = [row.pop("histogram") for row in tables["kernels"] + tables["ranges"]]
    commands = {"gpus": "summary", "tree": "ranges --tree", "ledger": "path"}
    commands |= {"operators": "ranges --operators", "collectives": "ranks --collectives"}
    commands |= {"idle": "gaps --by cause,host_activity"}
    for name in [*commands, "findings", "whatif", "kernels", "ranges", "copies", "calls"]:
        assert tables[name] == tool.rows(*commands.get(name, name).split(), JOB) != []
    assert tables["gaps"][:50] == tool.rows("gaps", JOB)[:50]
    for histogram, row in zip(histograms, tables["kernels"] + tables["ranges"]):
        first, width, *counts = (int(word.split("/")[0]) for word in histogram.split())
        assert sum(counts) == row["count"]
        assert 2 ** (first / 32) <= row["min_ns"] <= row["max_ns"]
        assert row["max_ns"] < 2 ** ((first + width * len(counts)) / 32)
    assert set(omitted) <= {"gaps"}
    assert tool.run("report", JOB, "--threads", 1).stdout == tool.run("report", JOB).stdout


def test_a_small_timeline_holds_every_operation(tool):
    drawn = []
    for lane, boxes in boxes_by_lane(report(tool, JOB)[0]):
        start = lane["start_ns"]
        for box in boxes if lane["kind"] == 2 else []:
            start += box["later_ns"]
            drawn.append((lane["rank"], lane["number"], start, box["duration_ns"], box["name"]))
    events = tool.rows("events", JOB, "--show", "rank,stream,start_ns,duration_ns,short_name")
    assert sorted(drawn) == sorted(tuple(row.values()) for row in events)


def test_a_large_timeline_is_merged_without_losing_work(tool):
    tables, omitted = report(tool, write_job(tool, 1, 300, 400))
    streams = [pair for pair in boxes_by_lane(tables) if pair[0]["kind"] == 2]
    boxes = [box for _, own in streams for box in own]
    busy = sum(box["duration_ns"] * box["compute_pct"] / 100 for box in boxes)
    assert set(omitted) <= {"gaps"} and streams[0][0]["resolution_ns"] and len(boxes) <= 100_000
    assert sum(box["count"] for box in boxes) == 300 * 400
    assert busy == pytest.approx(tables["gpus"][0]["busy_ns"], rel=0.02)
    assert sum(step["count"] for step in tables["steps"]) == 300 > len(tables["steps"])


def test_the_path_is_marked_segment_by_segment(tool):
    tables, _ = report(tool, write_timeline(tool.folder / "a.json", ONE_STEP))
    expected = [("a.json", 1000 * at, 1000 * us, *names, 1) for at, us, *names in ONE_STEP_PATH]
    assert marks_of(tables) == expected
    assert [row["category"] for row in tables["marks"] + tables["boxes"] if row["category"]] == [
        "gemm"
    ] * 2


def test_the_path_is_marked_once_in_the_rank_where_its_time_was_spent(tool):
    marks = marks_of(report(tool, write_late_rank(tool))[0])
    assert [mark[:4] for mark in marks] == [
        ("2.json", 0, 5000, "host_call"),
        ("2.json", 5000, 3000, "launch_latency"),
        ("2.json", 8000, 72000, "compute"),
        ("2.json", 80000, 10000, "comm"),
    ]


def test_a_long_path_is_merged_and_each_class_keeps_its_time(tool):
    tables, omitted = report(tool, write_long_path(tool, 20_000))
    times = Counter()
    for mark in tables["marks"]:
        times[mark["class"]] += mark["duration_ns"]
    assert times == {"host_call": 60_000_000, "host_other": 140_000_000}
    assert sum(mark["count"] for mark in tables["marks"]) == 40_000
    assert 8000 < len(tables["marks"]) <= 16_000 and "marks" not in omitted


def test_a_path_that_is_merged_as_it_is_walked_keeps_its_time_and_names(tool):
    events = [("user_annotation", "ProfilerStep#1", 10, 3_000_000), ("kernel", "k", 15, 1)]
    events += [("cuda_runtime", "cudaLaunchKernel", 10, 3)]
    events += [("cpu_op", f"op{i // 100_000}", 10 * i + 10, 3) for i in range(1, 300_000)]
    events += [
        ("cuda_runtime", "cudaDeviceSynchronize", 10 * i + 14, 0)
        for i in range(1000, 300_000, 1000)
    ]
    keys = ("cat", "name", "ts", "dur")
    trace = [{"ph": "X", "pid": 1, "tid": 1, **dict(zip(keys, event))} for event in events]
    tables, _ = report(tool, tool.write("a.json", json.dumps(trace)))
    marks = marks_of(tables)
    assert sum(mark[2] for mark in marks) == 3_000_000_000
    operators = [mark for mark in marks if mark[3] == "host_op"]
    assert sum(mark[2] for mark in operators) == 299_999 * 3000
    assert sum(mark[5] for mark in operators) == 299_999
    assert 8000 < len(marks) <= 16_000
    for _, start, _, _, name, _ in operators:
        assert name in {f"op{(start + shift) // 10**9}" for shift in (0, 10**6)}


def test_a_selection_without_a_whole_step_costs_only_the_path(tool):
    path = write_timeline(tool.folder / "a.json", ONE_STEP)
    tables, _ = report(tool, path, "--from", "50us", "--to", "60us")
    assert tables["kernels"] and not tables["ledger"] + tables["whatif"] + tables["marks"]


def test_notes_about_one_section_stand_there_and_not_in_the_terminal(tool):
    done = tool.run("report", write_timeline(tool.folder / "a.json", ONE_STEP))
    notes = tables_of(done.stdout)[0]["notes"]
    assert [(note["kind"], note["section"]) for note in notes] == [("assumption", "whatif")]
    assert not done.stderr


def test_kernels_that_share_a_short_name_are_told_apart(tool):
    names = ["void add<float>(float*)", "void add<double>(double*)"]
    names += [f"void f</home/{folder}/a.py>()" for folder in ("secret1", "secret2")]
    events = [f"kernel '{name}' {10 * i + 1}..{9 * i + 9}" for i, name in enumerate(names)]
    path = write_timeline(tool.folder / "a.json", "\n".join(events))
    page = tool.run("report", path, "--base", path).stdout
    for table in ("kernels", "changes"):
        shown = {row["short_name"] for row in tables_of(page)[0][table]}
        assert {"add [float]", "add [double]"} <= shown
    assert "secret" not in page


def test_pools_of_threads_and_streams_do_not_fill_the_timeline(tool):
    events = [
        f"range r 1..9 tid={100 + i}\nkernel k {i + 1}..{i + 2} stream={i}" for i in range(40)
    ]
    events += ["call launch 2..3 id=1 tid=139", "kernel ncclKernel 50..60 id=1"]
    tables, _ = report(tool, write_timeline(tool.folder / "a.json", "\n".join(events)))
    assert [lane["owner"] for lane in tables["lanes"]] == [100, 139, 101, 102, 103, 104, 0]
    assert tables["lanes"][0]["hidden_threads"] == 34
    assert (tables["boxes"][-1]["compute_pct"], tables["boxes"][-1]["comm_pct"]) == (0, 100)


def test_a_thousand_ranks_fit(tool):
    tables, omitted = report(tool, write_job(tool, 1024, 20, 6, slow_rank=700))
    columns = tables["heat_rows"][0]["count"]
    slowest = max(range(1024), key=lambda rank: tables["heat_cells"][rank * columns]["compute_ns"])
    assert set(omitted) <= {"gaps"} and slowest == 700
    assert len({lane["rank"] for lane in tables["lanes"]}) == len(tables["gpus"]) == 1024
    assert [curve["rank"] for curve in tables["curves"]] == list(range(1023, 1015, -1))


def test_endless_names_fit_and_what_is_left_out_is_counted(tool):
    job = write_job(tool, 2, 10, 300, name="é{rank}_{step}_{kernel}" + "é" * 900)
    tables, omitted = report(tool, job)
    assert len(tables["kernels"]) + omitted["kernels"] == 6000
    assert tables["kernels"][0]["name"].endswith("é…") and "boxes" not in omitted


def test_a_memory_curve_keeps_a_brief_peak(tool):
    events = [f"memory 1 {i} total={999 if i == 3333 else i % 7}" for i in range(1, 5000)]
    path = write_timeline(tool.folder / "a.json", "\n".join(events))
    values = [point["value"] for point in report(tool, path)[0]["points"]]
    assert max(values) == 999 and len(values) < 1300


def test_names_cannot_leave_the_data_and_nothing_is_fetched(tool):
    path = write_timeline(tool.folder / "<b>.json", f"kernel '{HOSTILE}' 1..2")
    page = tool.run("report", path).stdout
    assert "<img" not in page and "<b>" not in page and page.count("</script>") == 2
    assert tables_of(page)[0]["kernels"][0]["name"] == HOSTILE
    assert set(re.findall(r"https?://[\w.]+", page)) == {"http://www.w3.org"}


@pytest.mark.parametrize(
    ("log", "reason"),
    [
        ("timestamp, power.draw [W]\n2020/01/01 00:00:00.000, 5 W", "does not overlap"),
        ("power.draw [W], utilization.gpu [%]\n5 W, 1 %", "no timestamps"),
    ],
)
def test_a_log_that_does_not_fit_costs_only_the_energy_of_ranges(tool, log, reason):
    write_timeline(tool.folder / "a.json", "base 1700000000000000000\nrange r 1..9\nkernel k 2..3")
    tool.write("smi.csv", log + "\n")
    tables, _ = report(tool, "a.json", "smi.csv")
    assert [(row["name"], row["energy_j"]) for row in tables["ranges"]] == [("r", None)]
    assert [reason in note["message"] for note in tables["notes"] if not note["section"]] == [True]
    assert reason in tool.run("ranges", "a.json", "smi.csv", status=1).stderr


def test_the_working_folder_goes_by_its_name(tool):
    write_timeline(tool.folder / "a.json", "kernel k 1..2")
    assert report(tool, ".")[0]["about"][0]["inputs"] == tool.folder.name


def test_with_a_base_it_holds_the_comparison(tool):
    sides = [JOB / f"synthetic_rank{rank}.json.gz" for rank in (0, 2)]
    tables, _ = report(tool, sides[1], "--base", sides[0], "--by", "category")
    result = tool.json("diff", *sides, "--by", "category")
    assert (tables["changes"], tables["headline"]) == (result["rows"], result["headline"])
    assert "needs --base" in tool.run("report", JOB, "--by", "range", status=2).stderr
    assert "is not .html" in tool.run("report", JOB, "-o", "a.pdf", status=2).stderr


@pytest.mark.parametrize(
    "pattern", ["kineto/[a-dj-l]*", "nsys/*.[cs][sq]*", "nvprof/db/*", "smi/d*/*1*"]
)
def test_real_profiles_of_every_kind(tool, corpus, pattern):
    paths = sorted(corpus.glob(pattern))
    assert paths
    for path in paths:
        assert report(tool, path)[0]["gpus"] == tool.rows(path), path


SHOWN_NAMES = {
    "/home/ann/secret/train.py(12): load": ".../train.py(12): load",
    "copy /mnt/secret/a.bin to /fsx/secret/b at 3 GB/s": "copy .../a.bin to .../b at 3 GB/s",
    "cwd=/home/secret": "cwd=...",
    "save_/home/secret/x.pt": "save_.../x.pt",
    "/runs/lr=1,bs=2/my secret/é.py": ".../é.py",
    "open('/secret/ImageNet')": "open('.../ImageNet')",
    "file:///srv/secret/c.py": ".../c.py",
    r"C:\Users\Ann secret\train.py(3): main": r"...\train.py(3): main",
    "nvcc -I/secret/inc x->/secret/y": "nvcc -I.../inc x->.../y",
    "/secret/ann/Split": ".../Split",
    "/scratch/secret.1/Split_2": ".../Split_2",
    "/a/10:00:00/ann,bob/o'neil/v1.2 final/secret/f.py": ".../f.py",
    "PATH=/secret/bin:/secret/sbin": "PATH=.../bin:.../sbin",
    "hdfs:///user/secret/g": "hdfs:.../g",
    "D:/secret/d.py": ".../d.py",
    r"\\secret\share\e.py": r"...\e.py",
    **{
        name: name
        for name in [
            "torch/nn/modules/module.py(1501): _call_impl",
            "/encoder/layer.0/MatMul_1",
            "/conv1/Conv",
            "multi-head/attn/out",
            "jit(step)/jit(main)/dot_general",
            "https://example.org/a/b",
            "a / b / c",
        ]
    },
}


def test_paths_in_names_lose_their_folders_and_other_slashes_stay(tool):
    times = {"ph": "X", "pid": 1, "tid": 1, "dur": 5}
    events = [
        {**times, "cat": category, "name": name, "ts": 10 * i}
        for i, name in enumerate(SHOWN_NAMES)
        for category in ("user_annotation", "kernel")
    ]
    tool.write("a.json", json.dumps({"traceEvents": events}))
    page = tool.run("report", "a.json").stdout
    assert {row["name"] for row in tables_of(page)[0]["ranges"]} == set(SHOWN_NAMES.values())
    assert "secret" not in page


def test_a_long_name_is_not_scanned_again_from_each_slash(tool):
    """That would take over a trillion steps, and so would never end here."""
    path = write_kernels(tool, [f"{'(/a' * 300_000}.{i}/Add" for i in range(10)])
    assert report(tool, path)[0]["kernels"][0]["name"].startswith("(/a(/a")


def test_a_stall_names_its_python_frame_without_the_folder(tool):
    launch = "call cudaLaunchKernel {0}..{0} id={1}\nkernel k {0}..{2} id={1}\n"
    frame = "frame '/home/ann/train.py(12): load' 200..9990\n"
    write_timeline(
        tool.folder / "a.json", launch.format(1, 1, 99) + frame + launch.format(10000, 2, 10099)
    )
    write_timeline(tool.folder / "b.json", "kernel k 1..99")
    (stall,) = report(tool, "a.json", "--base", "b.json")[0]["stalls"]
    assert stall["host_activity"] == ".../train.py(12): load"
