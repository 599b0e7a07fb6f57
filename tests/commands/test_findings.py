"""Each kind of finding has a case that fires, with its cost, gain and culprit, and near misses."""

import json
import shlex

import pytest
from support.timeline import trace_text, write_timeline
from support.tool import PAIRS, note_kinds

A100 = {"name": "NVIDIA A100-SXM4-80GB", "numSms": 108, "computeMajor": 8, "computeMinor": 0}
H100 = {"name": "NVIDIA H100 80GB HBM3", "numSms": 132, "computeMajor": 9, "computeMinor": 0}
V100 = {"name": "Tesla V100-SXM2-32GB", "numSms": 80, "computeMajor": 7, "computeMinor": 0}
RTX = {"name": "NVIDIA GeForce RTX 4090", "numSms": 128, "computeMajor": 8, "computeMinor": 9}


def repeat(count, period, template):
    """Repeats events, each with the number of its round as its correlation id."""
    lines = []
    for n in range(count):
        for kind, name, start, end, *keys in template:
            t = 1 + n * period
            lines.append(f"{kind} '{name}' {t + start}..{t + end} id={n + 1} {' '.join(keys)}")
    return "\n".join(lines) + "\n"


def queued(work, rounds=10):
    """Kernels or copies of (name, microseconds, keys) that are all launched before they run."""
    lines, time = [], 1000
    for n, (name, length, *keys) in enumerate(work * rounds):
        kind = "copy" if name in ("HtoD", "DtoH", "DtoD") else "kernel"
        own = [key for key in keys if not key.startswith("op ")]
        for _, operator, *inputs in (key.split() for key in keys if key not in own):
            lines.append(f"op {operator} {990 + n * 4}..{993 + n * 4} {' '.join(inputs)}")
        lines.append(f"call cudaLaunchKernel {991 + n * 4}..{992 + n * 4} id={n + 1}")
        shape = "grid=[1080,1,1] block=[128,1,1] " + " ".join(own)
        lines.append(f"{kind} '{name}' {time}..{time + length} id={n + 1} {shape}")
        time += length
    return "\n".join(lines) + "\n"


def findings(tool, *arguments):
    rows = tool.rows("findings", *arguments)
    assert tool.json("summary", *arguments)["findings"] == rows
    for row in rows:
        program, *words = shlex.split(row["command"])
        assert program == "gputally" and tool.rows(*words)
    return rows


def kinds(tool, *arguments):
    return [row["kind"] for row in findings(tool, *arguments)]


def on_gpu(tool, gpu, text):
    trace = json.loads(trace_text(text))
    trace["deviceProperties"][0].update(gpu)
    tool.write("a.json", json.dumps(trace))
    return findings(tool, "a.json")


LAUNCH = ("call", "cudaLaunchKernel")
HEALTHY = queued([("gemm", 1000)], 100)
LOADING = [("range", "DataLoader", 0, 600), (*LAUNCH, 601, 604), ("kernel", "k", 610, 1000)]
ITEM = [("op", "aten::item", 6, 161), ("call", "cudaStreamSynchronize", 6, 160, "id=0")]
CHURN = [("call", "cudaFree", 6, 700, "id=0"), ("call", "cudaMalloc", 700, 990, "id=0")]
SLOW_HOST = [(*LAUNCH, 0, 5), ("kernel", "k", 10, 1000)]
LATE_START = "".join(
    f"call cudaLaunchKernel {n + 1}..{n + 2} id={n + 1}\n"
    f"kernel k {100 + 400 * n}..{400 + 400 * n} id={n + 1}\n"
    for n in range(10)
)

