"""diff's statistics, its gate under simulated noise, and real pairs of profiles."""

import json
import random
import sqlite3
import statistics
import tempfile
from types import SimpleNamespace

import pytest
from support.operators import call, kernel_only, write_operators
from support.report import tables_of
from support.timeline import write_timeline

TRIALS = 200


def write_steps(tool, name, durations, rank=None, start=1, has_steps=True):
    """Back to back, in microseconds, each with a kernel for its first half."""
    events, now = [], start
    for number, duration in enumerate(durations):
        times = {"ph": "X", "pid": 1, "tid": 1, "ts": now}
        step = {"cat": "user_annotation", "name": f"ProfilerStep#{number}", "dur": duration}
        events += [times | step] * has_steps
        events.append({**times, "cat": "kernel", "name": "k", "dur": duration / 2})
        now += duration
    header = {} if rank is None else {"distributedInfo": {"rank": rank}}
    tool.write(name, json.dumps({**header, "traceEvents": events}))


def sentences(result):
    return {row["kind"]: row["message"] for row in result["headline"]}


def gate(tool, limit, *sides):
    done = tool.run("diff", *sides, "--fail-above", limit, "--format", "json", status=(0, 3))
    result = json.loads(done.stdout)
    assert result["gate"][0]["passed"] == (done.returncode == 0)
    return result


# With equal counts and spreads Welch has 2(n - 1) degrees of freedom, and without spread in the
# base n - 1. The quantiles are those of any table of Student's t.
@pytest.mark.parametrize(
    ("base", "new", "t_95", "t_975"),
    [
        ([1000, 1000], [1100, 1300], 6.313752, 12.706205),
        ([900, 1100], [1100, 1300], 2.919986, 4.302653),
        ([990, 1010] * 3, [1190, 1210] * 3, 1.812461, 2.228139),
        ([990, 1010] * 250 + [1000], [1190, 1210] * 250 + [1200], 1.646379, 1.962339),
    ],
)
def test_bounds_are_welchs(tool, base, new, t_95, t_975):
    write_steps(tool, "a.json", base)
    write_steps(tool, "b.json", new)
    error = sum(statistics.variance(side) / len(side) for side in (base, new)) ** 0.5
    result = gate(tool, "5%", "a.json", "b.json")
    assert result["gate"][0]["lower_bound_pct"] == pytest.approx((200 - t_95 * error) / 10, 1e-5)
    assert result["measures"][0]["ci_high"] == pytest.approx(1000 * (200 + t_975 * error), 1e-6)
    assert result["gate"][0]["passed"] == (200 - t_95 * error <= 50)


def test_ranks_are_not_more_samples(tool):
    for rank in range(4):
        write_steps(tool, f"a/{rank}.json", [900, 1100], rank)
        write_steps(tool, f"b/{rank}.json", [1100, 1300], rank)
    assert gate(tool, "5%", "a", "b")["gate"] == gate(tool, "5%", "a/0.json", "b/0.json")["gate"]


def trials(tool, count=TRIALS):
    if tool.is_sanitised:
        pytest.skip("a simulation only repeats what other tests run under the sanitisers")
    return range(count)


def failure_rate(tool, limit, growth, runs, between_runs, between_steps):
    noise = random.Random(f"{limit} {growth} {runs}")
    failures = 0
    for _ in trials(tool):
        for side, mean, count in [("a", 10000, runs[0]), ("b", 10000 * (1 + growth), runs[1])]:
            for run in range(count):
                level = mean * noise.gauss(1, between_runs)
                steps = [round(level * noise.lognormvariate(0, between_steps)) for _ in range(20)]
                write_steps(tool, f"{side}/{run}.json", steps)
        failures += not gate(tool, limit, "a", "b")["gate"][0]["passed"]
    return failures / TRIALS


@pytest.mark.parametrize(
    ("runs", "between_runs", "between_steps"),
    [
        ((1, 1), 0, 0.2),
        ((1, 1), 0.02, 0.03),
        ((1, 2), 0.04, 0.05),
        ((2, 1), 0.04, 0.05),
        ((2, 2), 0.1, 0.05),
        ((3, 3), 0.1, 0.05),
        ((4, 1), 0.1, 0.05),
    ],
)
def test_equal_noisy_runs_seldom_fail(tool, runs, between_runs, between_steps):
    assert failure_rate(tool, "5%", 0, runs, between_runs, between_steps) < 0.05


