"""Which ranges are steps, where an only step starts, comparisons by phase, and real step times."""

import pytest
from support.report import tables_of
from support.timeline import trace_text, write_ranges, write_timeline
from support.tool import ROOT, note_kinds

PREFILL = "step[EXTEND bs=1 toks=100]"
DECODE = "step[DECODE bs=8]"


def said(result):
    return " ".join(row["message"] for row in result["headline"])


@pytest.mark.parametrize(
    ("ranges", "head"),
    [
        ([("DecoderLayer", 100, 2)] * 8, ""),
        ([(f"blocks.{i}", 100, 2) for i in range(8)], ""),
        ([(f"part {i}", 100, 2) for i in range(8)], ""),
        ([("nccl:all_reduce", 100, 1)] * 8, ""),
        ([("load batch", 100, 1)] * 8, ""),
        ([("Bottleneck", 100, 2)] * 8, "range forward 5..900"),
        (([("Bottleneck", 100, 5)] * 4 + [(None, 50, 1)]) * 3, ""),
        ([("render", 100, 2), ("other", 100, 2)] * 4, ""),
        ([("evaluate", 100, 1)] * 3 + [(None, 1000, 10)], ""),
        ([("query", 100, n) for n in (1, 9, 2, 20, 5)], ""),
        ([("solve", 100, 2)] * 2, ""),
        ([(None, 100, 2), ("Optimizer.step#SGD.step", 100, 2)], ""),
    ],
)
def test_what_merely_repeats_is_no_step(tool, ranges, head):
    write_ranges(tool, "a.json", ranges, head)
    assert tool.json("summary", "a.json")["steps"] == []
    assert "no_steps" in note_kinds(tool.json("steps", "a.json"))


def test_jax_steps_are_found_and_survive_an_export(tool):
    trace = ROOT / "tests" / "captures" / "jax" / "steps.trace.json.gz"
    tool.run("export", trace, "-o", "a.json")
    for path in (trace, "a.json"):
        [row] = tool.json("steps", path)["rows"]
        assert (row["name"], row["count"], row["found_by"]) == ("train", 5, "jax")


