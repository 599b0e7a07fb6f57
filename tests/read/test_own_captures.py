"""These tests ask about real captures, whose programs say what the answers must be."""

import json

import pytest
from support.tool import ROOT, note_kinds

CAPTURES = ROOT / "tests" / "captures"
DEMO = ROOT / "examples" / "transformer.json.gz"


def test_ranges_that_barely_hold_their_launches_own_them(tool):
    steps = tool.rows("ranges", CAPTURES / "smooth", "--each", "--match", "*step")
    assert [row["gpu_ops"] for row in steps] == [2] * 40
    assert tool.rows("kernels", CAPTURES / "smooth", "--range", "graph step")[0]["count"] == 40
    comparison = tool.rows("diff", CAPTURES / "smooth", CAPTURES / "smooth", "--per", "graph step")
    assert comparison[0]["base_count"] == 2


def test_recorded_times_agree_with_cuda_events(tool):
    first, *_, last = tool.rows("ranges", CAPTURES / "smooth", "--each", "--match", "step")
    span = last["gpu_start_ns"] + last["gpu_span_ns"] - first["gpu_start_ns"]
    assert span == pytest.approx(127_160_700, rel=1e-4)


def test_a_recording_and_a_trace_of_one_program_agree(tool):
    recorded = tool.json("kernels", CAPTURES / "transformer", "--range", "step")
    traced = tool.rows("kernels", DEMO, "--range", "ProfilerStep")
    assert note_kinds(recorded) == []
    assert {row["name"]: row["count"] / 20 for row in recorded["rows"]} == {
        row["name"]: row["count"] / 3 for row in traced
    }
    assert sum(row["total_ns"] for row in recorded["rows"]) / 20 == pytest.approx(
        sum(row["total_ns"] for row in traced) / 3, rel=0.03
    )


def test_short_ranges_at_the_power_limit_read_that_limit(tool):
    _, *halves = tool.rows("ranges", CAPTURES / "steady", "--each", "--match", "half")
    watts = [row["energy_j"] / row["duration_ns"] * 1e9 for row in halves]
    assert watts == pytest.approx([700] * 23, rel=0.035)


def test_running_out_of_memory_is_the_first_finding(tool):
    for trace in (DEMO, CAPTURES / "oom.json.gz"):
        assert tool.rows("findings", trace)[0]["kind"] == "out_of_memory"


def test_jax_has_the_products_of_three_layers_in_five_steps(tool):
    """Each layer has one forward and two backward, but the input needs no gradient."""
    assert tool.rows("kernels", CAPTURES / "jax", "--by", "category")[0]["count"] == 5 * 8


@pytest.mark.parametrize("change", ["tf32", "workers"])
def test_step_time_is_that_of_the_hosts_clock(tool, change):
    """These steps are so long that the profiler hardly slows them."""
    pairs = CAPTURES / "pairs"
    seconds = json.loads((pairs / "step_seconds.txt").read_text())
    sides = [pairs / f"{change}_{side}.json.gz" for side in ("before", "after")]
    step = tool.json("diff", *sides)["measures"][0]
    assert [step["base"] / 1e9, step["new"] / 1e9] == pytest.approx(
        [seconds[f"{change}_before"], seconds[f"{change}_after"]], rel=0.02
    )


def test_the_job_has_one_busy_share_and_one_energy(tool):
    summary = tool.json("summary", CAPTURES / "transformer")
    devices = tool.json("devices", CAPTURES / "transformer")
    (job,), (gpu,) = summary["job"], devices["rows"]
    assert (job["gpus"], job["busy_pct"]) == (1, pytest.approx(summary["rows"][0]["busy_pct"]))
    assert gpu["in_job"] and job["energy_j"] == gpu["energy_j"] == devices["job"][0]["energy_j"]


def test_blocks_for_each_multiprocessor_survive_an_export(tool):
    tool.run("export", DEMO, "-o", "again.json")
    events = tool.rows("events", DEMO, "--category", "gemm")
    stated = [row["blocks_per_sm"] for row in events]
    assert stated == pytest.approx(
        [r["grid_x"] * r["grid_y"] * r["grid_z"] / 132 for r in events], 1e-5
    )
    again = tool.rows("events", "again.json", "--category", "gemm")
    assert [row["blocks_per_sm"] for row in again] == stated


def test_a_log_gives_its_instant_power_rather_than_the_mean_of_the_last_second(tool):
    """By `power.draw` the work at the GPU's limit would take 505 W, and the rest after it 358 W."""
    _, work, rest, _ = tool.rows("ranges", CAPTURES / "logged", "--each")
    assert work["power_mean_w"] > 600 and rest["power_mean_w"] < 220