# The timeline, then the cost and the gain in microseconds, and the culprit.
FAULTS = {
    "data_loading": (repeat(10, 1000, LOADING), 9 * 600, 9 * 600, "DataLoader"),
    "launch_bound": (
        repeat(100, 10, [(*LAUNCH, 0, 6), ("kernel", "k", 7, 9)]),
        99 * 8,
        99 * 7,
        "cudaLaunchKernel",
    ),
    "blocking_sync": (
        repeat(10, 200, [(*LAUNCH, 0, 5), ("kernel", "k", 10, 150), *ITEM]),
        9 * 60,
        9 * 60,
        "cudaStreamSynchronize in aten::item",
    ),
    "allocator_churn": (
        repeat(10, 1000, [(*LAUNCH, 0, 5), ("kernel", "k", 10, 300), *CHURN]),
        9 * 710,
        10 * 707,
        "cudaFree",
    ),
    "host_bound": (
        repeat(10, 2000, SLOW_HOST) + "range prepare 10..1990\nrange prepare 2010..17990",
        9 * 1010,
        9 * 1009,
        "prepare",
    ),
    "launch_latency": (LATE_START, 9 * 100, 9 * 100, "k"),
    "stray_gap": (
        HEALTHY + "op aten::save 2000..899000\ncall cudaLaunchKernel 899990..899995 id=900\n"
        "kernel late 900000..900001 id=900",
        900000 - 101000,
        None,
        "aten::save",
    ),
    "exposed_communication": (queued([("k", 700), ("nccl", 300)]), 3000, 3000, "nccl"),
    "pageable_copy": (
        HEALTHY + "copy HtoD 101000..121000 bytes=9 pageable=1",
        20000,
        20000,
        "Memcpy HtoD",
    ),
    "exposed_copy": (queued([("k", 700), ("HtoD", 300, "bytes=9")]), 3000, 3000, "Memcpy HtoD"),
}


@pytest.mark.parametrize("extension", ["json", "sqlite"])
@pytest.mark.parametrize("kind", FAULTS)
def test_one_fault_gives_one_finding(tool, kind, extension):
    text, cost, gain, culprit = FAULTS[kind]
    path = write_timeline(tool.folder / f"it's a $run.{extension}", text)
    (row,) = findings(tool, path)
    assert (row["kind"], row["cost_ns"], row["culprit"]) == (kind, cost * 1000, culprit)
    assert row["gain_ns"] == (gain and pytest.approx(gain * 1000, rel=0.02))
    assert tool.run(path).stdout.splitlines()[-1].startswith("  gputally ")


@pytest.mark.parametrize(
    "text",
    [
        HEALTHY,
        HEALTHY + "range DataLoader 2000..50000",
        HEALTHY + "kernel nccl 1100..90000 stream=8",
        HEALTHY + "copy HtoD 1100..90000 bytes=9 stream=8",
        HEALTHY + "call cudaDeviceSynchronize 2000..101005",
        HEALTHY + repeat(20, 100, [("call", "cudaFree", 2000, 2001, "id=0")]),
        HEALTHY + "memory 500000000 5 total=500000000",
        repeat(100, 1000, [(*LAUNCH, 0, 5), ("kernel", "k", 10, 950)]),
        repeat(10, 1050, [(*LAUNCH, 0, 5), ("kernel", "k", 10, 1030)])
        + repeat(10, 1050, [("call", "cudaStreamSynchronize", 6, 1035, "id=0")]),
    ],
    ids=["plain", "loader", "comm", "copy", "last sync", "frees", "half full", "host", "syncs"],
)
def test_no_finding_without_harm(tool, text):
    write_timeline(tool.folder / "a.json", text)
    assert findings(tool, "a.json") == []
    assert tool.run("findings", "a.json").stdout.startswith("Nothing to fix was found.\n")


def test_silence_says_what_was_checked_and_where_the_time_goes(tool):
    write_timeline(tool.folder / "a.json", queued([("gemm", 750), ("softmax", 250)]))
    result = tool.json("findings", "a.json")
    assert [(row["part"], row["percent"]) for row in result["largest"]] == [
        ("gemm", 75),
        ("softmax", 25),
    ]
    checked = {row["kind"]: row["blind_spot"] for row in result["checked"]}
    assert len(checked) == 20 and checked["data_loading"] is None
    assert "no memory events" in checked["out_of_memory"]
    text = tool.run("findings", "a.json").stdout
    assert "Most of the GPU's time: gemm 75.0%, softmax 25.0%." in text
    assert "Checked: data_loading," in text and "Not fully checked: small_grid;" in text


