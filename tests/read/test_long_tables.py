"""Long tables give the same records whatever the size of blocks and the number of threads.

In a file of several blocks, a row that is like an earlier one is copied from it with other numbers,
as src/read/common/text/row_reader.h describes. These tests compare that with parsing every row.
"""

import gzip
import random
import re
import sys

import pytest
from support.tool import ROOT

sys.path.append(str(ROOT / "bench"))
import synthetic_rocprof
import synthetic_text

SIZE = 90_000
ONE_BLOCK = 10**7  # every row of a file's last block is parsed
ODD_NUMBERS = [
    *("N/A", "[N/A]", "[GPU is lost]", "-", "", " ", "0", "007", "-3", "+3", "3.", ".5", "1e2"),
    *(
        "1.2345",
        "0.12345678",
        "2.0005",
        "12345678",
        "123456789.125",
        "3000000.5",
        "9" * 19,
        "9" * 25,
    ),
    *("0x1f", "5 mW", "5%", "5  ", "  5", '"5"', '"5', '5"', '"5""', "5\t", "1 234", "é", "5\xa0W"),
]
ODD_LINES = [
    "",
    ",,,",
    "a remark",
    "==1== Warning: records were dropped",
    "\0\0\0",
    "a\rb",
    "9" * 700,
]


def lines_of(write, *arguments):
    return lambda folder: write(folder / "made", *arguments).read_text().splitlines()


def changed(make, pattern, replacement):
    return lambda folder: [re.sub(pattern, replacement, line) for line in make(folder)]


def dmon(_):
    rng = random.Random(0)
    for poll in range(900):
        second = (86400 - 400 + poll) % 86400
        if poll % 20 == 0:
            yield "#Date       Time        gpu    pwr  gtemp  mtemp     sm"
            yield "#YYYYMMDD   HH:MM:SS    Idx      W      C      C      %"
        stamp = f" 202601{5 + (poll >= 400):02}   {second // 3600:02}:{second // 60 % 60:02}"
        for gpu in range(2):
            values = rng.randrange(700), rng.randrange(90), "-", rng.randrange(101)
            yield f"{stamp}:{second % 60:02} {gpu:6} " + " ".join(f"{v:>6}" for v in values)


def counters(_):
    """Power comes late, and the energy counter is too large to be packed."""
    yield "index, uuid, power.draw.instant [W], power.draw [W], total_energy_consumption [mJ]"
    for row in range(2000):
        power = f"{row % 300}.25 W" if row > 700 else "[N/A]"
        yield f"{row % 2}, GPU-{row % 2}{'a' * 30}, [N/A], {power}, {259360261480 + 7 * row}"


def nsys_trace(header, row):
    rng = random.Random(0)
    names = ['"gemm<float, 8>(int, float*)"', "plain", "[CUDA memset]", "d:range [7]", "open(a"]
    lines = [header]
    for i in range(1500):
        lines.append(row.format(1000 * i, rng.randrange(1, 900), i, i % 3, rng.choice(names)))
    return lambda _: lines


SMI = lines_of(synthetic_text.write_log, SIZE)
DCGMI = lines_of(synthetic_text.write_dcgmi_log, SIZE, True)
TRACE = lines_of(synthetic_text.write_gpu_trace, 4 * SIZE)
TABLES = {
    "smi": SMI,
    "smi_wide": lines_of(synthetic_text.write_log, SIZE, True, False),
    "smi_quoted": changed(SMI, r" ?([^,]+)", r'"\1"'),
    "smi_tabs": changed(SMI, ", ", "\t"),
    "smi_unnumbered": changed(SMI, r"^([^,]*), \w+,", r"\1,"),
    "smi_at_midnight": changed(SMI, r"05 00:00:0([0-4])", r"04 23:59:5\1"),
    "smi_broken_names": changed(SMI, r"(5, Synthetic) ", "\\1\n"),
    "smi_counters": counters,
    "dmon": dmon,
    "dcgmi": DCGMI,
    "dcgmi_with_instances": changed(DCGMI, "^GPU 7  ", "GPU-I 1"),
    "nvprof": TRACE,
    "nvprof_in_seconds": changed(TRACE, "^ms,us", "s,ns"),
    "nvprof_with_ids": lines_of(synthetic_text.write_gpu_trace, 4 * SIZE, False),
    "nsys_work": nsys_trace(
        "Start (ns),Duration (ns),CorrId,GrdX,Device,Strm,Name", "{},{},{},{},H100 (0),7,{}"
    ),
    "nsys_calls": nsys_trace(
        "Start (us),Duration (us),CorrID,Tid,Name,Pid", "{}.0005,{}.25,{},{},{},9"
    ),
    "nsys_ranges": nsys_trace("Start,Duration,DurChild,TID,PID,Name", "{},{},{},{},9,{}"),
    "rocprof_work": lines_of(synthetic_rocprof.write_kernel_trace, synthetic_rocprof.Run(600)),
    "rocprof_calls": lines_of(synthetic_rocprof.write_regions, synthetic_rocprof.Run(900)),
}


