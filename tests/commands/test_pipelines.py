"""ranks: the bubble of simulated pipelines, against (p - 1) / (m + p - 1)."""

import itertools
import random

import pytest
from support.timeline import write_timeline
from support.tool import note_kinds

FORWARD, BACKWARD, TRANSFER = 10_000, 20_000, 10  # microseconds
OPTIMISER = FORWARD + 1  # a length of its own, by which a slow stage finds it
STAGES, MICROBATCHES, STEPS = 4, 8, 2
BUBBLE = (STAGES - 1) * (FORWARD + BACKWARD)
GROUP = "Process+Group+Name=5 Process+Group+Description=mesh_pp"


def program(schedule, stage):
    """One step: compute times, and batches of (direction, peer), ordered as Megatron does."""

    def batch(*messages):
        kept = [(way, peer) for way, peer in messages if 0 <= peer < STAGES]
        return [kept] if kept else []

    take, give = ("recv", stage - 1), ("send", stage + 1)
    take_back, give_back = ("recv", stage + 1), ("send", stage - 1)
    warmup = MICROBATCHES if schedule == "gpipe" else STAGES - 1 - stage
    steps = ([*batch(take), FORWARD, *batch(give)]) * warmup
    for left in range(MICROBATCHES - warmup, 0, -1):
        steps += batch(take) if left == MICROBATCHES - warmup else []
        steps += [FORWARD, *batch(give, take_back), BACKWARD]
        steps += batch(give_back, take) if left > 1 else batch(give_back)
    return steps + ([*batch(take_back), BACKWARD, *batch(give_back)]) * warmup


def simulate(programs):
    """Each stage's (action, start, end). An exchange ends on all its stages together."""
    done = [[] for _ in programs]

    def now(stage):
        return done[stage][-1][2] if done[stage] else 0

    def action(stage):
        return (programs[stage][len(done[stage]) :] or [None])[0]

    def parties(stage):
        if action(stage) == "all_reduce":
            return list(range(STAGES)) if len({str(action(s)) for s in range(STAGES)}) == 1 else []
        peer = action(stage)[0][1]
        return (
            [stage, peer] if isinstance(action(peer), list) and action(peer)[0][1] == stage else []
        )

    while any(map(action, range(STAGES))):
        for stage in filter(action, range(STAGES)):
            computes = isinstance(action(stage), int)
            ready = [stage] if computes else parties(stage)
            end = max(map(now, ready), default=0) + (action(stage) if computes else TRANSFER)
            for party in ready:
                done[party].append((action(party), now(party), end))
    return done


def lines(stage, actions, style, clock):
    yield f"world {STAGES}\nrank {stage}"
    for number, (action, start, end) in enumerate(actions):
        host = clock + start
        span = f"{host}..{clock + end} id={number}"
        if not isinstance(action, list):
            yield f"kernel {'gemm' if isinstance(action, int) else 'ncclKernel_AllReduce'} {span}"
            continue
        for way, peer in action:
            key, arrow = ("Dst", "->") if way == "send" else ("Src", "<-")
            if style == "batched":
                stated = f"Collective+name={way} {key}+Rank={peer} {GROUP}"
                yield f"op record_param_comms {host}..{host + 1} {stated}"
            elif style == "named":
                yield f"range 'nccl:{way} {stage}{arrow}{peer}' {host}..{host + 4}"
        yield f"call cudaLaunchKernel {host + 2}..{host + 3} id={number}"
        yield f"kernel ncclDevKernel_SendRecv {span}"


def write_job(folder, schedule, style, skew=0, ending=(), slow=None):
    programs = [(program(schedule, stage) + list(ending)) * STEPS for stage in range(STAGES)]
    if slow is not None:
        programs[slow] = [a * 20 if a == OPTIMISER else a for a in programs[slow]]
    for stage, actions in enumerate(simulate(programs)):
        text = "\n".join(lines(stage, actions, style, 1000 + stage * skew))
        write_timeline(folder / f"{stage}.{'sqlite' if style == 'unstated' else 'json'}", text)
    return folder


@pytest.mark.parametrize("schedule", ["gpipe", "1f1b"])
@pytest.mark.parametrize(
    ("style", "skew"), [*itertools.product(["batched", "named"], [0, 13_700]), ("unstated", 0)]
)
def test_the_bubble_is_that_of_the_schedule(tool, tmp_path, schedule, style, skew):
    result = tool.json("ranks", write_job(tmp_path, schedule, style, skew))
    rows = result["rows"]
    assert rows[0]["bubble_pct"] == pytest.approx(
        100 * (STAGES - 1) / (MICROBATCHES + STAGES - 1), abs=0.1
    )
    # A later stage's trace ends while the earlier ones still drain.
    expected = [1000 * (STEPS * BUBBLE - stage * BACKWARD) for stage in range(STAGES)]
    assert [row["bubble_ns"] for row in rows] == pytest.approx(expected, rel=0.01)
    assert [row["last_arrivals"] for row in rows] == [None] * STAGES
    if style != "unstated":
        assert "point_to_point" not in note_kinds(result)


@pytest.mark.parametrize("skew", [0, 700, 13_700])
@pytest.mark.parametrize("schedule", ["gpipe", "1f1b"])
def test_a_trace_that_begins_later_is_matched_from_there(tool, tmp_path, schedule, skew):
    jitter = random.Random(1)
    programs = [program(schedule, stage) * STEPS for stage in range(STAGES)]
    programs = [
        [a + jitter.randrange(900) if isinstance(a, int) else a for a in p] for p in programs
    ]
    stages = simulate(programs)
    lost = sum(isinstance(action, list) for action, _, _ in stages[1][:9])
    stages[1] = stages[1][9:]
    for stage, actions in enumerate(stages):
        text = "\n".join(lines(stage, actions, "batched", 1000 + stage * skew))
        write_timeline(tmp_path / f"{stage}.json", text)
    result = tool.json("ranks", tmp_path)
    assert [(note["kind"], note["count"]) for note in result["notes"]] == [("point_to_point", lost)]
    waits = [end - start - TRANSFER for action, start, end in stages[1] if isinstance(action, list)]
    assert result["rows"][1]["bubble_ns"] == 1000 * sum(waits)


def test_an_export_has_the_same_bubble_and_group(tool, tmp_path):
    job = write_job(tmp_path / "job", "1f1b", "batched")
    tool.run("export", job, "-o", tmp_path / "out.json")
    before, after = (tool.json("ranks", path)["rows"] for path in (job, tmp_path / "out.json"))
    assert [row["bubble_ns"] for row in before] == [row["bubble_ns"] for row in after]
    [row] = tool.json("ranks", "--collectives", tmp_path / "out.json")["rows"]
    assert (row["kind"], row["group"]) == ("point_to_point", "mesh_pp")
    assert "bubble" in tool.run("ranks", job).stdout


@pytest.mark.parametrize("slow", [None, 2])
def test_only_a_slow_stage_is_a_straggler(tool, tmp_path, slow):
    job = write_job(tmp_path, "1f1b", "batched", ending=[OPTIMISER, "all_reduce"], slow=slow)
    found = [
        row["rank"] for row in tool.json("findings", job)["rows"] if row["kind"] == "straggler"
    ]
    assert found == ([] if slow is None else [slow])


def test_a_bubble_is_a_finding(tool, tmp_path):
    job = write_job(tmp_path, "1f1b", "batched")
    (row,) = [row for row in tool.rows("findings", job) if row["kind"] == "exposed_communication"]
    assert "bubble" in row["message"] and 0 < row["gain_ns"] <= row["cost_ns"]