def test_small_causes_of_idle_time_add_up_to_a_finding(tool):
    sync = ("call", "cudaStreamSynchronize", 6, 890, "id=0")
    text = repeat(20, 1000, [(*LAUNCH, 0, 5), ("kernel", "k", 10, 885)])
    write_timeline(tool.folder / "a.json", text + repeat(2, 1000, [sync]))
    (row,) = findings(tool, "a.json")
    assert (row["kind"], row["cost_ns"]) == ("host_bound", 19 * 125 * 1000)


def test_a_loop_that_is_named_after_its_loader_is_not_loading(tool):
    text = repeat(10, 2000, SLOW_HOST) + "range train_dataloader_loop 0..20000"
    write_timeline(tool.folder / "a.json", text)
    assert kinds(tool, "a.json") == ["host_bound"]


def test_untraced_host_work_is_placed_by_the_next_kernel(tool):
    write_timeline(tool.folder / "a.json", repeat(10, 2000, SLOW_HOST))
    assert findings(tool, "a.json")[0]["culprit"] == "untraced code before k"


def test_the_source_line_is_named(tool):
    frame = ("frame", "train.py(12): log_metrics", 7, 1990)
    write_timeline(tool.folder / "a.json", repeat(10, 2000, [*SLOW_HOST, frame]))
    assert findings(tool, "a.json")[0]["culprit"] == "train.py(12): log_metrics"


def test_a_library_that_starts_up_in_cudafree_is_no_churn(tool):
    frees = repeat(10, 1000, [(*LAUNCH, 0, 5), ("kernel", "k", 10, 999)])
    frees += repeat(10, 1000, [("call", "cudaFree", 6, 8, "id=0")])
    for t in (11000, 31000):
        frees += f"call cudaFree {t}..{t + 19000}\nkernel k {t + 19010}..{t + 19999} id={t}\n"
        frees += f"call cudaLaunchKernel {t + 19001}..{t + 19005} id={t}\n"
    write_timeline(tool.folder / "a.json", frees)
    (row,) = findings(tool, "a.json")
    assert (row["kind"], row["culprit"]) == ("host_bound", "cudaFree")
    assert "needed only once" in row["message"]


def test_churn_is_found_behind_a_start_up(tool):
    text = repeat(10, 1000, [(*LAUNCH, 90000, 90005), ("kernel", "k", 90010, 90300)])
    text += repeat(
        10, 1000, [(kind, name, 90000 + a, 90000 + b, "id=0") for kind, name, a, b, _ in CHURN]
    )
    write_timeline(tool.folder / "a.json", text + "call cudaFree 1..89000")
    assert kinds(tool, "a.json") == ["allocator_churn"]


def test_long_work_after_a_sync_is_not_the_syncs_fault(tool):
    step = [(*LAUNCH, 0, 5), ("kernel", "k", 10, 150), *ITEM]
    write_timeline(tool.folder / "a.json", repeat(9, 2000, [*step, ("range", "save", 162, 1999)]))
    assert [(r["kind"], r["culprit"]) for r in findings(tool, "a.json")] == [("host_bound", "save")]
    write_timeline(tool.folder / "a.json", repeat(9, 250, [*step, ("range", "log", 162, 249)]))
    (row,) = findings(tool, "a.json")
    assert row["kind"] == "blocking_sync" and "waited mostly for log" in row["message"]
    assert row["gain_is_ceiling"]