def test_growth_at_the_limit_fails_about_one_time_in_twenty(tool):
    assert 0.02 <= failure_rate(tool, "5%", 0.05, (1, 1), 0, 0.05) <= 0.09


@pytest.mark.parametrize(
    ("runs", "between_runs", "between_steps"), [((1, 1), 0, 0.03), ((5, 5), 0.015, 0.03)]
)
def test_a_slowdown_of_a_tenth_is_caught(tool, runs, between_runs, between_steps):
    assert failure_rate(tool, "5%", 0.1, runs, between_runs, between_steps) > 0.95


def judge(tool, base, new, limit="5%", has_steps=True):
    """Each side is a list of runs, and each run a list of steps in milliseconds."""
    with tempfile.TemporaryDirectory(dir=tool.folder) as folder:
        for side, runs in [("a", base), ("b", new)]:
            for number, steps in enumerate(runs):
                path, durations = f"{folder}/{side}/{number}.json", [round(1000 * t) for t in steps]
                # Equal runs that also started together would count as copies of one file.
                write_steps(tool, path, durations, start=10**9 * (number + 1), has_steps=has_steps)
        result = gate(tool, limit, f"{folder}/a", f"{folder}/b")
    (verdict,) = result["gate"]
    row = next(row for row in result["measures"] if row["metric"] == verdict["metric"])
    assert row["delta_pct"] == verdict["delta_pct"]
    assert row["ci_low"] is None or row["ci_low"] <= row["delta"] <= row["ci_high"]
    return SimpleNamespace(fails=not verdict["passed"], row=row, result=result)


def flat(*levels):
    return [[level] * 4 for level in levels]


def stalling(step, stall, count, first=9, period=10):
    return [[step + (stall if i % period == first else 0) for i in range(count)]]


def pausing(step, *places, count=20):
    return [[step * (4 if i in places else 1) for i in range(count)]]


REGRESSIONS = {
    "two new runs": (flat(10), flat(19, 21)),
    "one of them far slower": (flat(10), flat(19, 40)),
    "a small one": (flat(10), flat(11, 12)),
    "barely above the limit": (flat(10), flat(10.6, 10.65)),
    "a noisy base": (flat(6, 14), flat(20)),
    "both noisy": (flat(8, 12), flat(14, 30)),
    "a very slow run among many": (flat(9, 9.9, 10, 10.1, 11), flat(11, 11.9, 12, 12.1, 13, 90)),
    "two steps": ([[10, 10]], [[19, 40]]),
    "two noisy steps a side": ([[8, 12]], [[19, 21]]),
    "a pause on the new side": ([[10] * 6], [[11, 11, 500, 11, 11, 11]]),
    "a pause in the base": ([[10, 10, 500, 10, 10, 10]], [[11] * 6]),
    "a pause in one base run": ([[10] * 6, [10] * 5 + [500]], [[11] * 6] * 2),
    "the same checkpoints": (stalling(10, 900, 39), stalling(11, 900, 20)),
    "a new stall": ([[10] * 20], stalling(10, 50, 20)),
    "a small new stall": ([[10] * 25], stalling(10, 8, 25, first=3)),
    "a new stall, and a pause in the base": ([[10] * 19 + [500]], stalling(10, 50, 20)),
    "a longer stall": (stalling(10, 50, 20), stalling(10, 100, 20)),
    "alternating steps": ([[10, 20] * 10], [[11, 22] * 10]),
    "four alternating steps": ([[10, 20] * 2], [[22, 11] * 2]),
    "only the longer of alternating steps": ([[10, 12] * 3], [[10, 14] * 3]),
    "a long step that comes first": ([[20, 10, 10, 10] * 2], [[30, 10, 10, 10] * 2]),
    "alternating steps and a pause": ([[10, 20] * 5 + [400, 20]], [[10, 24] * 6]),
    "a warm-up, and a pause in the base": (pausing(10, 0, 13), pausing(11.2, 0)),
    "a warm-up, and pauses at other places": (pausing(10, 0, 10), pausing(11.2, 0, 19)),
    "a warm-up, and early pauses": (pausing(10, 0, 8), pausing(11.2, 0, 4)),
}