def serve(tool, name, prefills, decodes, prefill_time=5000, decode_time=100):
    turn = [(PREFILL, prefill_time, 2)] + [(DECODE, decode_time, 1)] * (decodes // prefills)
    write_ranges(tool, name, turn * prefills)


def gate(tool, status):
    result = tool.json("diff", "a.json", "b.json", "--fail-above", "5%", status=status)
    return {row["phase"]: (row["delta_pct"], row["passed"]) for row in result["gate"]}


def test_a_changed_mix_of_phases_does_not_fail(tool):
    serve(tool, "a.json", 2, 40)
    serve(tool, "b.json", 10, 10)
    assert gate(tool, 0) == {"prefill": (0, True), "decode": (0, True)}


@pytest.mark.parametrize("slow", ["prefill", "decode"])
def test_a_changed_mix_of_phases_does_not_excuse(tool, slow):
    serve(tool, "a.json", 10, 10)
    serve(tool, "b.json", 2, 40, **{f"{slow}_time": {"prefill": 6000, "decode": 120}[slow]})
    assert gate(tool, 3) == {"prefill": (0, True), "decode": (0, True), slow: (20, False)}
    rows = tool.json("diff", "a.json", "b.json")["rows"]
    assert (rows[0]["phase"], rows[0]["verdict"]) == (slow, "slower")
    comment = tool.run("diff", "a.json", "b.json", "--fail-above", "5%", "--format", "md", status=3)
    assert f"Gate failed for {slow}" in comment.stdout and "Gate passed for" in comment.stdout


def test_a_phase_that_one_side_lacks_is_not_compared(tool):
    serve(tool, "a.json", 2, 8)
    write_ranges(tool, "b.json", [("step[DECODE bs=16]", 100, 1)] * 4)
    write_ranges(tool, "c.json", [(PREFILL, 5000, 1)] * 4)
    assert gate(tool, 0) == {"decode": (0, True)}
    words = said(tool.json("diff", "a.json", "b.json"))
    assert "Only the base has prefill steps" in words and "8 tokens in the base and 16" in words
    refusal = tool.run("diff", "b.json", "c.json", "--fail-above", "5%", status=1)
    assert "share no phase" in refusal.stderr


def test_the_reports_mean_step_is_of_one_phase(tool):
    serve(tool, "a.json", 2, 8)
    tool.run("report", "a.json", "-o", "a.html")
    [mean] = tables_of((tool.folder / "a.html").read_text())[0]["mean_step"]
    assert (mean["phase"], mean["step_ns"]) == ("prefill", 5_000_000)


def test_steps_found_in_different_ways_compare_if_their_work_is_alike(tool):
    write_ranges(tool, "a.json", [(f"ProfilerStep#{i}", 100, 2) for i in range(4)])
    write_ranges(tool, "b.json", [("iteration", 100, 2)] * 6)
    write_ranges(tool, "c.json", [("iteration", 200, 4)] * 3)
    alike, unlike = (said(tool.json("diff", "a.json", name)) for name in ("b.json", "c.json"))
    assert "per step: 4 steps against 6" in alike and "taken to be the same" in alike
    assert "per run" in unlike and "Their work differs" in unlike


def test_ranks_whose_steps_are_marked_differently_are_not_pooled(tool):
    write_ranges(tool, "job/0.json", [(f"ProfilerStep#{i}", 100, 1) for i in range(4)], "rank 0")
    write_ranges(tool, "job/1.json", [("iteration", 200, 2)] * 2, "rank 1")
    kinds = {(row["found_by"], row["median_ns"]) for row in tool.json("steps", "job")["rows"]}
    assert kinds == {("profiler", 100_000), ("loop", 200_000)}
    assert "unlike_steps" in note_kinds(tool.json("steps", "job"))
    result = tool.json("diff", "job", "job")
    assert result["measures"][0]["base"] == 100_000 and "in another way" in said(result)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("kineto/mid2021_resnet50_workers0.json.gz", ("profiler", None, 6, 175153000, None)),
        ("kineto/v100_epoch_fractional.json.gz", ("profiler", None, 5, 95617355, None)),
        ("kineto/mi300_sglang_decode.json.gz", ("engine", "decode", 1, 10450292, 32)),
        ("verdicts/b300_moe_decode.json.gz", ("engine", "decode", 1, 7111069, 16)),
        ("verdicts/sglang_prefill.json.gz", ("engine", "prefill", 1, 494001673, 15360)),
        ("verdicts/mi300_allocator_churn.json.gz", ("optimizer", None, 5, 1041532569.5, None)),
        ("nsys/jax_apax_2026.sqlite", ("loop", None, 20, 1790400, None)),
        ("kineto/a100_memory_bs128.json.gz", None),
        ("verdicts/vllm_decode_capture.json.gz", None),
        ("verdicts/h100_offload_2gpu.sqlite", None),
        ("verdicts/mtia_inference.json.gz", None),
        ("nsys/cudf_2020.sqlite", None),
    ],
)
def test_real_runs(tool, corpus, name, kind):
    columns = ("found_by", "phase", "count", "median_ns", "tokens")
    found = [tuple(row[c] for c in columns) for row in tool.json("steps", corpus / name)["rows"]]
    assert found == ([kind] if kind else [])