def test_a_rare_stall_is_not_the_fault_of_the_sync_before_it(tool):
    lines, t = [], 1
    for n in range(1, 10):
        lines += [
            f"call cudaLaunchKernel {t}..{t + 5} id={n}",
            f"kernel k {t + 10}..{t + 9000} id={n}",
            f"call cudaDeviceSynchronize {t + 6}..{t + 9005}",
        ]
        t += 9010
        if n % 3 == 1:
            lines.append(f"range save {t}..{t + 8000}")
            t += 8001
    write_timeline(tool.folder / "a.json", "\n".join(lines))
    assert [(r["kind"], r["culprit"]) for r in findings(tool, "a.json")] == [("host_bound", "save")]


def test_gpus_that_take_turns(tool):
    def write(wait):
        lines = []
        for n in range(20):
            t = 1 + 1000 * n if wait else 1 + 1000 * (n - n % 2) // 2 + n % 2 * 6
            lines.append(f"call cudaLaunchKernel {t}..{t + 2} id={n + 1}")
            lines.append(f"kernel k {t + 4}..{t + 990} id={n + 1} device={n % 2}")
            lines += [f"call cudaDeviceSynchronize {t + 3}..{t + 995}"] * wait
        write_timeline(tool.folder / "a.json", "\n".join(lines))

    write(True)
    assert kinds(tool, "a.json") == ["serial_gpus"]
    write(False)
    assert kinds(tool, "a.json") == []


def test_hidden_pageable_copies_do_not_excuse_exposed_ones(tool):
    hidden = repeat(10, 1000, [("copy", "HtoD", 1100, 1500, "pageable=1", "stream=8", "id=0")])
    write_timeline(tool.folder / "a.json", queued([("k", 700), ("DtoD", 300)]) + hidden)
    assert [(r["kind"], r["cost_ns"]) for r in findings(tool, "a.json")] == [("exposed_copy", 3e6)]


def test_a_selection_leaves_out_the_idle_time_before_other_work(tool):
    second = [("call", "cudaLaunchKernel", 605, 606, "id=0"), ("kernel", "j", 1000, 1001, "id=0")]
    write_timeline(tool.folder / "a.json", repeat(10, 1001, [*LOADING, *second]))
    assert kinds(tool, "a.json") == ["data_loading"]
    assert kinds(tool, "a.json", "--match", "j") == []


def test_graphs_are_not_advised_for_work_that_is_in_graphs(tool):
    nodes = repeat(100, 10, [("kernel", "node", 6, 8, "id=1")])
    write_timeline(tool.folder / "a.json", nodes + "call cudaGraphLaunch 1..4 id=1")
    (row,) = findings(tool, "a.json")
    assert row["kind"] == "launch_latency" and "fuse the small ones" in row["message"]


def test_warm_up_is_set_apart(tool):
    first = "range ProfilerStep#0 1..50000\n" + repeat(10, 4900, [(*LAUNCH, 0, 5), *CHURN])
    first += repeat(10, 4900, [("kernel", "k", 10, 20)])
    for n in range(1, 4):
        t = 49000 + 1000 * n
        first += f"range ProfilerStep#{n} {t}..{t + 1000}\nkernel k {t + 10}..{t + 999} id={t}\n"
        first += f"call cudaLaunchKernel {t + 1}..{t + 5} id={t}\n"
    write_timeline(tool.folder / "a.json", first)
    (row,) = findings(tool, "a.json")
    assert (row["kind"], row["culprit"], row["gain_ns"]) == ("stray_gap", "the first step", None)
    assert "--from 50.000ms" in row["message"]


def test_work_from_before_the_capture_is_not_blamed_on_the_host(tool):
    early = "call cudaLaunchKernel 1..2 id=900\nkernel first 3..4 id=900 stream=9\n"
    late = repeat(60, 1, [(*LAUNCH, 10, 10.5)]) + repeat(60, 100, [("kernel", "k", 9000, 9100)])
    write_timeline(tool.folder / "a.json", early + late)
    (row,) = findings(tool, "a.json")
    assert row["kind"] == "stray_gap" and "before the profiler started" in row["message"]


