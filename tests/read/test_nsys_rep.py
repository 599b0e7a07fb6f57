"""Nsight Systems reports: made-up ones, real ones, and those that only nsys can decode."""

import csv
import json
import sqlite3
import struct
import sys

import pytest
from support.nsys_report import START, Report, global_id, message
from support.timeline import write_timeline
from support.tool import note_kinds

SECRET = "hunter2-hunter2"
STAND_IN = f"""#!{sys.executable}
import json, os, shutil, sys
with open(os.environ["HOME"] + "/calls", "a") as calls:
    print(json.dumps([sys.argv[1:], os.stat(".").st_mode & 0o777]), file=calls)
if not os.path.exists(os.environ["HOME"] + "/export.sqlite"):
    sys.exit("Version is not supported")
shutil.copy(os.environ["HOME"] + "/export.sqlite", sys.argv[sys.argv.index("-o") + 1])
"""


@pytest.fixture
def nsys(tool):
    """Puts a stand-in on the PATH, and gives the calls that it has had."""
    program = tool.home / "bin" / "nsys"
    program.parent.mkdir()
    program.write_text(STAND_IN)
    program.chmod(0o755)
    write_timeline(tool.home / "export.sqlite", "kernel through_nsys 1..2")
    log = tool.home / "calls"
    log.touch()
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


def one_kernel(name="k", **options):
    report = Report(**options)
    report.kernel(name)
    report.process(10, TOKEN=SECRET)
    report.threads.append({2: report.string("main"), 4: global_id(10, 10)})
    return report


def columns(tool, report, command, *names):
    tool.write("a.nsys-rep", report.content())
    return [tuple(row[name] for name in names) for row in tool.rows(*command.split(), "a.nsys-rep")]


def names(tool, *arguments, **options):
    return [row["name"] for row in tool.rows("kernels", *arguments, **options)]


def test_every_kind_of_work_with_its_launch_and_range(tool):
    report = Report()
    report.kernel("void k<1>(int)", -500, 2000)
    report.gpu(1, {102: {1: 4096, 2: 1, 4: 0, 5: 2}}, 3000, 3100, correlation=2)
    report.gpu(2, {103: {1: 64, 2: 0}}, 4000, 4200, correlation=3, stream=9)
    report.gpu(7, {107: {1: 5, 2: 6}}, 5000, 5300, correlation=4)
    report.call("cudaLaunchKernel_v7000", -900, -800)
    report.call("cuGraphLaunch", 100, 200, correlation=4, kind=1)
    report.call("poll", 300, 400, correlation=2, kind=27)
    report.nvtx("step", -1000, 250)
    found = columns(
        tool, report, "events", "name", "start_ns", "duration_ns", "stream", "bytes", "range"
    )
    assert found == [
        ("void k<1>(int)", -500, 2500, 7, None, "step"),
        ("[CUDA memcpy Host-to-Device]", 3000, 100, 7, 4096, "(unattributed)"),
        ("[CUDA memset]", 4000, 200, 9, 64, "(unattributed)"),
        ("[CUDA graph 5]", 5000, 300, 7, None, "step"),
    ]
    config = (
        "grid_x grid_y grid_z block_x block_y block_z registers static_shared_bytes shared_bytes"
    )
    assert columns(tool, report, "events", *config.split())[0] == (2, 3, 4, 32, 5, 6, 64, 100, 120)
    assert columns(tool, report, "copies --by direction,pageable", "pageable")[1] == (True,)
    assert columns(tool, report, "events --calls", "name") == [
        ("cudaLaunchKernel",),
        ("cuGraphLaunch",),
    ]


def test_ranges_have_domains_and_those_of_mpi_are_left_out(tool):
    report = one_kernel()
    report.nvtx("early", 10, 20, domain=1)
    report.nvtx("lib", 30, kind=75, domain=1)
    report.nvtx("MPI", 30, kind=75, domain=2)
    report.nvtx("MPI_Barrier", 40, 50, domain=2)
    report.nvtx(None, 60, 70, kind=60)[12] = report.string("registered")
    report.nvtx("open", 80)
    assert columns(tool, report, "ranges --each", "name", "domain", "duration_ns") == [
        ("early", "lib", 10),
        ("registered", None, 10),
        ("open", None, 1920),
    ]