@pytest.mark.parametrize("name", REGRESSIONS)
def test_a_regression_fails_and_its_reverse_passes(tool, name):
    base, new = REGRESSIONS[name]
    forwards, backwards = judge(tool, base, new), judge(tool, new, base)
    assert (forwards.fails, forwards.row["verdict"]) == (True, "slower")
    assert forwards.row["ci_low"] > 0 and forwards.result["rows"][0]["verdict"] == "slower"
    assert (backwards.fails, backwards.row["verdict"]) == (False, "faster")


@pytest.mark.parametrize(
    ("base", "new"),
    [
        ([[10] * 20], [[10] * 19 + [500]]),
        (stalling(10, 900, 29), stalling(10, 900, 20)),
        (stalling(10, 900, 15), stalling(10, 900, 20)),
        (stalling(10, 900, 8), stalling(10, 900, 20)),
        (stalling(10, 50, 40), [[11] * 40]),  # the checkpoint became asynchronous
        ([[10, 20] * 10], [[11, 20] * 10]),  # the mean of an accumulation grew by only 3%
        ([[10, 20, 10, 20, 10]] * 3, [[20, 10, 20, 10, 20]] * 3),
        ([[10] * 20], [[10] * 5 + [100] + [10] * 9 + [400] + [10] * 4]),
        (pausing(10, 0, 19), pausing(10, 0, 10)),
        (pausing(10, 0, 19) * 3, pausing(10, 0, 10) * 3),
        (pausing(10, 5, 35, count=40), pausing(10, 12, 28, count=40)),
        (pausing(10, 0), pausing(10, 0, 10)),
    ],
)
def test_stalls_that_are_no_regression_pass(tool, base, new):
    assert not judge(tool, base, new).fails


def test_periodic_steps_count_at_their_rate_wherever_a_capture_starts(tool):
    judged = judge(tool, [[10, 10, 40] * 2 + [10, 10]], [[46, 10, 10] * 2 + [46]])
    assert (judged.row["base"], judged.row["new"]) == pytest.approx((20e6, 22e6))
    assert judged.fails
    assert "The base has a longer step in every 3 steps" in sentences(judged.result)["outliers"]


@pytest.mark.parametrize(("growth", "least", "most"), [(0, 0, 0.049), (0.12, 0.95, 1)])
@pytest.mark.parametrize(("period", "count"), [(2, 7), (4, 10)])
def test_gradient_accumulation_is_not_noise(tool, period, count, growth, least, most):
    noise = random.Random(4)

    def run(level):
        (steps,) = stalling(level, level, count, noise.randrange(period), period)
        return [[step * noise.lognormvariate(0, 0.02) for step in steps]]

    fails = [judge(tool, run(10), run(10 * (1 + growth))).fails for _ in trials(tool, 100)]
    assert least <= statistics.mean(fails) <= most


def test_steps_that_are_left_out_are_named_and_the_parts_still_add_up(tool):
    result = judge(tool, [[10, 10, 70, 10]], [[11] * 4]).result
    means = {row["metric"]: row["base"] for row in result["measures"]}
    assert means["busy_ns"] + means["idle_ns"] == means["step_ns"] == 1e7
    assert "3 steps against 4 steps" in sentences(result)["basis"]
    assert "1 outlying step, which is left out" in sentences(result)["outliers"]
    assert "its mean step takes 25.0 ms" in sentences(result)["outliers"]
    assert [(note["kind"], note["count"]) for note in result["notes"]] == [("outlying_step", 1)]
    assert judge(tool, [[10, 10, 70, 10]], [[10] * 4]).row["base"] == 2.5e7


