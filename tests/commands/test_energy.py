"""One energy for `devices`, `ranges` and `summary`, from logs that have an energy counter."""

import datetime
import json

import pytest

START = 1_767_600_000
ZERO = -1e6  # the joules at which the counter reads 0; a log normally begins far above that


def write_log(tool, rows):
    """Each row is (seconds, watts, joules); None is a missing value."""
    lines = ["timestamp, index, power.draw [W], total_energy_consumption [mJ]"]
    for seconds, watts, joules in rows:
        time = datetime.datetime.fromtimestamp(START + seconds, datetime.timezone.utc)
        counter = "[N/A]" if joules is None else round(1000 * (joules - ZERO))
        lines.append(f"{time:%Y/%m/%d %H:%M:%S.%f}"[:-3] + f", 0, {watts or '[N/A]'}, {counter}")
    tool.write("smi.csv", "\n".join(lines) + "\n")


def energies(tool, spans):
    events = [
        {"ph": "X", "cat": "user_annotation", "name": "r", "pid": 1, "tid": 1}
        | {"ts": round(1e6 * start), "dur": round(1e6 * (end - start))}
        for start, end in spans
    ]
    tool.write("a.json", json.dumps({"baseTimeNanoseconds": START * 10**9, "traceEvents": events}))
    return [row["energy_j"] for row in tool.rows("ranges", "a.json", "smi.csv", "--each")]


TENTHS = [i / 10 for i in range(10)]


@pytest.mark.parametrize(
    ("rows", "joules"),
    [
        pytest.param([(t, 100, 300 * t) for t in TENTHS], 270, id="shorter than a second"),
        pytest.param([(t, None, 300 * t) for t in TENTHS], 270, id="no power"),
        pytest.param([(t, 100 * (t < 0.2), 100 * t) for t in TENTHS[:5]], 40, id="some power"),
        pytest.param([(t, 100, 300 * t) for t in (0, 1, 2, 3, 100, 101)], 30300, id="a pause"),
        pytest.param([(t, 100, 300 * (t % 3)) for t in range(6)], 1300, id="a reset"),
        pytest.param([(t, 100, None if t % 2 else 300 * t) for t in range(5)], 1200, id="sparse"),
        pytest.param([(t, 100, 300 * t if t < 3 else None) for t in range(5)], 900, id="lost"),
        pytest.param([(t, 100, 0) for t in range(5)], 500, id="stuck"),
    ],
)
def test_devices_ranges_and_summary_agree(tool, rows, joules):
    write_log(tool, rows)
    (device,) = tool.rows("devices", "smi.csv")
    assert device["energy_j"] == joules
    assert tool.json("summary", "smi.csv")["job"][0]["energy_j"] == joules
    assert energies(tool, [(0, rows[-1][0] + 5)]) == [pytest.approx(joules)]
    (part,) = tool.rows("devices", "smi.csv", "--from", "250ms", "--to", "850ms")
    assert energies(tool, [(0.25, 0.85)]) == [pytest.approx(part["energy_j"])]


@pytest.mark.parametrize("step", [0.097, 0.104, 0.02])
def test_the_steps_of_the_counter_do_not_show_in_short_ranges(tool, step):
    times = [i / 10 for i in range(201)]
    write_log(tool, [(t, 380, 400 * step * ((t + 0.03) // step)) for t in times])
    halves = energies(tool, [(i / 2, i / 2 + 0.5) for i in range(40)])
    assert halves == [pytest.approx(200, rel=0.006)] * 40


def test_a_burst_that_the_samples_miss_stays_where_the_counter_has_it(tool):
    times = [i / 10 for i in range(101)]
    write_log(tool, [(t, 100, 100 * t + 300 * min(max(t - 4, 0), 2)) for t in times])
    assert energies(tool, [(0, 3), (4, 6), (7, 10)]) == pytest.approx([300, 800, 300], rel=0.03)


@pytest.mark.parametrize(
    ("counter", "spans"),
    [
        pytest.param(lambda t: min(t, 5), [(0, 5), (5, 10)], id="it sticks for good"),
        pytest.param(lambda t: 3 if 3 < t < 7 else t, [(3.5, 6.5), (6.5, 7.5)], id="for a while"),
        pytest.param(lambda t: t - min(max(t - 3, 0), 4), [(3.5, 6.5)], id="and never catches up"),
        pytest.param(int, [(5.2, 5.7), (5.8, 6.1)], id="it moves once a second"),
    ],
)
def test_where_the_counter_stands_still_the_power_counts(tool, counter, spans):
    write_log(tool, [(i / 10, 100, 100 * counter(i / 10)) for i in range(101)])
    assert energies(tool, spans) == pytest.approx([100 * (end - start) for start, end in spans])


def test_one_move_of_the_counter_does_not_overrule_the_samples(tool):
    write_log(tool, [(i / 100, 300, 30 * (i > 0)) for i in range(4)])
    assert energies(tool, [(0, 0.03)]) == pytest.approx([9])


@pytest.mark.parametrize("phase", [0, 3, 9])
def test_samples_that_come_faster_than_the_counter_moves(tool, phase):
    write_log(tool, [(i / 100, 100, 10 * ((i + phase) // 10)) for i in range(61)])
    assert energies(tool, [(0, 0.6)]) == pytest.approx([60])


WRAP = ZERO + 2**32 / 1000  # where 32 bits of millijoules end


@pytest.mark.parametrize(
    ("counter", "notes"),
    [
        pytest.param(lambda t: ZERO if t == 5 else 100 * t, 1, id="0 for one row"),
        pytest.param(lambda t: ZERO if 3 < t < 8 else 100 * t, 1, id="0 for a while"),
        pytest.param(lambda t: ZERO if t == 0 else 100 * t, 1, id="0 at first"),
        pytest.param(lambda t: 100 * t + 3000 * (t == 5), 1, id="a spike"),
        pytest.param(lambda t: 100 * t + 1e7 * (t >= 5), 1, id="a jump"),
        pytest.param(lambda t: 100 * t + 1e7 * (3 < t < 8), 2, id="a jump and back"),
        pytest.param(lambda t: 100 * t if t < 5 else 100 * (t - 4.5) + ZERO, 1, id="a reset"),
        pytest.param(
            lambda t: WRAP - 450 + 100 * t if t < 5 else 100 * t - 450 + ZERO, 1, id="wrap"
        ),
        pytest.param(
            lambda t: WRAP - 5000 + 100 * t if t < 5 else 100 * (t - 4.5) + ZERO,
            1,
            id="a reset shortly before a wrap",
        ),
    ],
)
def test_faults_of_the_counter_add_no_energy(tool, counter, notes):
    write_log(tool, [(t, 100, counter(t)) for t in range(13)])
    result = tool.json("devices", "smi.csv")
    assert result["rows"][0]["energy_j"] == pytest.approx(1200)
    assert [note["count"] for note in result["notes"]] == [notes]
    assert energies(tool, [(0, 4), (4, 6), (6, 12)]) == pytest.approx([400, 200, 600])


def test_a_counter_that_falls_during_a_pause_was_reset(tool):
    before = [(t, 100, WRAP - 100_000 + 100 * t) for t in range(5)]
    write_log(tool, before + [(3600 + t, 100, 100 * t + ZERO) for t in range(5)])
    assert tool.rows("devices", "smi.csv")[0]["energy_j"] == pytest.approx(900)