@pytest.mark.parametrize(
    ("earlier", "step_us"),
    [
        ("", 10_000),
        ("call cudaMemsetAsync 10..15 id=9\nfill zero 18..20 id=9 stream=3", 10_000),
        ("call cudaLaunchKernel 10..15 id=9\nkernel add 18..1000 id=9 stream=3", 10_000),
        ("call cudaMemcpyAsync 10..15 id=9\ncopy HtoD 18..5000 id=9 stream=3", 10_000),
        ("call cudaMemcpyAsync 10..15 id=9\ncopy HtoD 18..12000 id=9 stream=3", 10_000),
        ("call cudaLaunchKernel 500..505 id=9\nkernel add 9000..9500 id=9 stream=3", 10_000),
        # After work of its own stream, after much work, or behind a copy, the wait is the step's.
        ("call cudaMemcpyAsync 10..15 id=9\ncopy HtoD 18..8003 id=9 stream=3", 18_000),
        ("call cudaMemsetAsync 10..15 id=9\nfill zero 18..20 id=9", 18_000),
        ("call cudaLaunchKernel 10..15 id=9\nkernel add 18..3000 id=9 stream=3", 18_000),
    ],
)
def test_an_only_step_starts_when_work_from_before_the_capture_has_ended(tool, earlier, step_us):
    lines = f"""range ProfilerStep#1 0..900
        {earlier}
        call cudaLaunchKernel 400..405 id=1
        kernel gemm 8000..18000 id=1"""
    tool.write("a.json", trace_text(lines))
    result = tool.json("steps", "a.json")
    assert result["rows"][0]["median_ns"] == step_us * 1000
    assert ("earlier_work" in note_kinds(result)) == (step_us == 10_000)
    if step_us == 10_000:
        for change, predicted_ns in ("host=0", 10**7), ("compute=0.5", 10**7 // 2):
            row = tool.rows("whatif", "a.json", "--change", change)[0]
            assert row["predicted_ns"] == predicted_ns


def launches(count, every, first_start, length):
    """Kernels that run back to back from `first_start`, or as soon as they are launched."""
    lines, end = [], first_start
    for n in range(count):
        start = max(end, n * every + 20)
        end = start + length
        lines += [f"call cudaLaunchKernel {n * every + 10}..{n * every + 15} id={n + 1}"]
        lines += [f"kernel gemm {start}..{end} id={n + 1}"]
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("range_us", "events", "step_us"),
    [
        (20_000, launches(3, 100, 8000, 1000), 20_000),
        (25_000, launches(250, 100, 8000, 80), 28_000),
        (100, launches(1, 1, 8000, 10_000) + "\nkernel other 0..7990 pid=200 stream=9", 18_000),
    ],
    ids=["an idle GPU", "a slower host", "another process"],
)
def test_an_only_step_keeps_a_wait_that_is_no_backlog(tool, range_us, events, step_us):
    write_timeline(tool.folder / "a.sqlite", f"range ProfilerStep#1 0..{range_us}\n{events}")
    result = tool.json("steps", "a.sqlite")
    assert result["rows"][0]["median_ns"] == step_us * 1000
    assert "earlier_work" not in note_kinds(result)


def loads_then_waits(load_us, wait_us, syncs=False, rank=0):
    """One step that loads data and launches 30 ms of work, which starts `wait_us` later."""
    start = load_us + 10 + wait_us
    return f"""rank {rank}
        range ProfilerStep#1 0..{start + 30_000 if syncs else load_us + 30}
        range enumerate(DataLoader) 1..{load_us}
        call cudaLaunchKernel {load_us + 5}..{load_us + 10} id=1
        kernel gemm {start}..{start + 29_000} id=1
        call cudaLaunchKernel {load_us + 15}..{load_us + 20} id=2
        kernel ncclDevKernel_AllReduce_Sum_f32 {start + 29_000}..{start + 30_000} id=2
        {f"call cudaDeviceSynchronize {load_us + 25}..{start + 30_000}" if syncs else ""}"""


@pytest.mark.parametrize(
    ("load_us", "wait_us", "syncs", "is_hidden"),
    [
        (1700, 6300, False, True),
        (20_000, 8000, False, True),
        (26_000, 2000, False, True),
        (20_000, 8000, True, True),
        (10_000, 1000, False, False),
        (30_000, 600, False, False),
        (25_000, 1100, False, False),
        (10_000, 3000, True, False),
        (30_000, 6000, True, False),
    ],
)
def test_a_backlog_hides_all_loading_before_it_and_a_slow_start_none(
    tool, load_us, wait_us, syncs, is_hidden
):
    tool.write("a.json", trace_text(loads_then_waits(load_us, wait_us, syncs)))
    result = tool.json("steps", "a.json")
    step_us = 30_000 if is_hidden else load_us + wait_us + 30_010
    assert result["rows"][0]["median_ns"] == step_us * 1000
    assert ("earlier_work" in note_kinds(result)) == is_hidden
    classes = {row["class"] for row in tool.rows("path", "a.json")}
    assert classes & {"data_loading", "unexplained"} == (
        set() if is_hidden else {"data_loading", "unexplained"}
    )
    kinds = [row["kind"] for row in tool.rows("findings", "a.json")]
    assert kinds == ([] if is_hidden else ["data_loading"])