@pytest.mark.parametrize("measure", ["step", "busy", "total"])
@pytest.mark.parametrize("launched_in", [[19], [3, 10, 19], [1, 2, 9, 12, 15, 19]])
@pytest.mark.parametrize("thread", [100, 555])
def test_background_work_hides_no_slowdown(tool, measure, launched_in, thread):
    for name, step in [("a.json", 1000), ("b.json", 1100)]:
        lines = []
        for i in range(20):
            at = i * step
            lines.append(f"range ProfilerStep#{i} {at}..{at + step}")
            lines.append(f"call cudaLaunchKernel {at + 1}..{at + 2} id={i + 1}")
            lines.append(f"kernel k {at + 3}..{at + step - 3} id={i + 1}")
            if i in launched_in:
                length = 50000 if i == 19 else 2500
                lines.append(f"call cudaLaunchKernel {at + 5}..{at + 6} id={i + 50} tid={thread}")
                lines.append(f"kernel save {at + 9}..{at + length} id={i + 50} stream={20 + i}")
        write_timeline(tool.folder / name, "\n".join(lines))
    assert not gate(tool, "5%", "a.json", "b.json", "--gate", measure)["gate"][0]["passed"]


def noisy_run(noise, level, between_runs, between_steps):
    level *= noise.lognormvariate(0, between_runs)
    return [level * noise.lognormvariate(0, between_steps) for _ in range(10)]


def test_another_run_of_the_same_regression_never_brings_a_pass(tool):
    noise = random.Random(1)

    def run(level):
        return noisy_run(noise, level, 0.02, 0.03)

    for _ in trials(tool, 40):
        growth = noise.choice([1.35, 1.5, 2])
        base, new = [run(10)], [run(10 * growth)]
        for _ in range(5):
            assert judge(tool, base, new).fails, (base, new)
            if noise.random() < 0.5:
                base.append(run(10 / noise.choice([1, 1, 2])))
            else:
                new.append(run(10 * growth * noise.choice([1, 1, 3])))


def test_another_step_of_the_same_regression_never_brings_a_pass(tool):
    noise = random.Random(2)
    for _ in trials(tool, 30):
        sides = [[10], [13]]
        for _ in range(8):
            steps = noise.choice(sides)
            slower = noise.choice([1, 1, 1, 5]) if steps is sides[1] else 1
            steps.append(steps[0] * slower * noise.gauss(1, 0.02))
            assert judge(tool, sides[:1], sides[1:]).fails, sides


def runs_at(levels, jitter):
    return [[level * (1 + jitter * side) for side in (-1, 1) * 10] for level in levels]


@pytest.mark.parametrize(
    ("base", "new", "jitter"),
    [
        ([10], [10.8, 10.8, 10.8, 10.8, 10.81, 20, 12], 0.005),
        ([10, 10.01], [10.8, 10.8, 20, 11], 0.005),
        ([10], [11.1, 15, 90, 11.2], 0.004),
        ([10], [11.7, 15, 90, 12.5], 0.03),
    ],
)
def test_each_further_run_keeps_the_failure(tool, base, new, jitter):
    for count in range(1, len(new) + 1):
        assert judge(tool, runs_at(base, jitter), runs_at(new[:count], jitter)).fails, count


def test_each_further_step_keeps_the_failure(tool):
    steps = [11.5, 11.55, 11.45, 30, 30, 60]
    for count in range(1, len(steps) + 1):
        assert judge(tool, [[10, 10.05, 9.95, 10, 10]], [steps[:count]]).fails, count


def test_a_fifth_is_enough_for_one_run_against_two_without_steps(tool):
    assert judge(tool, [[10]], [[12], [40]], has_steps=False).fails
    assert not judge(tool, [[10]], [[11.5], [40]], has_steps=False).fails


def test_from_three_runs_on_no_slower_run_brings_a_pass(tool):
    noise = random.Random(1)
    failures = 0
    for _ in trials(tool, 150):
        level = noise.uniform(10.6, 12)
        counts = noise.choice([(1, 2), (2, 1), (2, 2), (1, 4), (3, 3)])
        base = [noisy_run(noise, 10, 0.02, 0.02) for _ in range(counts[0])]
        new = [noisy_run(noise, level, 0.02, 0.02) for _ in range(counts[1])]
        if judge(tool, base, new).fails:
            failures += 1
            factor = noise.choice([1.001, 1.05, 3])
            new.append([factor * step for step in max(new, key=sum)])
            assert judge(tool, base, new).fails, (base, new)
    assert failures > 40