@pytest.mark.parametrize("mapping", [{9: {1: 3, 2: 0, 3: 10}}, {1: {24: 0, 25: 10, 26: "0000:0b"}}])
def test_a_process_numbers_its_gpus_in_its_own_way(tool, mapping):
    report = one_kernel()
    report.devices = {
        7: [{1: 0, 2: "idle", 3: "0000:0a"}, {1: 3, 2: "H100", 3: "0000:0b"}],
        **mapping,
    }
    assert columns(tool, report, "summary", "device", "device_name") == [(3, "H100")]


def with_metrics(clock=3):
    report = one_kernel()
    fields = [
        {1: report.string("SMs Active [Throughput %]"), 2: 4, 3: 1},
        {1: report.string("GPC Clock Frequency [MHz]"), 2: 0, 3: 4},
        {1: report.string("Real"), 2: 5, 3: 4, 8: 2},
        {1: report.string("Signed"), 2: 9, 3: 2, 4: 1},
    ]
    sources = [{1: 5 << 32, 2: clock, 3: report.string("GpuMetrics")}, {1: 6 << 32, 2: 1, 3: 0}]
    report.index = {13: sources, 14: [{1: 5 << 32, 3: fields}, {1: 6 << 32, 3: fields}]}
    for source, time, active in [(5, 1500, 80), (5, 1000, 40), (5, 2000, 60), (6, 1200, 0)]:
        values = struct.pack("<IBfh", 2_500_000_000, active, 0.5, -3)
        report.samples.append({1: source << 32, 2: time, 3: values})
    return report


def test_gpu_metrics(tool):
    assert columns(tool, with_metrics(), "kernels", "sm_active_pct") == [(60,)]
    assert dict(columns(tool, with_metrics(), "devices --all", "metric", "mean")) == {
        "sm_active_pct": 60,
        "gpc_clock_mhz": 2500,
        "real": 0.5,
        "signed": -3,
    }


def with_processes(*environments):
    report = Report()
    for pid, variables in enumerate(environments, 10):
        report.kernel("k", pid=pid, device=pid)
        report.process(pid, **variables)
    return report


def ranks(tool, report):
    return [rank for _, rank in sorted(columns(tool, report, "events", "pid", "rank"))]


def test_each_process_has_the_rank_of_its_own_launcher(tool):
    slurm = {"SLURM_PROCID": 1, "SLURM_STEP_NUM_TASKS": 2}
    own = [{**slurm, "RANK": rank, "WORLD_SIZE": 4} for rank in (3, 2)]
    assert ranks(tool, with_processes(*own, {})) == [3, 2, None]
    assert ranks(tool, with_processes(slurm, slurm)) == [None, None]
    alone = with_processes({})
    alone.options = {26: {30: [{1: name, 2: str(value)} for name, value in slurm.items()]}}
    assert ranks(tool, alone) == [1]


def test_the_rank_in_mpis_world_comes_first(tool):
    report = with_processes({"RANK": 0, "WORLD_SIZE": 9})
    layout = {"Type": None, "ParentComm": 1, "LocalRank": 9, "Size": 13}
    schema = {1: 8, 5: "NsysMpiTeam", 4: [{3: offset, 7: name} for name, offset in layout.items()]}
    teams = [struct.pack("<BQii", *team) for team in [(1, 77, 0, 2), (2, 0, 1, 1), (1, 0, 3, 4)]]
    report.schemas = [
        {1: global_id(10), 2: [{1: 7, 5: "other"}, schema], 3: [{3: 8, 4: team} for team in teams]}
    ]
    assert ranks(tool, report) == [3]


def dump(tool, report):
    return tool.run(tool.write("a.nsys-rep", report.content()), 1, 1, program="dump_profile").stdout


