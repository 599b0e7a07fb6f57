"""Logs that change their period, cross a change of the clocks, or do not fit their trace."""

import datetime
import json
import random

import pytest
from support.tool import note_kinds

HEADER = "timestamp, index, utilization.gpu [%], power.draw [W]"
UTC = datetime.timezone.utc
NEW_YEAR = datetime.datetime(2026, 1, 1)
HOUR = 3600


def stamp(seconds, start=NEW_YEAR):
    return f"{start + datetime.timedelta(seconds=seconds):%Y/%m/%d %H:%M:%S.%f}"[:-3]


def write_log(tool, times, start=NEW_YEAR, readings=lambda _: "50, 100", header=HEADER):
    """A time of None stands for the header of a restarted logger."""
    rows = [header if t is None else f"{stamp(t, start)}, 0, {readings(t)}" for t in times]
    tool.write("smi.csv", "\n".join([header, *rows, ""]))


def polls(start, period, count):
    return [start + period * i for i in range(count)]


def energy_and_notes(tool, *options, **keywords):
    result = json.loads(
        tool.run("devices", "smi.csv", "--format=json", *options, **keywords).stdout
    )
    return pytest.approx(sum(row["energy_j"] for row in result["rows"])), note_kinds(result)


def test_a_logger_that_was_restarted_with_another_period(tool):
    times = [*polls(0, 0.1, 9000), None, *polls(900, 5, 7200)]
    write_log(tool, times, readings=lambda t: "10, 100" if t < 900 else "90, 300")
    (row,) = tool.rows("devices", "smi.csv")
    assert (row["duration_ns"], row["energy_j"]) == (36_900 * 10**9, pytest.approx(10_890_000))
    (note,) = tool.json("devices", "smi.csv")["notes"]
    assert note["message"].endswith("from 100 ms to 5.00 s, 900 s after the first sample")


@pytest.mark.parametrize(
    ("times", "seconds", "notes"),
    [
        pytest.param(polls(0, 5, 20) + polls(100, 0.1, 200), 120, ["log_period"], id="faster"),
        pytest.param(
            polls(0, 5, 200) + polls(1000, 0.1, 20), 1002, ["log_period"], id="briefly faster"
        ),
        pytest.param(
            polls(0, 0.1, 100) + polls(10, 60, 4), 250, ["log_period"], id="briefly slower"
        ),
        pytest.param(
            polls(0, 1, 50) + polls(50, 2, 10), 70, ["log_period"], id="only twice as slow"
        ),
        pytest.param(
            polls(0, 0.1, 300) + polls(30, 10, 6) + polls(90, 0.02, 500) + polls(100, 60, 5),
            400,
            ["log_period"],
            id="several times",
        ),
        pytest.param(
            polls(0, 1, 50) + polls(5000, 30, 10),
            350,
            ["log_gap", "log_period"],
            id="after a pause",
        ),
        pytest.param(
            polls(0, 0.1, 20) + polls(30, 0.1, 20) + polls(32, 5, 100),
            504,
            ["log_gap", "log_period"],
            id="a pause in the fast part",
        ),
        pytest.param(
            [*polls(0, 1, 10), 1000, 9000, *polls(10000, 1, 10)], 22, ["log_gap"], id="single polls"
        ),
        pytest.param(
            [*polls(0, 1, 60), 3600, 7000, 10500, 13000], 64, ["log_gap"], id="polls by hand"
        ),
        pytest.param(
            polls(0, 1, 100) + polls(100, 86400, 4) + polls(345_700, 1, 100),
            204,
            ["log_gap"],
            id="daily",
        ),
        pytest.param(
            polls(0, 1, 60) + polls(60, 600, 9), 5460, ["log_period"], id="far slower for long"
        ),
        pytest.param(
            polls(0, 1, 10) + polls(13, 0.01, 4) + polls(16, 1, 10), 26, [], id="catching up"
        ),
    ],
)
def test_periods_and_pauses(tool, times, seconds, notes):
    write_log(tool, times)
    assert energy_and_notes(tool) == (100 * seconds, notes)
    tool.run("export", "smi.csv", "-o", "export.json")
    assert tool.rows("devices", "export.json")[0]["energy_j"] == pytest.approx(100 * seconds)


SPRING = datetime.datetime(2026, 3, 29)
AUTUMN = datetime.datetime(2026, 10, 25)
FORWARD = polls(0, 10, 720) + polls(3 * HOUR, 10, 720)
BACK = polls(0, 10, 1080) + polls(2 * HOUR, 10, 360)
UNCHANGED = polls(0, 10, 1440)