@pytest.mark.parametrize(
    ("counts", "between_runs", "between_steps", "limit", "has_steps"),
    [
        ((1, 2), 0.05, 0.01, "5%", True),
        ((2, 1), 0.1, 0.05, "5%", True),
        ((1, 2), 0.03, 0.01, "1%", True),
        ((1, 3), 0.08, 0.03, "5%", False),
        ((2, 2), 0.06, 0.02, "5%", True),
    ],
)
def test_few_equal_runs_that_differ_in_level_seldom_fail(
    tool, counts, between_runs, between_steps, limit, has_steps
):
    noise = random.Random(2)

    def side(count):
        return [noisy_run(noise, 10, between_runs, between_steps) for _ in range(count)]

    fails = [judge(tool, *map(side, counts), limit, has_steps).fails for _ in trials(tool, 400)]
    assert statistics.mean(fails) < 0.05 + 0.011  # one standard error of so many trials


@pytest.mark.parametrize(("growth", "least", "most"), [(0, 0, 0.049), (0.1, 0.95, 1)])
def test_pauses_at_random_neither_fail_equal_runs_nor_hide_a_slowdown(tool, growth, least, most):
    noise = random.Random(3)

    def run(level):
        pauses = [noise.uniform(20, 500) * (noise.random() < 0.05) for _ in range(20)]
        return [[level * noise.lognormvariate(0, 0.03) + pause for pause in pauses]]

    failures = sum(judge(tool, run(10), run(10 * (1 + growth))).fails for _ in trials(tool))
    assert least <= failures / TRIALS <= most


@pytest.mark.parametrize(("growth", "least", "most"), [(0, 0, 0.049), (0.12, 0.95, 1)])
def test_a_warm_up_and_a_pause_make_no_period(tool, growth, least, most):
    noise = random.Random(5)

    def run(level):
        (steps,) = pausing(level, 0, noise.randrange(1, 20))
        return [[step * noise.lognormvariate(0, 0.02) for step in steps]]

    fails = [judge(tool, run(10), run(10 * (1 + growth))).fails for _ in trials(tool)]
    assert least <= statistics.mean(fails) <= most


def write_queued(tool, name, works, launch=500, depth=4, skipped=0, syncs=False, stub=False):
    """The host needs `launch` for a step, and blocks once it is `depth` steps ahead of the GPU."""
    lines, host, ends = [], 1, [1] * depth
    for number, work in enumerate(works):
        start, host = host, max(host + launch, ends[-depth])
        ends.append(max(ends[-1], start + 2) + work)
        if number >= skipped:
            lines.append(f"range ProfilerStep#{number} {start}..{host}")
            lines.append(f"call cudaLaunchKernel {start + 1}..{start + 2} id={number + 1}")
        if number >= skipped - depth + 1:
            lines.append(f"kernel k {ends[-1] - work}..{ends[-1]} id={number + 1}")
        host = max(host, ends[-1]) if syncs else host
    lines += [f"range ProfilerStep#{len(works)} {host}..{host + 20}"] if stub else []
    write_timeline(tool.folder / name, "\n".join(lines))


def queued_failure_rate(tool, limit, growth, counts, spread, **shape):
    noise = random.Random(f"{limit} {growth} {counts} {shape}")
    failures = 0
    for _ in trials(tool):
        for name, mean, count in zip(["a.json", "b.json"], [10000, 10000 * (1 + growth)], counts):
            count += shape.get("skipped", 0)
            works = [round(mean * noise.lognormvariate(0, spread)) for _ in range(count)]
            write_queued(tool, name, works, **shape)
        failures += not gate(tool, limit, "a.json", "b.json")["gate"][0]["passed"]
    return failures / TRIALS


QUEUES = [
    ((20, 20), {"depth": 30}),
    ((20, 20), {"skipped": 8}),
    ((30, 10), {"skipped": 8}),
    ((10, 30), {"skipped": 8}),
    ((20, 20), {"stub": True}),
    ((20, 20), {"syncs": True}),
]


@pytest.mark.parametrize(("counts", "shape"), QUEUES)
def test_a_host_far_ahead_hides_no_slowdown_and_makes_none_up(tool, counts, shape):
    assert queued_failure_rate(tool, "5%", 0.1, counts, 0.03, **shape) > 0.95
    assert queued_failure_rate(tool, "5%", 0, counts, 0.2, **shape) < 0.05


