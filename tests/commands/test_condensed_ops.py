"""For a repeated row of an nvprof trace, `kernels` and `copies` keep only the duration.

Their answers must equal those that they give when they keep each operation whole.
"""

import random
import statistics

import pytest
from support.tool import note_kinds

HEADER = (
    "==1== Profiling result:\n"
    '"Start","Duration","Grid X","Grid Y","Grid Z","Block X","Block Y","Block Z",'
    '"Size","SrcMemType","Device","Stream","Name","Correlation_ID"\n'
    "{},ns,,,,,,,B,,,,,\n"
)
SUMMARY = (
    "==1== Profiling result:\n"
    '"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"\n'
    ",%,{0},,{0},{0},{0},\n"
    '"{1}",100.0,8,2,4,3,5,"{2}"\n'
)
KINDS = [
    '4,1,1,128,1,1,,,"GPU (0)","7","gemm"',
    '8,1,1,128,1,1,,,"GPU (0)","7","gemm"',
    '8,1,1,128,1,1,,,"GPU (1)","9","gemm"',
    '1,1,1,32,1,1,,,"GPU (0)","8","softmax"',
    ',,,,,,4096,"Pageable","GPU (0)","7","[CUDA memcpy HtoD]"',
    ',,,,,,512,"Device","GPU (1)","9","[CUDA memset]"',
]
ROWS = 6000  # several blocks of the file, since its first and last are never condensed
LATE = 4000
MS = 10**6
EVERY_TIME = "--to=9000000000s"  # turns condensing off, and leaves no operation out


def sound_rows(count=ROWS):
    """Each is a start, a duration and an index in KINDS."""
    rng, rows, time = random.Random(0), [], 1000
    for _ in range(count):
        rows.append([time, rng.choice([0, 700, rng.randrange(200_000)]), rng.randrange(len(KINDS))])
        time += rows[-1][1] + rng.randrange(3000)
    return rows


def trace(rows):
    lines = (f"{start},{time},{KINDS[kind]},{i}\n" for i, (start, time, kind) in enumerate(rows))
    return HEADER.format("ns") + "".join(lines)


def with_rows(changes):
    """Maps indexes to (start, duration) of a gemm to put there. A start of None keeps the row's."""
    rows = sound_rows()
    for index, (start, duration) in changes.items():
        rows[index] = [rows[index][0] if start is None else start, duration, 0]
    return trace(rows)


SOUND = trace(sound_rows())
COVERING = with_rows({LATE: (None, 30 * MS)})
GPU_SUMMARY = SUMMARY.format("ns", "GPU activities", "gemm")
# Each trace, and the notes that prove that it has the fault that its name says.
TRACES = {
    "sound": (SOUND, []),
    "covering": (COVERING, ["overlong_duration"]),
    "wrapped": (with_rows({LATE: (None, 2**32 + 700)}), ["overlong_duration"]),
    "long_first": (with_rows({0: (None, 9 * MS), LATE: (None, 6 * MS)}), ["overlong_duration"]),
    "out_of_order": (with_rows({LATE: (2000, 30 * MS)}), ["overlong_duration"]),
    "untimed_first": (with_rows({0: (0, 0)}), ["untimed"]),
    "untimed_late": (with_rows({LATE: (0, 0)}), ["untimed"]),
    "damaged": (with_rows({LATE: (None, -5)})[:-30], ["cut", "damaged_event"]),
    "joined": (COVERING + SOUND, ["joined_runs"]),
    "summary_first": (GPU_SUMMARY + SOUND, []),
    "summary_between": (SOUND + GPU_SUMMARY + SOUND, []),
    "rounded_late": (SOUND + SUMMARY.format("s", "API calls", "cudaFree"), ["rounded"]),
}
QUERIES = [
    "kernels",
    "kernels --by=short_name,config,device,stream",
    "kernels --by=category --match=gemm --device=1",
    "kernels --stream=7,8 --exclude=softmax",
    "copies",
    "copies --by=pageable,stream",
]


@pytest.mark.parametrize("case", TRACES)
def test_repeats_give_what_whole_operations_give(tool, case):
    text, notes = TRACES[case]
    path = tool.write("trace.csv", text)
    for query in QUERIES:
        condensed = tool.json(*query.split(), path)
        whole = tool.json(*query.split(), path, EVERY_TIME)
        assert condensed["rows"] == whole["rows"] != []
        assert condensed["notes"] == whole["notes"]
        assert sorted(note_kinds(condensed)) == notes


def test_statistics_cover_every_row(tool):
    rows = sound_rows()
    path = tool.write("trace.csv", trace(rows))
    times = [time for _, time, kind in rows if kind < 3]
    (gemm,) = tool.rows("kernels", path, "--match=gemm")
    assert (gemm["count"], gemm["total_ns"]) == (len(times), sum(times))
    assert (gemm["median_ns"], gemm["max_ns"]) == (statistics.median(times), max(times))
    (copy,) = tool.rows("copies", path, "--match=*memcpy*")
    assert copy["bytes"] == 4096 * sum(kind == 4 for _, _, kind in rows)


def test_a_window_of_time_sees_each_operation(tool):
    rows = sound_rows()
    end = rows[LATE][0] - rows[0][0]
    found = tool.rows("kernels", tool.write("trace.csv", trace(rows)), f"--to={end}ns")
    expected = sum(kind < 4 and start < rows[LATE][0] for start, _, kind in rows)
    assert sum(row["count"] for row in found) == expected


def test_sizes_of_repeats_count_towards_the_limit(tool):
    path = tool.write("trace.csv", SOUND.replace(",4096,", f",{2**62 // 700},"))
    assert "add up to more than 2^62" in tool.run("copies", path, status=1).stderr


@pytest.mark.slow
def test_repeats_take_less_memory_than_operations(tool):
    path = tool.write("trace.csv", trace([1000 * i + 1, 700, 0] for i in range(600_000)))
    limit = ["--max-memory=32MB", "--threads=1"]
    assert tool.rows("kernels", path, *limit)[0]["count"] == 600_000
    assert "memory" in tool.run("kernels", path, *limit, EVERY_TIME, status=1).stderr