def test_the_wall_clock_in_both_forms(tool):
    assert f"origin {START}\n" in dump(tool, one_kernel())
    later = one_kernel()
    del later.session[16]
    clocks = [{1: b"w" * 16, 2: 11}, {1: b"r" * 16, 2: 7}]
    link = {1: b"w" * 16, 2: b"r" * 16, 3: {1: {1: START, 2: 400}}}
    later.sections["Time Conversion Data"] = message({1: {1: clocks}, 2: {1: link}})
    assert f"origin {START + 600}\n" in dump(tool, later)


def test_waits_and_event_records(tool):
    report = one_kernel()
    report.gpu(6, {106: {1: 4, 2: 40}}, correlation=2, stream=8)
    report.gpu(5, {105: {1: 4, 3: 40, 4: 2}}, 5, 6, correlation=3, stream=9)
    report.gpu(5, {105: {1: 2**32 - 1}}, 7, 8, correlation=4, stream=2**32 - 1)
    syncs = [
        line for line in dump(tool, report).splitlines() if line.startswith(("wait", "record"))
    ]
    assert syncs == ["record 2 8 4 40", "wait 3 9 4 40", "wait 4 -1 -1 -1"]


def test_what_is_unknown_or_lost_is_noted_and_nothing_is_quoted(tool):
    report = one_kernel()
    report.sections["UI Data"] = message({6: "2031.1.1.5"})
    report.kernel("k")[99] = "a field from a later release"
    report.gpu(44, {150: {}})
    report.events.append({1: 200, 160: {}})
    report.events.append({1: 110, 110: {3: 2, 4: f"CUDA events were lost by {SECRET}"}})
    tool.write("a.nsys-rep", report.content() + b"\r\n")
    result = tool.json("kernels", "a.nsys-rep")
    assert result["rows"][0]["count"] == 2
    notes = {note["kind"]: note["count"] for note in result["notes"]}
    assert notes == {"dropped_records": 1, "unknown_event": 2, "newer_capture": 1}
    for command in ("summary", "report", "export"):
        assert SECRET not in tool.run(command, "a.nsys-rep").stdout


@pytest.mark.parametrize("threads", [1, 4])
def test_many_batches_come_in_order_even_through_a_pipe(tool, threads):
    report = Report()
    for number in range(500):
        report.call(f"call{number}", 5, 6, correlation=number)
    with tool.write("a.qdrep", report.content(batch=7)).open() as file:
        rows = tool.rows("events", "--calls", "-", "--threads", threads, stdin=file)
    assert [row["correlation"] for row in rows] == list(range(500))


def new_kernel(report):
    """Adds a kernel whose name no refusal may quote, and returns its fields."""
    return report.kernel(SECRET)


FAULTS = {
    "too few events": lambda r: r.index.update({1: 9}),
    "too few samples": lambda r: r.index.update({15: 1}),
    "too few strings": lambda r: r.index.update({3: 99}),
    "too few threads": lambda r: r.index.update({5: 2}),
    "no such thread name": lambda r: r.threads[0].update({2: 99}),
    "another index": lambda r: r.index.update({9: "zstd"}),
    "two bodies": lambda r: r.events.append({1: 48, 108: {}, 102: {}}),
    "no type": lambda r: r.events.append({108: {}}),
    "work in another body": lambda r: r.events.append({1: 79, 120: {}}),
    "a range in another body": lambda r: r.events.append({1: 59, 120: {}}),
    "no details": lambda r: new_kernel(r).pop(101),
    "no stream": lambda r: new_kernel(r).pop(6),
    "a time as text": lambda r: new_kernel(r).update({2: SECRET}),
    "no such string": lambda r: new_kernel(r)[101].update({1: 99}),
    "a field past its end": lambda r: r.events.append({1: 48, 110: b"\x3a\x7f"}),
    "a wrong size": lambda r: setattr(r, "stated_size", 70),
    "a bomb": lambda r: setattr(r, "stated_size", 2**30),
    "another compression": lambda r: r.sections.update(
        {"Sampling Data Offsets": message({1: "zstd"})}
    ),
    "a short sample": lambda r: r.samples[0].update({3: b"12"}),
}