def test_a_backlog_is_no_part_of_the_first_steps_gpu_time(tool):
    write_queued(tool, "a.json", [10000] * 12, skipped=8)
    write_queued(tool, "b.json", [10000] * 28, skipped=8)
    measures = {row["metric"]: row for row in tool.json("diff", "a.json", "b.json")["measures"]}
    assert (measures["busy_ns"]["base"], measures["busy_ns"]["new"]) == (1e7, 1e7)
    assert measures["step_ns"]["delta"] == pytest.approx(0, abs=1)


def test_steps_around_the_launches_alone_last_as_long_as_their_work(tool):
    write_queued(tool, "a.json", [10000] * 5, syncs=True)
    write_queued(tool, "b.json", [12000] * 5, syncs=True)
    (verdict,) = gate(tool, "5%", "a.json", "b.json")["gate"]
    assert (verdict["metric"], verdict["passed"]) == ("step_ns", False)
    assert verdict["delta_pct"] == pytest.approx(20, abs=0.01)


@pytest.mark.parametrize(
    ("name", "milliseconds"),
    [
        ("mi300_resnet_ddp", [49.061918, 18.982928, 18.554331]),
        ("v100_epoch_fractional", [101.151318, 95.736858, 95.570619, 95.664091, 95.394716]),
        ("a100_ddp_nccl_args", [222.442191, 219.787999, 224.995768]),
        ("mid2021_resnet50_workers0", [187.948, 175.153, 179.733, 174.564, 182.172, 165.983]),
    ],
)
def test_diff_and_report_have_the_same_steps(tool, corpus, name, milliseconds):
    trace = corpus / "kineto" / f"{name}.json.gz"
    tool.run("report", trace, "-o", "page.html")
    page, _ = tables_of((tool.folder / "page.html").read_text())
    assert [step["step_ns"] for step in page["steps"]] == [round(1e6 * t) for t in milliseconds]
    means = {row["metric"]: row["new"] for row in tool.json("diff", trace, trace)["measures"]}
    assert means["busy_ns"] + means["idle_ns"] == pytest.approx(means["step_ns"], abs=1)
    for metric in ("step_ns", "compute_ns", "idle_ns"):
        assert page["mean_step"][0][metric] == pytest.approx(means[metric], abs=1)


def test_a_pass_that_only_noise_allows_says_so(tool):
    write_steps(tool, "a.json", [900, 1100])
    write_steps(tool, "b.json", [1100, 1300])
    assert "noise could explain" in sentences(gate(tool, "5%", "a.json", "b.json"))["passed"]
    assert "noise could" not in sentences(gate(tool, "25%", "a.json", "b.json"))["passed"]


def test_confidence_is_claimed_only_from_several_runs(tool):
    for name in ("a1.json", "a2.json"):
        write_steps(tool, name, [990, 1010 + int(name[1])])
    write_steps(tool, "b.json", [1490, 1510])
    alone = sentences(gate(tool, "5%", "a1.json", "b.json"))["failed"]
    assert "confidence" not in alone and "noise between steps" in alone and "three or more" in alone
    several = sentences(gate(tool, "5%", "--base=a1.json", "--base=a2.json", "b.json"))["failed"]
    assert "with 95% confidence" in several and "three or more" not in several


def write_loop(tool, name, iterations, kernels, keys=""):
    """A capture without steps. After a setup, it repeats `kernels`: names and microseconds."""
    lines, now = ["kernel setup 1..11"], 11
    for kernel, duration in kernels * iterations:
        lines.append(f"kernel {kernel} {now}..{now + duration} {keys}")
        now += duration
    write_timeline(tool.folder / name, "\n".join(lines))