def test_advice_is_withheld_where_the_path_is_unexplained(tool):
    unlaunched = repeat(10, 3000, [("kernel", "k", 0, 1000), ("kernel", "nccl", 1000, 1500)])
    write_timeline(tool.folder / "a.json", unlaunched + "call cudaGetDevice 1..2 id=99")
    result = tool.json("findings", "a.json")
    assert result["rows"] == [] and "unexplained" in note_kinds(result)
    assert "Nothing to fix" not in tool.run("findings", "a.json").stdout


SGEMM = "ampere_sgemm_128x64_nn"
SOFTMAX = "void softmax_warp_forward<float, float, float, 7, false, false>(float*)"
LOG_SOFTMAX = SOFTMAX.replace("7, false", "7, true")
GEMM = ("ampere_fp16_s16816gemm_fp16_128x128_ldg8_f2f_nn", 100)
MUL, ADD, TANH = (
    (f"void at::native::vectorized_elementwise_kernel<4, at::native::{name}Functor>()", 100)
    for name in ("Mul", "Add", "Tanh")
)
FOREACH = "void at::native::multi_tensor_apply_kernel<TensorListMetadata<3>, {}Functor<float>>()"
MEAN = ("void at::native::reduce_kernel<512, 1, at::native::MeanOps>()", 100)
MISALIGNED = "cutlass_75_tensorop_f16_s1688gemm_f16_256x128_nn_align1"


def product(size, time, kernel="nvjet_hsh_128x128_NNT"):
    shapes = f"Input+Dims=[[{size},{size}],[{size},{size}]]"
    return (kernel, time, f"""op aten::mm {shapes} 'Input+type=["c10::Half","c10::Half"]'""")


def with_operator(kernel, name):
    return (*kernel, f"op {name}")


# The GPU and its work, then the kind, the gain in microseconds of ten rounds, and words of advice.
KERNEL_FAULTS = [
    (A100, [(SGEMM, 800)], "fp32_matmul", 7000, "TF32"),
    ({}, [("sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_ffma", 800)], "fp32_matmul", 7000, "TF32"),
    (RTX, [("cutlass_80_simt_sgemm_128x32_8x5_nn_align1", 800)], "fp32_matmul", 4000, "16-bit"),
    (A100, [GEMM, MUL, (SOFTMAX, 100), GEMM], "unfused_attention", 3900, "scaled_dot_product"),
    (A100, [GEMM, MUL, ADD, TANH], "unfused_elementwise", 2000, "torch.compile"),
    (
        A100,
        [GEMM, ("void nchwToNhwcKernel<__half>()", 50)],
        "layout_conversion",
        500,
        "channels_last",
    ),
    (A100, [GEMM, MUL, MEAN, ADD], "unfused_elementwise", 2000, "torch.compile"),
    (A100, [(FOREACH.format("PointwiseOp"), 100)], "unfused_elementwise", 650, "fused=True"),
    (A100, [(MISALIGNED, 100)], "slow_matmul", 500, "multiples of 8"),
    (H100, [GEMM], "slow_matmul", 500, "older architecture"),
    (A100, [product(4096, 4405)], "slow_matmul", 39645, "10.0% of it"),
    (A100, [product(4095, 4402)], "slow_matmul", 39618, "odd size"),
    (A100, [("scan", 1080, "grid=[4,2,1]")], "small_grid", 10000, "8 blocks for 108 SMs"),
    (A100, [(GEMM[0], 1080, "grid=[110,1,1] shared=100000")], "small_grid", 5300, "last wave"),
]


@pytest.mark.parametrize(("gpu", "work", "kind", "gain", "advice"), KERNEL_FAULTS)
def test_kernels_that_could_be_faster(tool, gpu, work, kind, gain, advice):
    (row,) = on_gpu(tool, gpu, queued(work))
    assert row["kind"] == kind and advice in row["message"]
    assert row["gain_ns"] == pytest.approx(gain * 1000, rel=0.01) and row["culprit"]


