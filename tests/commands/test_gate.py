"""More evidence of a regression keeps the gate failing, and equal runs seldom fail it."""

import json
import random
import tempfile

import pytest

TRIALS = 400


def fails(tool, base, new, limit="5%", has_steps=True):
    """Each side is a list of runs, and each run a list of steps in milliseconds."""
    with tempfile.TemporaryDirectory(dir=tool.folder) as folder:
        for side, runs in [("a", base), ("b", new)]:
            for number, steps in enumerate(runs):
                events, now = [], 10**9 * (number + 1)
                for index, step in enumerate(steps):
                    times = {"ph": "X", "pid": 1, "tid": 1, "ts": now, "dur": round(1000 * step)}
                    events.append({**times, "cat": "kernel", "name": "k"})
                    name = f"ProfilerStep#{index}"
                    events += [{**times, "cat": "user_annotation", "name": name}] * has_steps
                    now += times["dur"]
                tool.write(f"{folder}/{side}/{number}.json", json.dumps({"traceEvents": events}))
        sides = [f"{folder}/a", f"{folder}/b"]
        return tool.run("diff", *sides, "--fail-above", limit, status=(0, 3)).returncode == 3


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
        assert fails(tool, runs_at(base, jitter), runs_at(new[:count], jitter)), count


def test_each_further_step_keeps_the_failure(tool):
    steps = [11.5, 11.55, 11.45, 30, 30, 60]
    for count in range(1, len(steps) + 1):
        assert fails(tool, [[10, 10.05, 9.95, 10, 10]], [steps[:count]]), count


def test_a_fifth_is_enough_for_one_run_against_two_without_steps(tool):
    assert fails(tool, [[10]], [[12], [40]], has_steps=False)
    assert not fails(tool, [[10]], [[11.5], [40]], has_steps=False)


@pytest.fixture
def trials(tool):
    if tool.build.name == "sanitized":
        pytest.skip("a simulation only repeats what other tests run under the sanitisers")
    return range(TRIALS)


def noisy_run(noise, level, between_runs, between_steps):
    level *= noise.lognormvariate(0, between_runs)
    return [level * noise.lognormvariate(0, between_steps) for _ in range(10)]


def test_from_three_runs_on_no_slower_run_brings_a_pass(tool, trials):
    noise = random.Random(1)
    failures = 0
    for _ in trials[:150]:
        level = noise.uniform(10.6, 12)
        counts = noise.choice([(1, 2), (2, 1), (2, 2), (1, 4), (3, 3)])
        base = [noisy_run(noise, 10, 0.02, 0.02) for _ in range(counts[0])]
        new = [noisy_run(noise, level, 0.02, 0.02) for _ in range(counts[1])]
        if fails(tool, base, new):
            failures += 1
            factor = noise.choice([1.001, 1.05, 3])
            new.append([factor * step for step in max(new, key=sum)])
            assert fails(tool, base, new), (base, new)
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
def test_equal_runs_seldom_fail(
    tool, trials, counts, between_runs, between_steps, limit, has_steps
):
    noise = random.Random(2)

    def side(count):
        return [noisy_run(noise, 10, between_runs, between_steps) for _ in range(count)]

    failures = sum(fails(tool, *map(side, counts), limit, has_steps) for _ in trials)
    assert failures / TRIALS < 0.05 + 0.011  # one standard error of so many trials