BODY = [("gemm", 60), ("add", 20), ("relu", 20)]
SLOWER = [(name, duration * 3 // 2) for name, duration in BODY]


@pytest.mark.parametrize("by", ["kernel", "category", "call"])
@pytest.mark.parametrize("measure", ["step", "busy", "total"])
@pytest.mark.parametrize(("iterations", "kernels"), [(50, SLOWER), (200, BODY)])
def test_the_length_of_a_capture_decides_no_verdict(tool, iterations, kernels, measure, by):
    write_loop(tool, "a.json", 100, BODY)
    write_loop(tool, "b.json", iterations, kernels)
    sides = ["a.json", "b.json", "--by", by]
    cause = f"the same kernels {iterations / 100:g} times as often"
    assert cause in tool.run("diff", *sides, "--fail-above=5%", "--gate", measure, status=1).stderr
    assert cause in sentences(tool.json("diff", *sides))["lengths"]
    assert gate(tool, "5%", *sides, "--gate=span")["gate"][0]["passed"] == (iterations == 50)


@pytest.mark.parametrize(
    ("iterations", "kernels", "keys", "percent"),
    [
        (50, BODY, "", 0),  # Totals and launches agree, and the figure nearer the limit is given.
        (200, SLOWER, "", 50),
        (80, SLOWER, "", 20),
        (50, SLOWER, "grid=[2,1,1]", -25),  # The same work in larger launches.
        (100, [("gemm", 60), ("add_relu", 25)], "", -15),
        (50, [*BODY, ("all_fused", 80)], "", -10),
        (100, [*BODY, ("add", 20)], "", 20),
    ],
)
def test_other_numbers_of_launches_are_judged(tool, iterations, kernels, keys, percent):
    write_loop(tool, "a.json", 100, BODY)
    write_loop(tool, "b.json", iterations, kernels, keys)
    (row,) = gate(tool, "5%", "a.json", "b.json")["gate"]
    assert (round(row["delta_pct"]), row["passed"]) == (percent, percent < 5)


def test_a_missing_rank_is_pointed_out(tool):
    for rank in range(2):
        write_steps(tool, f"a/{rank}.json", [900, 1100], rank)
    assert "2 GPUs in the base, and 1" in sentences(tool.json("diff", "a", "a/0.json"))["gpus"]
    assert "gpus" not in sentences(tool.json("diff", "a", "a"))


def test_a_comment_is_short_readable_and_inert(tool):
    name = "<b>@team | [x](http://y)"
    kernels = [f"kernel k{i} {10 * i + 1}..{10 * i + 2}" for i in range(50)]
    write_timeline(tool.folder / "a.json", "\n".join(kernels))
    write_timeline(tool.folder / "b.json", "\n".join([*kernels, f"kernel '{name}' 500..1000"]))
    tool.run("diff", "a.json", "b.json", "--fail-above", "5%", "-o", "comment.md", status=3)
    comment = (tool.folder / "comment.md").read_text()
    assert comment.startswith("### GPU span rose 103.5%, from 491 us to 999 us.\n\n**Gate failed")
    assert r"| &lt;b&gt;\@team \| \[x\](http\://y) | 0 | 1 | 0 ns | 500 us | +500 us |" in comment
    assert comment.endswith("31 more; `--top 0` shows all.\n")


def test_the_base_is_never_overwritten(tool):
    for name in ("a.json", "b.json"):
        write_timeline(tool.folder / name, "kernel k 1..2")
    assert "is an input" in tool.run("diff", "a.json", "b.json", "-o", "a.json", status=2).stderr
    assert (tool.folder / "a.json").read_bytes() == (tool.folder / "b.json").read_bytes()


def test_fewer_loader_workers_fail_the_gate_for_idle_time(tool, corpus):
    pair = [corpus / "kineto" / f"mid2021_resnet50_workers{n}.json.gz" for n in (4, 0)]
    result = gate(tool, "5%", *pair)
    verdicts = {row["metric"]: row["verdict"] for row in result["measures"]}
    assert 24 < result["gate"][0]["delta_pct"] < 27 and not result["gate"][0]["passed"]
    assert (verdicts["idle_ns"], verdicts["compute_ns"]) == ("slower", "same")
    assert "in idle time" in sentences(result)["cause"]
    assert "not in kernels" in sentences(result)["cause"]
    assert gate(tool, "5%", *pair[::-1])["gate"][0]["passed"]


def test_a_larger_batch_shows_its_kernels_and_stalls(tool, corpus):
    pair = [corpus / "kineto" / f"a100_memory_bs{size}.json.gz" for size in (128, 512)]
    result = tool.json("diff", *pair)
    totals = [{row["name"]: row["total_ns"] for row in tool.rows("kernels", p)} for p in pair]
    for row in result["rows"][:5]:
        assert [row["base_ns"], row["new_ns"]] == [total[row["name"]] for total in totals]
        assert row["verdict"] == "slower"
    assert "2 stalls of 923 ms" in sentences(result)["stalls"]
    assert [stall["side"] for stall in result["stalls"]] == ["new", "new"]


@pytest.mark.parametrize("by", ["kernel", "category", "range", "call"])
def test_any_file_against_itself_is_the_same(tool, corpus, by):
    patterns = ["kineto/[a-dt]*", "nsys/*.sqlite", "nsys/*gpu*.csv", "nvprof/db/*"]
    verdicts = set()
    for path in (path for pattern in patterns for path in corpus.glob(pattern)):
        result = tool.json("diff", path, path, "--by", by)
        verdicts |= {row["verdict"] for row in result["rows"] + result["measures"]}
        assert not result["stalls"]
    assert verdicts == {"same"}


def test_nsight_names_match_those_of_the_cpp_demangler(tool, corpus):
    """An export holds both NVIDIA's spelling and the mangled name, from which we make PyTorch's."""
    query = """SELECT DISTINCT d.value, m.value FROM CUPTI_ACTIVITY_KIND_KERNEL
        JOIN StringIds d ON d.id = demangledName JOIN StringIds m ON m.id = mangledName"""
    names = set()
    for path in corpus.glob("nsys/*.sqlite"):
        database = sqlite3.connect(f"file:{path}?immutable=1", uri=True)
        columns = database.execute("PRAGMA table_info(CUPTI_ACTIVITY_KIND_KERNEL)")
        if any(column[1] == "mangledName" for column in columns):
            names |= set(database.execute(query))
    assert any("(int)" in name for name, _ in names)
    for side, name in enumerate(["a.sqlite", "b.json"]):
        lines = [f"kernel '{n[side]}' 1..{2 + i}" for i, n in enumerate(sorted(names))]
        write_timeline(tool.folder / name, "\n".join(lines))
    rows = tool.rows("diff", "a.sqlite", "b.json")
    assert {row["verdict"] for row in rows} == {"same"}
    assert len(rows) > 0.9 * len(names)


def test_a_recording_is_one_run_however_many_processes_it_has(recorder):
    twice = " && ".join([f"{recorder.actor} begin:work finish"] * 2)
    for folder in ("a/1", "a/2"):
        recorder.run("record", "-o", folder, "--", "sh", "-c", twice)
    result = recorder.json("diff", "a", "a/1", "--by", "range")
    assert "2 runs against 1 run" in sentences(result)["basis"]
    assert sentences(result)["no_gpu_work"] == "Neither side has GPU work."
    assert [(row["base_count"], row["new_count"]) for row in result["rows"]] == [(2, 2)]


def test_a_comment_says_how_many_warnings_it_leaves_out(tool):
    """Each file is cut short, and so has a warning of its own."""
    for side in "ab":
        for rank in range(6):
            write_steps(tool, f"{side}/{rank}.json", [1000 + rank] * 3, rank)
            path = tool.folder / side / f"{rank}.json"
            path.write_text(path.read_text()[:-2])
    text = tool.run("diff", "a", "b", "--format", "markdown").stdout
    notes = tool.json("diff", "a", "b")["notes"]
    assert len(notes) == 12
    assert text.count("> Warning") == 10 and "> And 2 more" in text


def test_sides_with_mostly_different_kernels_suggest_operators(tool):
    def suggests(base, new, *options):
        write_operators(tool.folder / "base.json", base)
        write_operators(tool.folder / "new.json", new)
        headline = tool.json("diff", "base.json", "new.json", *options)["headline"]
        return any("--by operator" in row["message"] for row in headline)

    def calls(kernel, us):
        return [call("aten::mm", kernel=kernel, us=us), call("aten::add", kernel="add", us=100)]

    assert suggests(calls("nvjet", 101), calls("Cijk", 200))
    assert not suggests(calls("nvjet", 99), calls("Cijk", 200))
    assert not suggests(calls("nvjet", 101), calls("Cijk", 200), "--by", "operator")
    assert not suggests(calls("nvjet", 101), [kernel_only("Cijk")])