NEAR_MISSES = {
    "no TF32 on Volta": (V100, [("volta_sgemm_128x64_nn", 800)]),
    "TF32": (A100, [("cutlass_80_tensorop_s1688gemm_128x256_32x3_nn_align4", 800)]),
    "FP64": (A100, [("cutlass_80_simt_dgemm_64x64_8x3_nn_align1", 800)]),
    "FP64 on tensor cores": (A100, [("cutlass_80_tensorop_d884gemm_64x64_16x4_nn_align1", 800)]),
    "a loss": (A100, [GEMM, (LOG_SOFTMAX, 100), GEMM]),
    "a router": (A100, [GEMM, (SOFTMAX, 100), ("gatherTopK", 5), GEMM]),
    "a classifier": (A100, [with_operator(GEMM, "aten::addmm"), (SOFTMAX, 100)]),
    "a small router": (A100, [GEMM, (SOFTMAX.replace(" 7,", " 3,"), 100), GEMM]),
    "TF32 on Hopper": (H100, [("cutlass_80_tensorop_s1688gemm_128x256_32x3_nn_align4", 800)]),
    "clipping": (A100, [GEMM, (FOREACH.format("BinaryOpScalar"), 100)]),
    "a small softmax": (A100, [GEMM, (SOFTMAX, 3), GEMM]),
    "two elementwise kernels": (A100, [GEMM, MUL, ADD]),
    "one kernel again and again": (A100, [ADD]),
    "fused kernels": (A100, [(f"triton_poi_fused_add_{n}", 100) for n in range(3)]),
    "concatenation": (A100, [GEMM, ("CatArrayBatchedCopy", 50)]),
    "wide loads": (A100, [("cutlass_80_tensorop_i16832gemm_s8_128x64_tn_align16", 100)]),
    "Ampere's kernels on Ada": (RTX, [GEMM]),
    "near the roofline": (H100, [product(4096, 200, GEMM[0])]),
    "most SMs": (A100, [("scan", 1000, "grid=[96,1,1]")]),
    "a short kernel": (A100, [("scan", 10, "grid=[1,1,1]")]),
    "a kernel that waits": (A100, [("spin_kernel", 1000, "grid=[1,1,1]")]),
}


@pytest.mark.parametrize("case", NEAR_MISSES)
def test_kernels_that_only_look_slow(tool, case):
    gpu, work = NEAR_MISSES[case]
    assert on_gpu(tool, gpu, queued(work)) == []


def test_small_grids_that_run_side_by_side_fill_the_gpu(tool):
    beside = repeat(10, 1000, [("kernel", "other", 1000, 1999, "stream=8", "id=0")])
    assert on_gpu(tool, A100, queued([("scan", 1000, "grid=[8,1,1]")]) + beside) == []


def test_a_faster_kernel_gains_nothing_while_the_host_limits_the_run(tool):
    rows = on_gpu(tool, A100, repeat(10, 2000, [(*LAUNCH, 0, 5), ("kernel", SGEMM, 10, 25)]))
    assert [row["kind"] for row in rows] == ["host_bound"]
    kernel = ("kernel", SGEMM, 10, 1000, "grid=[999,1,1]")
    host, fp32 = on_gpu(tool, A100, repeat(50, 2000, [(*LAUNCH, 0, 5), kernel]))
    assert (host["kind"], fp32["kind"]) == ("host_bound", "fp32_matmul")
    assert fp32["gain_pct"] < 1 and "something else limits the run" in fp32["message"]


@pytest.mark.parametrize(
    ("pair", "kind"),
    [
        ("attention", "unfused_attention"),
        ("graphs", "launch_bound"),
        ("tf32", "fp32_matmul"),
        ("workers", "data_loading"),
    ],
)
def test_the_first_finding_foretells_a_real_fix(tool, pair, kind):
    before, after = (PAIRS / f"{pair}_{when}.json.gz" for when in ("before", "after"))
    gained = tool.rows("steps", before)[0]["total_ns"] - tool.rows("steps", after)[0]["total_ns"]
    first = tool.rows("findings", before)[0]
    assert first["kind"] == kind and first["gain_ns"] == pytest.approx(gained, rel=0.06)
    assert kind not in [row["kind"] for row in tool.rows("findings", after)]


