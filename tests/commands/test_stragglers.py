"""Stragglers in data-parallel training, whose all-reduces overlap the backward pass."""

import random

import pytest
from support.timeline import write_timeline

BUCKETS = 4
TRANSFER_US = 1000
COMPUTE_US = 28_000  # of a usual step


def write_job(tool, slowness, late_us=None, folder="job"):
    """`slowness` has a factor for each step and rank. `late_us` delays each rank's first step."""
    ranks = range(len(slowness[0]))
    lines = [[f"rank {rank}"] for rank in ranks]
    starts = [1 + late for late in late_us or [0] * len(ranks)]
    for step, factors in enumerate(slowness):
        computed, end = [start + 100 for start in starts], 0
        for bucket in range(BUCKETS):
            begun = computed
            computed = [t + round(COMPUTE_US / BUCKETS * f) for t, f in zip(begun, factors)]
            arrivals = [max(t, end) + 2 for t in computed]
            end = max(arrivals) + TRANSFER_US
            for r in ranks:
                n, t = 2 * (step * BUCKETS + bucket) + 1, starts[r] + 20 * bucket + 1
                lines[r] += [
                    f"call cudaLaunchKernel {t}..{t + 5} id={n}",
                    f"call cudaLaunchKernel {t + 10}..{t + 15} id={n + 1}",
                    f"kernel gemm {begun[r]}..{computed[r]} id={n}",
                    f"kernel nccl_AllReduce {arrivals[r]}..{end} id={n + 1} stream=20",
                ]
        for r in ranks:
            lines[r] += [
                f"call cudaDeviceSynchronize {starts[r] + 90}..{end + 5}",
                f"range ProfilerStep#{step} {starts[r]}..{end + 10}",
            ]
        starts = [end + 10] * len(ranks)
    for rank in ranks:
        write_timeline(tool.folder / folder / f"{rank}.json", "\n".join(lines[rank]))
    return folder


def stragglers(tool, job):
    return [row for row in tool.rows("findings", job) if row["kind"] == "straggler"]


def test_one_lateness_counts_once_however_many_buckets_show_it(tool):
    job = write_job(tool, [[1, 1.25, 1, 1]] * 4)
    [row] = stragglers(tool, job)
    lost_ns = 4 * COMPUTE_US * 250
    assert row["rank"] == 1 and tool.rows("ranks", job)[1]["delay_caused_ns"] > 2 * lost_ns
    assert (row["cost_ns"], row["gain_ns"]) == pytest.approx((lost_ns, lost_ns), rel=0.01)


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("late_us", [3000, 40_000, 300_000])
def test_a_late_profiler_is_not_charged_at_the_later_buckets(tool, steps, late_us):
    job = write_job(tool, [[1] * 4] * steps, [0, late_us, 0, 0])
    assert tool.rows("findings", job) == []
    [row] = tool.rows("whatif", job, "--change", "wait_for_rank:1=0")
    assert row["gain_pct"] == pytest.approx(0, abs=0.1)


def test_a_late_profiler_does_not_stand_in_for_the_slow_rank(tool):
    job = write_job(tool, [[1, 1, 1.25, 1]] * 4, [0, 300_000, 0, 0])
    assert [row["rank"] for row in stragglers(tool, job)] == [2]
    assert "wait_for_rank:2=0" in [row["change"] for row in tool.rows("whatif", job)]


def test_a_rank_that_makes_up_its_lateness_is_no_straggler(tool):
    behind, ahead = [1.3, 1, 1, 1], [0.8, 1, 1, 1]
    assert stragglers(tool, write_job(tool, [behind, ahead, behind, behind], folder="a")) == []
    assert stragglers(tool, write_job(tool, [behind, [1] * 4, behind, behind], folder="b")) != []


@pytest.mark.parametrize("others", [0, 2])
@pytest.mark.parametrize("place", [0, 5])
def test_one_pause_of_a_peer_does_not_hide_a_slow_rank(tool, place, others):
    slowness = [[2.1 if step == place else 1, 1.25] + [1] * others for step in range(10)]
    assert [row["rank"] for row in stragglers(tool, write_job(tool, slowness))] == [1]


def test_several_early_steps_are_no_pause_of_a_peer(tool):
    assert stragglers(tool, write_job(tool, [[1, 1.25]] * 7 + [[1.25, 1]] * 3)) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ranks", "steps", "slower", "least", "most"),
    [
        (4, 3, 0, 0, 4),
        (4, 5, 0, 0, 2),
        (4, 10, 0, 0, 0),
        (2, 10, 0, 0, 7),
        (2, 20, 0, 0, 1),
        (4, 5, 0.2, 34, 40),
    ],
)
def test_how_often_uneven_batches_make_a_straggler(tool, ranks, steps, slower, least, most):
    """Of 40 jobs in which the work of each rank varies by 15% from step to step."""
    named = 0
    for seed in range(40):
        vary = random.Random(seed).uniform
        extra = [slower] + [0] * (ranks - 1)
        slowness = [[vary(0.85, 1.15) + s for s in extra] for _ in range(steps)]
        found = [row["rank"] for row in stragglers(tool, write_job(tool, slowness))]
        named += found == [0] if slower else bool(found)
    assert least <= named <= most