@pytest.mark.parametrize("fault", [*FAULTS, "cut", "another clock"])
def test_what_is_not_understood_goes_to_nsys_or_is_refused(tool, nsys, fault):
    report = with_metrics(clock=1 if fault == "another clock" else 3)
    if fault in FAULTS:
        FAULTS[fault](report)
    path = tool.write(
        "-a; touch $(b) %p.nsys-rep", report.content()[: -5 if fault == "cut" else None]
    )
    result = tool.json("kernels", path)
    assert (result["rows"][0]["name"], note_kinds(result)) == ("through_nsys", ["through_nsys"])
    assert nsys() == [
        [["export", "--type", "sqlite", "-o", "export.sqlite", "report.nsys-rep"], 0o700]
    ]
    assert sorted(file.name for file in tool.home.iterdir()) == ["bin", "calls", "export.sqlite"]
    refusal = tool.run("kernels", path, status=1, env={"PATH": ""}).stderr
    assert "cannot decode this report" in refusal
    assert f"`nsys export --type sqlite '{path.name}'`" in refusal
    assert SECRET not in refusal


def test_a_report_that_is_understood_needs_no_nsys_and_no_cache(tool, nsys):
    assert names(tool, tool.write("a.nsys-rep", one_kernel().content())) == ["k"]
    assert nsys() == [] and not (tool.home / ".cache").exists()


def test_a_failure_of_nsys_is_told(tool, nsys):
    tool.write("a.nsys-rep", one_kernel().content()[:-5])
    (tool.home / "export.sqlite").unlink()
    refusal = tool.run("a.nsys-rep", status=1).stderr
    assert "cut short" in refusal and "Version is not supported" in refusal
    assert "not a program" in tool.run(".", status=1, env={"GPUTALLY_NSYS": "/none"}).stderr


def write_export(tool, name, start=None, stop=None, thread=None):
    with sqlite3.connect(write_timeline(tool.folder / name, "kernel exported 1..2")) as db:
        for table, column, value in [
            ("TARGET_INFO_SESSION_START_TIME", "utcEpochNs", start),
            ("ANALYSIS_DETAILS", "stopTime", stop),
            ("ThreadNames", "globalTid", thread and global_id(10, thread)),
        ]:
            if value:
                db.execute(f"CREATE TABLE {table} AS SELECT {value} AS {column}")


@pytest.mark.parametrize(
    ("name", "facts", "is_same"),
    [
        ("other.sqlite", {"start": START}, True),
        ("a.sqlite", {"start": START + 1, "stop": 9000, "thread": 10}, False),
        ("other.sqlite", {"stop": 9000, "thread": 10}, True),
        ("a.sqlite", {"stop": 9001, "thread": 10}, False),
        ("a.sqlite", {"stop": 9001}, False),
        ("other.sqlite", {"thread": 10}, True),
        ("a.sqlite", {"thread": 11}, False),
        ("a.sqlite", {}, True),
        ("other.sqlite", {}, False),
    ],
)
def test_an_export_is_told_by_content_and_never_answers_for_a_named_report(
    tool, name, facts, is_same
):
    tool.write("run/a.nsys-rep", one_kernel("reported").content())
    write_export(tool, f"run/{name}", **facts)
    assert names(tool, "run/a.nsys-rep") == ["reported"]
    assert names(tool, f"run/{name}") == ["exported"]
    assert sorted(names(tool, "run")) == ["exported", "reported"][is_same:]
    assert sorted(names(tool, f"run/{name}", "run")) == ["exported", "reported"][: 2 - is_same]


def test_exports_under_other_names_do_not_count_twice(tool):
    tool.write("run/a.nsys-rep", one_kernel().content())
    write_export(tool, "run/first.sqlite", START)
    write_export(tool, "run/deep/second.sqlite", START)
    result = tool.json("kernels", "run")
    assert (len(result["rows"]), note_kinds(result)) == (1, ["derived", "derived"])