@pytest.mark.parametrize(
    ("start", "times", "zone", "options", "notes"),
    [
        (SPRING, FORWARD, "Europe/Paris", [], []),
        (AUTUMN, BACK, "Europe/Paris", [], []),
        (SPRING, FORWARD, "UTC", ["--log-timezone=Europe/Paris"], []),
        (AUTUMN, BACK, "UTC", ["--log-timezone=Europe/Paris"], []),
        (SPRING, FORWARD, "UTC", [], ["log_clock"]),
        (AUTUMN, BACK, "UTC", [], ["log_clock"]),
        (SPRING, UNCHANGED, "Europe/Paris", [], ["log_clock"]),
        (AUTUMN, UNCHANGED, "Europe/Paris", [], ["log_clock"]),
        (AUTUMN, polls(2.5 * HOUR, 10, 1440), "Europe/Paris", [], []),
        (SPRING, FORWARD, "UTC", ["--log-timezone=UTC"], ["log_gap"]),
        (AUTUMN, BACK, "UTC", ["--log-timezone=+02:00"], ["log_clock"]),
        (NEW_YEAR, FORWARD, "UTC", [], ["log_gap"]),
        (SPRING, polls(0, 600, 12) + polls(3 * HOUR, 600, 12), "UTC", [], ["log_clock"]),
    ],
)
def test_daylight_saving(tool, start, times, zone, options, notes):
    write_log(tool, times, start)
    assert energy_and_notes(tool, *options, env={"TZ": zone}) == (100 * 4 * HOUR, notes)