def write_job(tool, late_ranks_of_step, hidden=False):
    for rank in range(4):
        lines = [f"rank {rank}"]
        for step in range(8):
            t = 1 + 1000 * step
            arrival = t + (990 if rank in late_ranks_of_step(step) else 700)
            lines += [f"kernel k {t}..{arrival}", f"kernel nccl_AllReduce {arrival}..{t + 1000}"]
            lines += [f"kernel beside {arrival}..{t + 1000} stream=8"] * hidden
        write_timeline(tool.folder / "run" / f"{rank}.json", "\n".join(lines))


def test_a_straggler_is_not_blamed_on_the_network(tool):
    write_job(tool, lambda step: [2])
    (row,) = findings(tool, "run")
    assert (row["kind"], row["rank"], row["culprit"]) == ("straggler", 2, "rank 2")
    assert row["cost_ns"] == row["gain_ns"] == 8 * 290 * 1000


def test_taking_turns_is_not_straggling(tool):
    write_job(tool, lambda step: [step % 4])
    (row,) = findings(tool, "run")
    assert row["kind"] == "exposed_communication" and "take turns" in row["message"]
    assert row["gain_ns"] == 8 * (3 * 290) // 4 * 1000


def test_one_rank_alone_cannot_tell_waiting_from_transfer(tool):
    write_job(tool, lambda step: [2])
    assert "not among the inputs" in findings(tool, "run/0.json")[0]["message"]


def test_equally_slow_ranks_straggle_together(tool):
    write_job(tool, lambda step: [1, 3])
    (row,) = findings(tool, "run")
    assert (row["kind"], row["cost_ns"]) == ("straggler", 8 * 290 * 1000)
    assert row["message"].startswith("Rank 1 and 1 more")


def test_waiting_behind_compute_costs_nothing(tool):
    write_job(tool, lambda step: [2], hidden=True)
    assert findings(tool, "run") == []


def test_a_loader_costs_nothing_on_a_rank_that_would_wait_anyway(tool):
    for rank, (loaded, computed) in enumerate([(200, 500), (1, 950)]):
        step = [("range", "DataLoader", 0, loaded), (*LAUNCH, loaded, loaded + 2)]
        step += [("kernel", "k", loaded + 4, computed)]
        text = repeat(10, 1000, step)
        for n in range(10):
            t = 1 + 1000 * n
            text += f"call cudaLaunchKernel {t + 210}..{t + 212} id={100 + n}\n"
            text += f"kernel nccl_AllReduce {t + computed}..{t + 990} id={100 + n}\n"
            text += f"call cudaDeviceSynchronize {t + 220}..{t + 995}\n"
        write_timeline(tool.folder / "run" / f"{rank}.json", f"rank {rank}\n{text}")
    assert kinds(tool, "run") == ["straggler"]
    assert "data_loading" in kinds(tool, "run/0.json")


def test_memory_trouble(tool):
    full = FAULTS["pageable_copy"][0] + "\nmemory 950000000 5 total=950000000 address=1"
    failed = full + "\nop aten::empty 8..10\noom 99000000 9 total=950000000"
    write_timeline(tool.folder / "full.json", full)
    write_timeline(tool.folder / "failed.json", failed)
    assert kinds(tool, "full.json") == ["pageable_copy", "memory_near_capacity"]
    assert kinds(tool, "failed.json") == ["out_of_memory", "pageable_copy"]
    assert findings(tool, "failed.json")[0]["culprit"] == "aten::empty"


def test_memory_that_is_full_on_purpose_and_hardly_grows_is_no_trouble(tool):
    write_timeline(tool.folder / "a.json", "kernel k 1..9\nmemory 90000 5 total=950000000")
    assert findings(tool, "a.json") == []