@pytest.mark.parametrize("path", ["", "bin"])
@pytest.mark.parametrize("is_cut", [True, False])
def test_an_export_does_not_give_way_to_a_damaged_report(tool, nsys, is_cut, path):
    report = one_kernel()
    report.events[0][107][101][1] = 99
    tool.write("run/a.nsys-rep", report.content()[: -5 if is_cut else None])
    write_export(tool, "run/a.sqlite", START)
    assert names(tool, "run", env={"PATH": str(tool.home / path)}) == ["exported"]


def test_check_counts_a_report_and_its_export_once(tool):
    tool.write("run/a.nsys-rep", one_kernel().content())
    write_export(tool, "run/a.sqlite", START)
    assert [row["file"] for row in tool.rows("check", "run")] == ["a.nsys-rep"]


def test_a_damaged_id_brings_no_environment_into_a_name(tool):
    report = one_kernel()
    report.process(11, A=1, TOKEN=SECRET)
    report.events[0][107][101][1] = len(report.strings) - 1
    assert columns(tool, report, "kernels", "name") == [("[unnamed kernel]",)]


def test_a_range_that_ends_on_the_raw_clock_was_open(tool):
    report = one_kernel()
    report.session.update({17: 10**12, 18: 10**12 + 9000})
    report.nvtx("open", 500, 10**12 + 9000, kind=60)
    report.nvtx("pushed", 10**12 + 800, 10**12 + 9000)
    assert columns(tool, report, "ranges --each", "duration_ns", "open") == [
        (1500, True),
        (1200, True),
    ]


def test_a_session_that_outlasts_its_raw_start_keeps_its_ranges(tool):
    report = one_kernel()
    report.session.update({17: 10**11, 18: 3 * 10**11})
    report.nvtx("long", 500, 2 * 10**11)
    assert columns(tool, report, "ranges --each", "open") == [(False,)]


def test_real_reports_have_the_totals_of_their_exports(tool, corpus):
    query = """SELECT count(*) kernels, coalesce(sum(duration_ns), 0) kernel_ns,
        (SELECT count(*) FROM gpu_ops WHERE kind = 'copy') copies,
        (SELECT count(*) FROM calls) api_calls, (SELECT count(*) FROM ranges) nvtx_ranges
        FROM gpu_ops WHERE kind = 'kernel'"""
    with (corpus / "nsys-reports" / "expected.tsv").open() as file:
        for expected in csv.DictReader(file, delimiter="\t"):
            (row,) = tool.rows("sql", query, corpus / expected.pop("file"))
            assert row == {name: int(value) for name, value in expected.items()}


@pytest.mark.parametrize(("name", "count"), [("nccl_2gpu_2022", 2), ("mpi_4gpu_2022", 4)])
def test_real_reports_have_their_ranks(tool, corpus, name, count):
    rows = tool.rows("ranks", corpus / "nsys-reports" / f"{name}.nsys-rep")
    assert sorted(row["rank"] for row in rows) == list(range(count))


@pytest.mark.parametrize(
    ("report", "export"),
    [
        ("nsys-reports/cudf_2020.qdrep", "cudf_2020"),
        ("nsys/jax_apax_2026.nsys-rep", "jax_apax_2026"),
        ("nsys/a100_metrics_serial.nsys-rep", "a100_metrics_serial.window"),
    ],
)
def test_real_pairs_count_once_under_any_names(tool, corpus, report, export):
    tool.write("run/x.nsys-rep", (corpus / report).read_bytes())
    tool.write("run/y.sqlite", (corpus / "nsys" / f"{export}.sqlite").read_bytes())
    tool.write("run/x.sqlite", (corpus / "nsys" / "graph_nodes.sqlite").read_bytes())
    assert [row["file"] for row in tool.rows("summary", "run")] == ["x.nsys-rep", "x.sqlite"]