@pytest.fixture(scope="module", params=TABLES)
def table(request, tmp_path_factory):
    return list(TABLES[request.param](tmp_path_factory.mktemp("table")))


def with_faults(lines, rng):
    """Each odd cell comes several times, as only a row like an earlier one can be copied."""
    lines = list(lines)
    for _ in range(6):
        odd, place = rng.choice(ODD_NUMBERS), rng.random()
        for at in rng.sample(range(8, len(lines)), 40):
            numbers = list(re.finditer(r"(?<![\w:/.])\d[\d.]*(?![\w:/])", lines[at]))[2:]
            if numbers:
                found = numbers[int(place * len(numbers))]
                lines[at] = lines[at][: found.start()] + odd + lines[at][found.end() :]
    for _ in range(8):
        at = rng.randrange(8, len(lines))
        lines.insert(at, rng.choice([*ODD_LINES, lines[at][: len(lines[at]) // 2]]))
    return lines


def dump(tool, content, block_size, threads):
    return tool.run(
        tool.write("table", content), block_size, threads, program="dump_profile"
    ).stdout


def check(tool, text, rng):
    whole = dump(tool, text.encode(), ONE_BLOCK, 1)
    assert dump(tool, text.encode(), rng.randrange(20, 400), 1).splitlines() == whole.splitlines()
    assert dump(tool, gzip.compress(text.encode()), 1000, 3).splitlines() == whole.splitlines()
    assert dump(tool, text.encode(), 5000, 4).splitlines() == whole.splitlines()
    return whole


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.slow
def test_whole_tables(tool, table, line_end):
    whole = check(tool, line_end.join(table) + line_end, random.Random(0))
    assert whole.count("\n") > 300


def test_tables_that_are_joined_and_cut(tool, table):
    a_year_later = [line.replace("2026", "2027") for line in table]
    assert check(tool, "\n".join(table + a_year_later)[:-2], random.Random(0)).count("\n") > 600


@pytest.mark.parametrize("name", ["smi", "smi_unnumbered", "dmon"])
def test_a_log_that_repeats_its_times_is_refused(tool, name):
    lines = list(TABLES[name](tool.folder))
    assert "the same time twice" in check(tool, "\n".join(lines + lines), random.Random(0))


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
def test_tables_with_odd_cells_and_lines(tool, table, seed):
    rng = random.Random(f"{seed} {table[-1]}")
    check(tool, "\n".join(with_faults(table, rng)), rng)


def test_long_series_are_totalled_like_short_ones(tool):
    """Uneven polls, a pause and missing values, against the definition of the mean."""
    rng = random.Random(0)
    steps = [rng.choice([99, 100, 100, 101]) for _ in range(20_000)]
    watts = [rng.randrange(6000, 70000) / 100 for _ in steps]
    for has_pause in (False, True):
        lines, time = ["timestamp, index, power.draw [W]"], 0
        for row, (step, value) in enumerate(zip(steps, watts)):
            stamp = f"00:{time // 60000:02}:{time // 1000 % 60:02}.{time % 1000:03}"
            lines.append(f"2026/01/05 {stamp}, 0, {'[N/A]' if row % 3000 == 7 else value}")
            time += 60_000 if has_pause and row == 9000 else step
        held = [
            (value, 100 if row + 1 == len(steps) or (has_pause and row == 9000) else step)
            for row, (step, value) in enumerate(zip(steps, watts))
            if row % 3000 != 7
        ]
        joules = sum(value * step for value, step in held) / 1000
        (gpu,) = tool.rows("devices", tool.write("log.csv", "\n".join(lines) + "\n"))
        assert gpu["samples"] == len(steps)
        assert gpu["energy_j"] == pytest.approx(joules, rel=1e-9)
        assert gpu["power_mean_w"] == pytest.approx(
            1000 * joules / sum(s for _, s in held), rel=1e-9
        )
        assert gpu["power_max_w"] == max(value for value, _ in held)