def write_trace(tool, spans, start=NEW_YEAR, name="NVIDIA A100-SXM4-80GB"):
    """A range and a kernel over each span, which is in seconds from `start` in UTC."""
    events = []
    for i, (first, end) in enumerate(spans, 1):
        host = {"ph": "X", "pid": 1, "tid": 1, "ts": round(1e6 * first)}
        length = round(1e6 * (end - first))
        events += [
            host | {"cat": "user_annotation", "name": "step", "dur": length},
            host | {"cat": "cuda_runtime", "name": "launch", "dur": 1, "args": {"correlation": i}},
            host
            | {"cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "dur": length}
            | {"args": {"correlation": i, "device": 0, "stream": 7}},
        ]
    trace = {
        "deviceProperties": [{"id": 0, "name": name}],
        "baseTimeNanoseconds": int(start.replace(tzinfo=UTC).timestamp()) * 10**9,
        "traceEvents": events,
    }
    tool.write("a.json", json.dumps(trace))


def laid_over(tool, *options):
    result = tool.json("ranges", "a.json", "smi.csv", *options)
    return pytest.approx(result["rows"][0]["energy_j"]), note_kinds(result)


def refusal(tool, *options):
    return tool.run("ranges", "a.json", "smi.csv", *options, status=1).stderr


def test_a_log_whose_clocks_change_at_another_time_is_not_laid_over_a_trace(tool):
    write_log(tool, FORWARD, SPRING)
    write_trace(tool, [(1.5 * HOUR, 1.5 * HOUR + 60)], SPRING)
    assert "--log-timezone" in refusal(tool)
    assert laid_over(tool, "--log-timezone=Europe/Paris") == (6000, [])


def test_midnight_without_dates_and_a_row_that_is_late_for_it(tool):
    times = ["23:59:58", "23:59:58", "23:59:59", "00:00:00", "23:59:59", "00:00:00"]
    rows = [f"{time} {gpu} 100" for time, gpu in zip(times, [0, 1, 0, 0, 1, 1])]
    tool.write("smi.csv", "\n".join(["#Time gpu pwr", *rows, ""]))
    assert energy_and_notes(tool) == (600, [])


@pytest.mark.parametrize("back", [1.5, 30, 200])
def test_a_clock_that_was_set_back(tool, back):
    write_log(tool, polls(0, 1, 600) + polls(600 - back, 1, 600))
    assert energy_and_notes(tool) == (120_000, ["log_clock"])


def test_a_clock_that_was_set_back_where_the_order_tells_the_gpus_apart(tool):
    times = polls(0, 1, 30) + polls(25, 1, 30)
    rows = [f"{stamp(t + 0.004 * gpu)}, {100 + 100 * gpu}" for t in times for gpu in range(2)]
    tool.write("smi.csv", "\n".join(["timestamp, power.draw [W]", *rows, ""]))
    assert [row["energy_j"] for row in tool.rows("devices", "smi.csv")] == [6000, 12000]


def test_traces_on_either_side_of_a_step_of_the_clock(tool):
    times = polls(0, 1, 600) + polls(570, 1, 600)
    write_log(tool, times, readings=lambda t: "90, 300" if t % 100 < 10 else "0, 50")
    for first in (200, 800):
        write_trace(tool, [(first, first + 10)])
        assert laid_over(tool) == (3000, ["log_clock"])
    write_trace(tool, [(580, 581)])
    assert "set back by 30" in refusal(tool)


def test_rows_that_are_only_out_of_order_are_sorted(tool):
    swapped = polls(0, 1, 100)
    swapped[50:52] = 51, 50
    late = [t for t in range(100) if t != 50]
    late.insert(54, 50)
    overlapping = [*polls(0, 1, 60), None, *polls(57, 1, 43)]
    shuffled = random.Random(0).sample(range(100), 100)
    for times in (swapped, late, overlapping, shuffled, polls(99, -1, 100)):
        write_log(tool, times)
        assert energy_and_notes(tool) == (10_000, [])


def busy_at_noon(seconds):
    return "100, 400" if 12 * HOUR <= seconds < 12 * HOUR + 60 else "0, 60"


@pytest.mark.parametrize("has_util", [True, False])
@pytest.mark.parametrize(("zone", "hours"), [("-06:00", -6), ("+05:30", 5.5), ("+05:45", 5.75)])
def test_a_log_in_another_zone_is_refused_and_the_zone_is_named(tool, zone, hours, has_util):
    header = HEADER if has_util else HEADER.replace("utilization.gpu", "fan.speed")
    write_log(tool, polls(0, 5, 17280), readings=busy_at_noon, header=header)
    first = (12 - hours) * HOUR
    write_trace(tool, [(first + t, first + t + 10) for t in range(0, 60, 10)])
    assert f"--log-timezone={zone}" in refusal(tool)
    assert f"--log-timezone={zone}" in refusal(tool, "--log-timezone=+01:00")
    assert laid_over(tool, f"--log-timezone={zone}") == (24_000, [])


@pytest.mark.parametrize(
    ("period", "spans"),
    [
        pytest.param(1, [(10, 70)], id="one long kernel"),
        pytest.param(5, [(t, t + 0.8) for t in range(10, 70)], id="steps with gaps"),
        pytest.param(0.1, [(10 + t / 100, 10.008 + t / 100) for t in range(80)], id="short"),
        pytest.param(60, [(50, 80)], id="a single sample"),
        pytest.param(1, [(t / 10, t / 10 + 0.26) for t in range(100, 700, 4)], id="65% busy"),
        pytest.param(1, [(t / 10, t / 10 + 0.02) for t in range(100, 700)], id="20% busy"),
        pytest.param(1, [(10, 11.9)], id="two samples"),
        pytest.param(0.1, [(10, 10.5)], id="half a second"),
        pytest.param(0.1, [(177.6, 180.1)], id="up to the log's end"),
    ],
)
def test_a_log_of_an_idle_gpu_is_not_laid_over_solid_work(tool, period, spans):
    write_log(tool, polls(0, period, round(180 / period)), readings=lambda _: "1, 60")
    write_trace(tool, spans)
    assert "another host, GPU" in refusal(tool)
    assert "idle" in tool.run("report", "a.json", "smi.csv", "-o", "page.html").stderr


def test_the_power_of_an_idle_gpu_wavers(tool):
    def readings(t):
        return 400 if 12 * HOUR <= t < 12 * HOUR + 60 else 56 + t % 9

    header = "timestamp, index, power.draw [W]"
    write_log(tool, polls(0, 5, 17280), readings=readings, header=header)
    write_trace(tool, [(18 * HOUR, 18 * HOUR + 60)])
    assert "--log-timezone=-06:00" in refusal(tool)


def test_the_power_limit_tells_whether_a_gpu_at_0_percent_is_idle(tool):
    header = HEADER + ", power.limit [W]"
    write_trace(tool, [(10, 70)])
    write_log(tool, polls(0, 1, 100), readings=lambda _: "0, 65, 70", header=header)
    assert laid_over(tool) == (3900, [])
    write_log(tool, polls(0, 1, 100), readings=lambda _: "0, 260, 1400", header=header)
    assert "idle" in refusal(tool)


def test_without_a_limit_the_peak_tells_whether_a_gpu_at_0_percent_is_idle(tool):
    write_trace(tool, [(10, 70)])
    write_log(tool, polls(0, 1, 100), readings=lambda _: "0, 260")
    assert laid_over(tool) == (15_600, [])
    write_log(tool, polls(0, 1, 100), readings=lambda t: "0, 260" if t < 90 else "99, 950")
    assert "idle" in refusal(tool)


def test_a_gap_names_its_gpu_unless_all_have_it(tool):
    times = polls(0, 1, 20) + polls(50, 1, 20) + polls(90, 1, 10)
    for of_first, whose in ((times, ""), (range(100), " of GPU 1")):
        rows = [f"{stamp(t)}, {gpu}, 50, 100" for gpu in (0, 1) for t in (of_first, times)[gpu]]
        tool.write("smi.csv", "\n".join([HEADER, *rows, ""]))
        (note,) = tool.json("devices", "smi.csv")["notes"]
        detail = f"(first: 30.0 s{whose}, from 20.0 s after the first sample; 50.0 s in all)"
        assert note["message"].endswith(detail)


def test_a_few_slow_samples_name_the_zone(tool):
    write_log(tool, polls(0, 20, 4320), readings=busy_at_noon)
    write_trace(tool, [(18 * HOUR, 18 * HOUR + 60)])
    assert "--log-timezone=-06:00" in refusal(tool)


def test_a_zone_that_is_off_by_less_than_the_trace_is_long(tool):
    write_log(tool, polls(0, 5, 2000), readings=lambda t: "100, 400" if t >= HOUR else "0, 60")
    write_trace(tool, [(t, t + 5) for t in range(HOUR // 2, 3 * HOUR // 2, 5)])
    assert "idle" in refusal(tool)


@pytest.mark.parametrize(
    ("spans", "readings"),
    [
        pytest.param([(10.1, 10.9)], lambda _: "0, 60", id="work between two samples"),
        pytest.param([(t, t + 0.01) for t in range(10, 70)], lambda _: "0, 60", id="light work"),
        pytest.param([(10, 12)], lambda t: f"{100 * (t in (12, 13))}, 60", id="lagging"),
        pytest.param([(10, 70)], lambda t: f"0, {300 if 10 <= t < 70 else 60}", id="always 0%"),
        pytest.param([(10, 70)], lambda _: "0, 400", id="always 0% at full power"),
        pytest.param([(t + 0.1, t + 0.5) for t in (10, 20, 30)], lambda _: "0, 60", id="bursts"),
        pytest.param([(98, 99.5)], lambda _: "0, 60", id="too late to show"),
    ],
)
def test_what_a_log_cannot_have_seen_is_no_contradiction(tool, spans, readings):
    write_log(tool, polls(0, 1, 100), readings=readings)
    write_trace(tool, spans)
    joules = sum((end - first) * float(readings(first).split(",")[1]) for first, end in spans)
    assert laid_over(tool) == (joules, [])


def test_a_log_that_covers_a_part_of_the_trace(tool):
    write_log(tool, polls(0, 1, 40))
    write_trace(tool, [(10, 70)])
    assert laid_over(tool) == (3000, ["log_gap"])


@pytest.mark.parametrize(
    ("field", "name", "seconds", "is_smeared"),
    [
        ("power.draw", "NVIDIA H100 80GB HBM3", 2, True),
        ("power.draw", "NVIDIA RTX A1000", 2, True),
        ("power.draw", "NVIDIA H100 80GB HBM3", 20, False),
        ("power.draw", "NVIDIA A100-SXM4-80GB", 2, False),
        ("power.draw", "Tesla V100-SXM2-16GB", 2, False),
        ("power.draw.average", "Test GPU", 2, True),
        ("power.draw.instant", "NVIDIA H100 80GB HBM3", 2, False),
    ],
)
def test_averaged_power_is_noted_for_short_ranges(tool, field, name, seconds, is_smeared):
    write_log(tool, polls(0, 0.1, 400), header=HEADER.replace("power.draw", field))
    write_trace(tool, [(10, 10 + seconds)], name=name)
    assert laid_over(tool) == (100 * seconds, ["averaged_power"] * is_smeared)
    assert tool.rows("ranges", "a.json", "smi.csv")[0]["approximate"] == is_smeared


def test_a_base_without_a_log_takes_the_options_for_one(tool):
    write_log(tool, polls(0, 1, 40))
    write_trace(tool, [(10, 20)])
    options = ["--base", "a.json", "--log-timezone=UTC", "--log-device=0=0", "-o", "page.html"]
    tool.run("report", "a.json", "smi.csv", *options)
    assert (tool.folder / "page.html").exists()