@pytest.mark.parametrize(("factor", "step_us"), [(0, 30_000), (1.2, 30_000), (2, 42_000)])
def test_no_change_moves_the_end_of_a_backlog(tool, factor, step_us):
    """Both GPUs are free after 28 ms. Only loading that takes longer than that costs time."""
    for rank, load_us in enumerate((200, 20_000)):
        lines = "world 2\n" + loads_then_waits(load_us, 28_000 - load_us, rank=rank)
        tool.write(f"rank{rank}.json", trace_text(lines))
    change = f"data_loading={factor}"
    row = tool.rows("whatif", "rank0.json", "rank1.json", "--change", change)[0]
    assert row["predicted_ns"] == pytest.approx(step_us * 1000, abs=50_000)


@pytest.mark.parametrize(
    ("call", "work", "step_us"),
    [
        ("cudaMemcpyAsync", "copy HtoD 8000..9000 bytes=4000000 pageable=1", 11_000),
        ("cudaMemcpy", "copy HtoD 8000..9000 bytes=4000000", 11_000),
        ("cudaMemcpyAsync", "copy HtoD 8000..9000 bytes=40000000 pageable=1", 19_000),
        ("cudaMemcpyAsync", "copy HtoD 8000..9000 bytes=4000000", 19_000),
        ("cudaLaunchKernel", "kernel add 8000..9000", 19_000),
    ],
    ids=["pageable", "blocking", "staged", "a slow call that never waits", "a module is loaded"],
)
def test_a_copy_may_wait_for_a_backlog_inside_its_call(tool, call, work, step_us):
    lines = f"""range ProfilerStep#1 0..9100
        call {call} 100..8990 id=1
        {work} id=1
        call cudaLaunchKernel 8992..8997 id=2
        kernel gemm 9000..19000 id=2"""
    tool.write("a.json", trace_text(lines))
    assert tool.rows("steps", "a.json")[0]["median_ns"] == step_us * 1000


def test_a_host_that_waits_for_results_is_not_a_slow_host(tool):
    lines = """range ProfilerStep#1 0..18000
        call cudaLaunchKernel 400..405 id=1
        kernel gemm 8000..17900 id=1
        call cudaStreamSynchronize 7000..17905
        call cudaLaunchKernel 17910..17915 id=2
        kernel add 17920..18000 id=2"""
    tool.write("a.json", trace_text(lines))
    assert tool.rows("steps", "a.json")[0]["median_ns"] == 10_000_000


@pytest.mark.parametrize(
    "lines",
    [
        """range ProfilerStep#1 0..8200
        call cudaMemcpyAsync 100..8100 id=1
        copy HtoD 8000..8100 id=1 bytes=1000 pageable=1
        call cudaLaunchKernel 8110..8115 id=2
        range ProfilerStep#2 8200..18200""",
        """range ProfilerStep#1 0..200
        call cudaMemcpyAsync 10..15 id=1
        copy HtoD 18..118 id=1 stream=3
        call cudaLaunchKernel 100..105 id=2
        range ProfilerStep#2 200..18200""",
    ],
    ids=["in a pageable copy", "beside a prefetch"],
)
def test_diff_leaves_out_a_first_step_that_waited(tool, lines):
    lines += """
        kernel gemm 8120..18000 id=2
        call cudaLaunchKernel 18010..18015 id=3
        kernel gemm 18020..28000 id=3"""
    tool.write("a.json", trace_text(lines))
    means = {row["metric"]: row["new"] for row in tool.json("diff", "a.json", "a.json")["measures"]}
    assert means["step_ns"] == 10_000_000


@pytest.mark.parametrize(("name", "step_us"), [(DECODE, 10_000), (PREFILL, 410_000)])
def test_only_a_decode_step_can_wait_for_work_far_longer_than_itself(tool, name, step_us):
    lines = f"range '{name}' 0..900\n" + launches(10, 50, 400_000, 1000)
    tool.write("a.json", trace_text(lines))
    assert tool.rows("steps", "a.json")[0]["median_ns"] == step_us * 1000


def test_a_host_that_a_full_queue_paces_does_not_hide_a_backlog(tool):
    lines = "range ProfilerStep#1 0..21000\n" + launches(200, 102, 15_000, 100)
    tool.write("a.json", trace_text(lines))
    assert tool.rows("steps", "a.json")[0]["median_ns"] == 20_000_000
