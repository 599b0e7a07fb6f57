"""Each finding appears with its evidence and its cost, and none without."""

import shlex

import pytest
from support.timeline import write_timeline


def steps(count, period, template):
    """Repeats events, each with the number of its step as its correlation id."""
    lines = []
    for n in range(count):
        for kind, name, start, end, *keys in template:
            t = n * period
            lines.append(f"{kind} '{name}' {t + start}..{t + end} id={n + 1} {' '.join(keys)}")
    return "\n".join(lines) + "\n"


LAUNCH = ("call", "cudaLaunchKernel")
HEALTHY = steps(100, 1000, [(*LAUNCH, 0, 5), ("kernel", "gemm", 500, 1498)])
FAULTS = {
    "data_loading": (
        steps(
            10,
            1000,
            [("range", "DataLoader", 0, 600), (*LAUNCH, 601, 604), ("kernel", "k", 610, 1000)],
        ),
        9 * 600,
    ),
    "launch_bound": (steps(100, 10, [(*LAUNCH, 0, 4), ("kernel", "k", 6, 8)]), 99 * 8),
    "blocking_sync": (
        steps(10, 200, [(*LAUNCH, 0, 5), ("kernel", "k", 10, 150)])
        + steps(10, 200, [("call", "cudaStreamSynchronize", 6, 160, "id=0")]),
        9 * 60,
    ),
    "host_bound": (steps(10, 2000, [(*LAUNCH, 0, 5), ("kernel", "k", 10, 1000)]), 9 * 1010),
    "launch_latency": (steps(10, 2000, [(*LAUNCH, 0, 5), ("kernel", "k", 900, 2000)]), 9 * 900),
    "stray_gap": (HEALTHY + "kernel late 900000..900001", 900000 - 100498),
    "exposed_communication": (
        steps(10, 1000, [("kernel", "k", 1, 701), ("kernel", "nccl", 601, 1001, "stream=8")]),
        10 * 300,
    ),
    "pageable_copy": (HEALTHY + "copy HtoD 100498..120498 bytes=9 pageable=1", 20000),
}


def findings(tool, *arguments):
    rows = tool.rows("findings", *arguments)
    assert tool.json("summary", *arguments)["findings"] == rows
    for row in rows:
        program, *words = shlex.split(row["command"])
        assert program == "gputally" and tool.rows(*words)
    return [(row["kind"], row["cost_ns"]) for row in rows]


@pytest.mark.parametrize("extension", ["json", "sqlite"])
@pytest.mark.parametrize("kind", FAULTS)
def test_one_fault_gives_one_finding(tool, kind, extension):
    text, microseconds = FAULTS[kind]
    path = write_timeline(tool.folder / f"it's a $run.{extension}", text)
    assert findings(tool, path) == [(kind, microseconds * 1000)]
    assert tool.run(path).stdout.splitlines()[-1].startswith("  gputally ")


@pytest.mark.parametrize(
    "text",
    [
        HEALTHY,
        HEALTHY + "range DataLoader 600..50000",
        HEALTHY + "kernel nccl 600..90000 stream=8",
        HEALTHY + "copy HtoD 100498..120498 bytes=9",
        HEALTHY + "call cudaDeviceSynchronize 99100..100500",
        HEALTHY + "memory 500000000 5 total=500000000",
        steps(100, 10, [("kernel", "node", 6, 8, "id=1")]) + "call cudaGraphLaunch 0..4 id=1",
    ],
    ids=["plain", "hidden loader", "hidden comm", "pinned", "final sync", "half full", "graph"],
)
def test_no_finding_without_harm(tool, text):
    write_timeline(tool.folder / "a.json", text)
    assert findings(tool, "a.json") == []
    assert tool.run("findings", "a.json").stdout == "No findings.\n"


def test_a_loop_that_is_named_after_its_loader_is_not_loading(tool):
    text, microseconds = FAULTS["host_bound"]
    write_timeline(tool.folder / "a.json", text + "range train_dataloader_loop 0..20000")
    assert findings(tool, "a.json") == [("host_bound", microseconds * 1000)]


def write_job(tool, late_ranks_of_step, hidden=False):
    for rank in range(4):
        lines = [f"rank {rank}"]
        for step in range(8):
            t = 1 + 1000 * step
            arrival = t + (990 if rank in late_ranks_of_step(step) else 700)
            lines += [f"kernel k {t}..{arrival}", f"kernel nccl_AllReduce {arrival}..{t + 1000}"]
            lines += [f"kernel beside {arrival}..{t + 1000} stream=8"] * hidden
        write_timeline(tool.folder / "run" / f"{rank}.json", "\n".join(lines))


def test_a_straggler_is_not_blamed_on_the_network(tool):
    write_job(tool, lambda step: [2])
    assert findings(tool, "run") == [("straggler", 8 * 290 * 1000)]
    assert tool.rows("findings", "run")[0]["rank"] == 2


def test_taking_turns_is_not_straggling(tool):
    write_job(tool, lambda step: [step % 4])
    assert list(dict(findings(tool, "run"))) == ["exposed_communication"]


def test_equally_slow_ranks_straggle_together(tool):
    write_job(tool, lambda step: [1, 3])
    assert findings(tool, "run") == [("straggler", 8 * 290 * 1000)]
    assert tool.rows("findings", "run")[0]["message"].startswith("Rank 1 and 1 more")


def test_waiting_behind_compute_costs_nothing(tool):
    write_job(tool, lambda step: [2], hidden=True)
    assert findings(tool, "run") == []


def test_memory_trouble(tool):
    full = FAULTS["pageable_copy"][0] + "\nmemory 950000000 5 total=950000000 address=1"
    write_timeline(tool.folder / "full.json", full)
    write_timeline(tool.folder / "failed.json", full + "\noom 99000000 9 total=950000000")
    assert list(dict(findings(tool, "full.json"))) == ["pageable_copy", "memory_near_capacity"]
    assert list(dict(findings(tool, "failed.json"))) == ["out_of_memory", "pageable_copy"]


def test_memory_that_is_full_on_purpose_and_hardly_grows_is_no_trouble(tool):
    write_timeline(tool.folder / "a.json", "kernel k 1..9\nmemory 90000 5 total=950000000")
    assert findings(tool, "a.json") == []


def test_the_command_repeats_the_selection_and_no_absolute_path(tool):
    outside = write_timeline(tool.home / "a.json", FAULTS["host_bound"][0])
    (row,) = tool.rows("findings", outside, "--from", "2ms", "--exclude", "a b*")
    assert row["command"] == "gputally gaps a.json --by host_activity --from 2ms --exclude 'a b*'"
