"""A capture's calls are totalled as they are read, with the same answers as when all are kept."""

import random

import pytest
from support.timeline import write_timeline
from support.tool import note_kinds

DAY = 86400 * 10**6
WORK = "call cudaLaunchKernel 900..905 id=1\nkernel k 910..920 id=1\n"
# Selecting by time makes the reader keep every call, and starting at zero leaves none out.
KEEPING = ["--from", "0s"]


def many_calls(count, start=1000):
    rng = random.Random(count)
    lines = []
    for _ in range(count):
        name = rng.choice(["cudaMalloc"] * 9 + ["cudaFree_v3020", "cudaFree", "cuCtxSynchronize"])
        length = rng.choice([0, 1, 2, 32, 33, rng.randrange(5000)])
        place = rng.choice(["pid=100 tid=100"] * 9 + ["pid=100 tid=101", "pid=200 tid=101"])
        lines.append(f"call {name} {start}..{start + length} {place}")
        start += length
    return "\n".join(lines)


def test_totals_equal_those_of_kept_calls(tool):
    write_timeline(tool.folder / "a.sqlite", WORK + many_calls(30000))
    for options in ([], ["--by", "thread"], ["--by", "rank,name"], ["--exclude", "cudaF*"]):
        condensed = tool.json("calls", "a.sqlite", *options)
        assert condensed["rows"]
        assert condensed == tool.json("calls", "a.sqlite", *options, *KEEPING)


@pytest.mark.parametrize(
    ("start", "odd"),
    [(1000, f"{40 * DAY}..{40 * DAY + 1}"), (1000, f"5..{40 * DAY}"), (2 * DAY, "0..7")],
    ids=["late", "long", "at zero"],
)
def test_a_call_on_another_clock_is_still_left_out(tool, start, odd):
    lines = f"{many_calls(50, start)}\ncall cudaOdd {odd}"
    write_timeline(tool.folder / "a.sqlite", lines)
    result = tool.json("calls", "a.sqlite")
    assert "range_off_clock" in note_kinds(result)
    assert "cudaOdd" not in [row["name"] for row in result["rows"]]


@pytest.mark.parametrize("untimed", ["", "call cudaOdd 0..0\n"], ids=["all timed", "one untimed"])
def test_calls_that_are_not_kept_still_set_time_zero(tool, untimed):
    """It takes two files, because a single export counts from the capture's own zero."""
    write_timeline(tool.folder / "d/a.sqlite", f"{untimed}call cudaMalloc 100..200\n{WORK}")
    write_timeline(tool.folder / "d/b.sqlite", "kernel other 950..960")
    query = "SELECT start_ns FROM gpu_ops WHERE name = 'k'"
    for options in ([], KEEPING):
        assert tool.rows("sql", query, "d", *options) == [{"start_ns": 810_000}]