def test_the_command_repeats_the_selection_and_no_absolute_path(tool):
    outside = write_timeline(tool.home / "a.json", repeat(10, 2000, SLOW_HOST))
    (row,) = tool.rows("findings", outside, "--from", "2ms", "--exclude", "a b*")
    assert row["command"] == "gputally gaps a.json --by host_activity --from 2ms --exclude 'a b*'"


def test_names_stay_text(tool):
    name = "\x1b[31m%s" + "é" * 200
    write_timeline(tool.folder / "a.json", queued([("k", 700), (f"nccl{name}", 300)]))
    assert "\x1b" not in tool.run("findings", "a.json").stdout
    assert tool.rows("findings", "a.json")[0]["culprit"].endswith("é...")


@pytest.mark.parametrize(
    ("name", "lead_us", "kinds"),
    [
        ("enumerate(DataLoader)", 50_000, ["data_loading"]),
        ("enumerate(DataLoader)", 2000, ["data_loading"]),
        ("tokenise", 50_000, ["host_bound"]),
        ("tokenise", 2000, []),
    ],
)
def test_an_only_step_is_judged_before_its_first_work_too(tool, name, lead_us, kinds):
    lines = f"""range ProfilerStep#1 1..{lead_us + 20}
        range {name} 1..{lead_us + 1}
        call cudaLaunchKernel {lead_us + 2}..{lead_us + 7} id=1
        kernel gemm {lead_us + 10}..{lead_us + 20_010} id=1"""
    tool.write("a.json", trace_text(lines))
    rows = tool.rows("findings", "a.json")
    assert [row["kind"] for row in rows] == kinds
    for row in rows:
        assert row["culprit"] == name
        assert [row["cost_ns"], row["gain_ns"]] == pytest.approx([lead_us * 1000] * 2, abs=15_000)
        assert name in tool.run(*shlex.split(row["command"])[1:]).stdout


def test_a_step_that_is_selected_alone_keeps_its_loading(tool):
    selection = ["--range", "ProfilerStep", "--occurrence", "2"]
    first = tool.rows("findings", PAIRS / "workers_before.json.gz", *selection)[0]
    assert first["kind"] == "data_loading" and first["gain_pct"] == pytest.approx(55.7, abs=1)


def test_a_selected_step_is_not_given_the_gain_of_the_next(tool):
    """Each load takes 394 us, of which the kernel of the step before hides all but 94 us."""
    lines = []
    for n, t in enumerate(range(1, 2000, 400)):
        lines += [
            f"range ProfilerStep#{n} {t}..{t + 400}",
            f"range DataLoader {t}..{t + 394}",
            f"call cudaLaunchKernel {t + 395}..{t + 399} id={n + 1}",
            f"kernel gemm {t + 400}..{t + 700} id={n + 1}",
        ]
    write_timeline(tool.folder / "a.json", "\n".join(lines))
    [row] = tool.rows("findings", "a.json", "--range", "ProfilerStep", "--occurrence", "2")
    assert row["kind"] == "data_loading" and row["gain_ns"] == pytest.approx(94_000, abs=2000)


def test_an_only_step_may_load_its_data_last_and_use_two_gpus(tool):
    lines = """range ProfilerStep#1 1..60001
        call cudaLaunchKernel 2..7 id=1
        kernel gemm 10..10000 id=1
        call cudaLaunchKernel 8..13 id=2
        kernel gemm 16..10000 id=2 device=1
        call cudaDeviceSynchronize 14..10001
        range enumerate(DataLoader) 10001..60001"""
    tool.write("a.json", trace_text(lines))
    (row,) = tool.rows("findings", "a.json")
    assert row["kind"] == "data_loading" and row["gain_ns"] == pytest.approx(5e7, rel=0.01)
    assert "DataLoader" in tool.run(*shlex.split(row["command"])[1:]).stdout
