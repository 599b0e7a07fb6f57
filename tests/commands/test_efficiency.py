"""FLOPs, bytes, rooflines and occupancy, against worked examples and real traces."""

import json
from collections import Counter

import pytest
from support.operators import NO_INPUT, call, kernel_only, tensor, write_operators
from support.timeline import write_timeline
from support.tool import PAIRS, note_kinds

HALF, BF16, FP8 = "c10::Half", "c10::BFloat16", "c10::Float8_e4m3fn"
COUNTED_TRACES = [
    "a100_memory_bs128",
    "b200_inference_eager",
    "mi300_resnet_ddp",
    "mi300_torch_compile",
    "mid2021_resnet50_workers0",
]


def half(*sizes, **options):
    return tensor(*sizes, type=HALF, **options)


def efficiency(tool, *calls, options=(), **header):
    write_operators(tool.folder / "a.json", calls, **header)
    return tool.json("efficiency", "a.json", *options)


def only_row(tool, *calls, **keywords):
    (row,) = efficiency(tool, *calls, **keywords)["rows"]
    return row


def convolution(x, w, bias=NO_INPUT, stride=1, padding=0, dilation=1, transposed=False, groups=1):
    arguments = [[stride] * 2, [padding] * 2, [dilation] * 2, transposed, [0, 0], groups]
    return call("aten::convolution", x, w, bias, *arguments)


def convolution_backward(y, x, w, mask, transposed=False):
    arguments = [[0], [1, 1], [0, 0], [1, 1], transposed, [0, 0], 1, mask]
    return call("aten::convolution_backward", y, x, w, *arguments)


FLASH = "aten::_scaled_dot_product_flash_attention"
Q, K = half(2, 4, 16, 8), half(2, 4, 32, 8)  # 2,048 and 4,096 bytes
X, W, Y = tensor(2, 4, 8, 8), tensor(6, 4, 3, 3), tensor(2, 6, 6, 6)  # 2,048, 864 and 1,728 bytes
PASS = 2 * (2 * 6 * 6 * 6) * (4 * 3 * 3)
A, B = tensor(2, 3), tensor(3, 5)
COUNTS = {
    "mm": (call("aten::mm", A, B), 60, 4 * (6 + 15 + 10)),
    "mm with out": (call("aten::mm", A, B, tensor(2, 5)), 60, 4 * (6 + 15 + 10)),
    "bmm": (call("aten::bmm", half(7, 2, 3), half(7, 3, 5)), 420, 2 * 7 * 31),
    "addmm": (call("aten::addmm", tensor(5), A, B, 1, 1), 60, 4 * 36),
    "addmm with a broadcast addend": (
        call("aten::addmm", tensor(2, 5, strides=[0, 1]), A, B, 1, 1),
        60,
        4 * 36,
    ),
    "baddbmm that ignores its addend": (
        call("aten::baddbmm", tensor(1, 2, 5), tensor(1, 2, 3), tensor(1, 3, 5), 0.0, 1),
        60,
        4 * 31,
    ),
    "addmv": (call("aten::addmv_", tensor(2), A, tensor(3), 1, 1), 12, 4 * (2 + 6 + 3 + 2)),
    "dot": (call("aten::dot", tensor(9), tensor(9)), 18, 4 * 19),
    "int8": (
        call("aten::_int_mm", tensor(2, 3, type="signed char"), tensor(3, 5, type="signed char")),
        60,
        21 + 4 * 10,
    ),
    "fp8 to float": (
        call(
            "aten::_scaled_mm", tensor(2, 3, type=FP8), tensor(3, 5, type=FP8), *[NO_INPUT] * 4, 6
        ),
        60,
        21 + 4 * 10,
    ),
    "fp8 to an unstated type": (
        call("aten::_scaled_mm", tensor(2, 3, type=FP8), tensor(3, 5, type=FP8)),
        60,
        21 + 2 * 10,
    ),
    "convolution": (convolution(X, W, tensor(6)), PASS, 2048 + 864 + 24 + 1728),
    "strided and dilated": (
        convolution(X, W, stride=2, padding=1, dilation=2),
        PASS // 4,
        2048 + 864 + 1728 // 4,
    ),
    "grouped": (convolution(X, tensor(6, 2, 3, 3), groups=2), PASS // 2, 2048 + 432 + 1728),
    "transposed": (convolution(Y, W, transposed=True), PASS, 1728 + 864 + 2048),
    "all gradients": (convolution_backward(Y, X, W, [True] * 3), 2 * PASS, 1728 + 2 * 2912 + 24),
    "one gradient": (convolution_backward(Y, X, W, [False, True, False]), PASS, 1728 + 2912),
    "transposed gradient": (
        convolution_backward(X, Y, W, [True, False, False], transposed=True),
        PASS,
        2048 + 1728 + 864,
    ),
    "attention": (call(FLASH, Q, K, K, 0.0, False), 2 * 128 * 32 * 16, 2 * 2048 + 2 * 4096),
    "causal attention": (call(FLASH, Q, Q, Q, 0.0, True), 128 * 16 * 16, 4 * 2048),
    "attention backward": (
        call(FLASH + "_backward", Q, Q, K, K, Q, *[NO_INPUT] * 5, 0.0, False),
        2 * 128 * 32 * 40,
        4 * 2048 + 4 * 4096,
    ),
    "sequence before heads": (
        call("aten::_flash_attention_forward", Q, Q, Q, NO_INPUT, NO_INPUT, 4, 4, 0.0, False),
        2 * 128 * 4 * 16,
        4 * 2048,
    ),
    "gradients as arguments": (
        call("flash_attn::_flash_attn_backward", *[Q] * 5, NO_INPUT, Q, Q, Q, 0.0, 1.0, True, -1),
        128 * 4 * 40,
        8 * 2048,
    ),
    "variable lengths": (
        call("aten::_flash_attention_forward", *[half(64, 4, 8)] * 3, tensor(3), tensor(3)),
        None,
        None,
    ),
    "grouped product": (call("aten::_grouped_mm", half(8, 4), half(2, 4, 4)), None, None),
    "broadcast": (call("aten::add", half(4, 8), tensor(1, 8), 1), None, 64 + 32 + 128),
    "a Python number": (call("aten::mul", half(4, 8), tensor(type="double")), None, 128),
    "a mask": (call("aten::where", tensor(8, type="bool"), half(8), half(8)), None, 8 + 48),
    "in place": (call("aten::add_", half(8), tensor(8), 1), None, 16 + 32 + 16),
    "with out": (call("aten::abs", half(8), half(0)), None, 32),
    "comparison": (call("aten::lt", tensor(8), 1), None, 32 + 8),
    "cast": (call("aten::copy_", half(8), tensor(8, strides=[0]), False), None, 16 + 4),
    "fill": (call("aten::fill_", half(8), 0), None, 16),
    "norm": (call("aten::native_layer_norm", tensor(4, 8), [8], tensor(8), tensor(8)), None, 320),
    "reduction": (call("aten::sum", tensor(4, 8), [0]), None, 128),
    "gather": (call("aten::index_select", tensor(1000, 8), 0, tensor(2)), None, None),
    "copy from the host": (call("aten::copy_", half(8), half(8), kernel="HtoD"), None, None),
    "triton": (call("triton_poi_fused_add_0", half(8), tensor(8), 8), None, 48),
    "a template without counts": (call("triton_tem_fused_mm_0", A, B), None, None),
    "Inductor's counts": (
        call("triton_tem_fused_mm_0", A, B, kernel_flop=60, kernel_num_gb=1.24e-7),
        60,
        124,
    ),
    "sparse": (call("aten::mm", A, B, kernel="cusparse::csrmm_alg2_kernel"), None, None),
    "sizes that misfit": (call("aten::mm", A, A), None, None),
    "no broadcast": (call("aten::add", A, B, 1), None, None),
    "a kernel larger than its input": (convolution(tensor(2, 4, 2, 2), W), None, None),
    "stride 0": (convolution(X, W, stride=0), None, None),
    "too many FLOPs": (call("aten::mm", *[tensor(2**21, 2**21)] * 2), None, None),
    "too many bytes": (call("aten::relu", tensor(2**31, 2**31)), None, None),
    "huge padding": (convolution(X, W, padding=2**62), None, None),
}


@pytest.mark.parametrize("name", COUNTS)
def test_counts(tool, name):
    operator, flops, size = COUNTS[name]
    row = only_row(tool, operator)
    assert (row["flops"], row["bytes"], row["flag"]) == (flops, size, None)


@pytest.mark.parametrize(
    "shapes",
    [
        [],
        [[2, 3]],
        [[], []],
        [[-2, 3], [3, 5]],
        [[2.5, 3], [3, 5]],
        [["a", 3], [3, 5]],
        [[2, [3]], [3, 5]],
        [[[2, 3]], [[3, 5]]],
        [[10**30, 3], [3, 5]],
        [[1] * 40, [1] * 40],
        [2, 3],
        "[[2, 3], [3, 5",
        '"]]],[',
        {"a": 1},
        None,
    ],
)
def test_malformed_shapes_are_not_counted(tool, shapes):
    names = ["aten::mm", "aten::convolution", "aten::convolution_backward", FLASH]
    result = efficiency(tool, *(call(name, A, B, **{"Input Dims": shapes}) for name in names))
    assert [row["flops"] for row in result["rows"]] == [None] * 4
    assert result["totals"][0]["coverage_pct"] == 0


def test_a_sum_beyond_64_bits_is_null_and_keeps_its_rate(tool):
    row = only_row(tool, *[call("aten::mm", *[tensor(2**20, 2**20)] * 2, us=1)] * 8)
    assert (row["flops"], row["tflops"]) == (None, 2**61 / 1e6)


@pytest.mark.parametrize(
    ("operator", "flops"),
    [
        (call(FLASH, Q, K, K, 0.0, True), 2 * 128 * 32 * 16),
        (call(FLASH, Q, Q, Q), 2 * 128 * 16 * 16),
        (call("aten::convolution_backward", Y, X, W), 2 * PASS),
    ],
)
def test_upper_bounds_are_marked(tool, operator, flops):
    row = only_row(tool, operator)
    assert (row["flops"], row["flag"]) == (flops, "upper_bound")


def test_the_inner_operator_of_autocast_is_counted(tool):
    inner = [call("aten::copy_", half(2, 3), A, us=2), call("aten::mm", half(2, 3), half(3, 5))]
    rows = efficiency(tool, call("aten::mm", A, B, kernel=None, inner=inner))["rows"]
    assert [(r["operator"], r["dtype"], r["gpu_ns"], r["flops"]) for r in rows] == [
        ("aten::mm", HALF, 100_000, 60),
        ("aten::copy_", f"{HALF}, float", 2000, None),
    ]


def test_all_work_under_a_convolution_is_its_own(tool):
    inner = [call("aten::mm", A, B, us=7), call("aten::add_", Y, tensor(1, 6, 1, 1), us=3)]
    row = only_row(tool, call("aten::convolution", X, W, kernel=None, inner=inner))
    assert (row["gpu_ns"], row["flops"]) == (10_000, PASS)  # the bias's addition tells the output


def test_a_convolution_without_scalars_takes_its_output_from_the_backward_pass(tool):
    forward = call("aten::convolution", X, W, **{"Sequence number": 5})
    backward = call("ConvolutionBackward0", Y, kernel=None, **{"Sequence number": 5})
    assert only_row(tool, forward, backward)["flops"] == PASS
    assert only_row(tool, forward)["flops"] is None


LARGE = tensor(1000, 1000)  # a product of two is 2e9 FLOPs, and takes 100 us unless stated


@pytest.mark.parametrize(
    ("kernel", "us", "precision", "percent", "flag"),
    [
        ("ampere_sgemm_128x64_nn", 200, "fp32", 100 * 10 / 19.5, None),
        ("cutlass_80_tensorop_s1688gemm_128x128_32x3_nn_align4", 200, "tf32", 100 * 10 / 156, None),
        ("unheard_of", 200, "fp32", 100 * 10 / 19.5, None),
        ("unheard_of", 50, "tf32", 100 * 40 / 156, None),
        ("winograd_128x128", 50, "fp32", 100 * 40 / 19.5, "over_peak"),
    ],
)
def test_tf32_is_told_by_name_or_by_rate(tool, kernel, us, precision, percent, flag):
    row = only_row(tool, call("aten::mm", LARGE, LARGE, kernel=kernel, us=us))
    assert (row["precision"], row["bound"], row["flag"]) == (precision, "compute", flag)
    assert row["roofline_pct"] == pytest.approx(percent)


def test_an_unknown_gpu_has_rates_until_peaks_are_given(tool):
    def answer(*options):
        result = efficiency(tool, call("aten::mm", LARGE, LARGE), gpu="Novel", options=options)
        row = result["rows"][0]
        assert (row["tflops"], row["gb_per_s"]) == (20, 120)
        return row["roofline_pct"], row["bound"], "unknown_peak" in note_kinds(result)

    assert answer() == (None, None, True)
    assert answer("--peak", "gb_per_s=1000") == (None, None, True)
    assert answer("--peak", "40") == (50, None, False)
    assert answer("--peak", "fp32=40,gb_per_s=1000") == (50, "compute", False)
    assert answer("--peak", "fp32=40", "--peak", "gb_per_s=150") == (80, "memory", False)
    assert answer("--peak", "MI250X,fp32=80") == (25, "compute", False)


def test_totals_say_when_a_type_has_no_peak(tool):
    calls = call("aten::mm", LARGE, LARGE), call("aten::mm", half(64, 64), half(64, 64))
    [totals] = efficiency(tool, *calls, gpu="Novel", options=["--peak", "fp32=40"])["totals"]
    assert (totals["coverage_pct"], totals["with_peak_pct"]) == (100, 50)
    assert totals["mfu_is_partial"] and not totals["is_upper_bound"]
    assert "Only 50.0% has" in tool.run("efficiency", "a.json", "--peak", "fp32=40").stdout


def test_totals_that_include_an_upper_bound_say_at_most(tool):
    x = tensor(8, 8, 8, 8)
    result = efficiency(tool, call("aten::convolution_backward", x, x, tensor(8, 8, 1, 1)))
    assert result["totals"][0]["is_upper_bound"]
    assert "MFU: at most" in tool.run("efficiency", "a.json").stdout


@pytest.mark.parametrize("peak", ["fp32=0", "fp32=-1", "fp32=", "fp32=1e999", "int3=5", "H1000"])
def test_a_wrong_peak_is_refused(tool, peak):
    assert "--peak" in tool.run("efficiency", PAIRS, f"--peak={peak}", status=2).stderr


@pytest.mark.parametrize(
    ("gpu", "fp16"),
    [("NVIDIA H200", 989.4), ("NVIDIA H20", 148), ("NVIDIA GeForce RTX 4090 Laptop GPU", None)],
)
def test_models_match_by_whole_words(tool, gpu, fp16):
    assert efficiency(tool, call("aten::mm", A, B), gpu=gpu)["peaks"][0]["fp16"] == fp16


def test_rocm_numbers_the_gpu_of_a_kernel_in_another_way(tool):
    path = write_operators(tool.folder / "a.json", [call("aten::mm", A, B)], "AMD Instinct MI300X")
    trace = json.loads(path.read_text().replace("cudaLaunch", "hipLaunch"))
    trace["deviceProperties"][0].update(id=3, numSms=304)
    assert tool.json("efficiency", tool.write("a.json", json.dumps(trace)))["peaks"][0]["fp16"]


def test_work_without_a_count_is_listed_and_lowers_the_coverage(tool):
    calls = [call("aten::mm", A, B, us=50), call("my::own", A, us=30), kernel_only(us=20)]
    result = efficiency(tool, *calls)
    assert [(row["operator"], row["gpu_ns"], row["bytes"]) for row in result["rows"]] == [
        ("aten::mm", 50_000, 124),
        ("my::own", 30_000, None),
        (None, 20_000, None),
    ]
    assert result["totals"][0]["coverage_pct"] == 50
    (row,) = tool.rows("efficiency", "a.json", "--by", "device")
    assert (row["coverage_pct"], row["gb_per_s"]) == (50, 124 / 50_000)


def test_a_selection_keeps_the_whole_time_of_a_counted_call(tool):
    product = call("aten::mm", A, B, kernel="gemm", inner=[kernel_only(us=10)])
    assert only_row(tool, product, kernel_only(), options=["--match=gemm"])["gpu_ns"] == 110_000


@pytest.mark.parametrize(
    ("line", "note"), [("op aten::mm 0..9", "no_shapes"), ("", "no_operators")]
)
def test_coverage_is_printed_when_nothing_is_counted(tool, line, note):
    write_timeline(tool.folder / "a.json", f"{line}\ncall launch 1..2 id=1\nkernel k 5..9 id=1")
    assert "Coverage: 0.0% of 4.00 us" in tool.run("efficiency", "a.json").stdout
    assert note_kinds(tool.json("efficiency", "a.json")) == [note]


@pytest.mark.parametrize(
    ("kernel", "dtype", "size"),
    [
        ("ampere_fp16_s1688gemm_fp16_128x128_ldg8_f2f_nn", HALF, 62),
        ("sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n", BF16, 62),
        ("nvjet_tst_128x256_64x4_2x1_v_bz_coopA_TNN", BF16, 62),
        ("volta_sgemm_128x64_nn", "float", 124),
        ("unheard_of", None, None),
    ],
)
def test_the_types_of_emit_nvtx_come_from_kernel_names(tool, kernel, dtype, size):
    lines = f"""range "aten::mm, op_id = 1, sizes = [[2, 3], [3, 5]], input_op_ids = []" 0..9
        call cudaLaunchKernel 1..2 id=1
        kernel {kernel} 5..9 id=1"""
    (row,) = tool.rows("efficiency", write_timeline(tool.folder / "a.sqlite", lines))
    assert (row["flops"], row["dtype"], row["bytes"]) == (60, dtype, size)


def test_mfu_of_each_step_and_of_the_median_step(tool):
    """A product takes 50 us at the peak, and each step 1,000 us."""
    product = call("aten::mm", LARGE, LARGE, kernel="sgemm")
    steps = [
        call(f"ProfilerStep#{number}", kernel=None, inner=[product] * products, lasts=1000)
        for number, products in enumerate([8, 1, 2, 6, 0])
    ]
    peak = ["--peak", "fp32=40"]
    assert efficiency(tool, *steps, options=peak)["totals"][0]["mfu_pct"] == 10
    assert tool.rows("steps", "a.json", *peak)[0]["mfu_pct"] == 10
    each = tool.rows("steps", "a.json", "--each", *peak)
    assert [row["mfu_pct"] for row in each] == [40, 5, 10, 30, None]
    rows = tool.rows("efficiency", "a.json", "--by", "step")
    assert [(row["step"], row["count"]) for row in rows] == [(0, 8), (3, 6), (2, 2), (1, 1)]


def test_modules_and_lines_as_keys(tool):
    layer = call("nn.Module: Linear_0", kernel=None, inner=[call("aten::mm", A, B)])
    line = call("model.py(7): forward", kernel=None, inner=[layer, layer, call("my::own", A)])
    rows = efficiency(tool, line, options=["--by=module,source"])["rows"]
    assert [(row["module"], row["source"], row["flops"], row["coverage_pct"]) for row in rows] == [
        ("Linear", "model.py(7): forward", 120, 100),
        (None, "model.py(7): forward", None, 0),
    ]
    assert "no_stacks" in note_kinds(efficiency(tool, kernel_only(), options=["--by=module"]))


@pytest.mark.parametrize(("rows", "flops"), [([2], 3 * 60), ([2, 2], 3 * 60), ([2, 4], None)])
def test_each_replay_of_a_captured_operator_is_a_call(tool, rows, flops):
    """Where captures with different shapes fit the replay, nothing is counted."""
    lines = []
    for at, size in zip([0, 100], rows):
        lines += [
            f"call cudaStreamBeginCapture {at}..{at + 1}",
            f"op aten::mm {at + 10}..{at + 30} Input+Dims=[[{size},3],[3,5]]",
            f"call cudaLaunchKernel {at + 12}..{at + 14} id={at + 1} kernel=gemm",
            f"call cudaLaunchKernel {at + 16}..{at + 18} id={at + 2} kernel=reduce",
            f"call cudaStreamEndCapture {at + 90}..{at + 91}",
        ]
    for at in (1000, 2000, 3000):
        lines += [f"call cudaGraphLaunch {at}..{at + 1} id={at}"]
        lines += [f"kernel gemm {at + 5}..{at + 9} id={at}"]
        lines += [f"kernel reduce {at + 10}..{at + 11} id={at}"]
    (row,) = tool.rows("efficiency", write_timeline(tool.folder / "a.json", "\n".join(lines)))
    assert (row["operator"], row["count"], row["gpu_ns"]) == ("aten::mm", 3, 15_000)
    assert row["flops"] == flops


def test_an_export_gives_the_same_counts(tool):
    before = tool.json("efficiency", PAIRS / "attention_after.json.gz")
    tool.run("export", PAIRS / "attention_after.json.gz", "-o", "again.json")
    after = tool.json("efficiency", "again.json")
    assert (after["rows"], after["totals"]) == (before["rows"], before["totals"])


def test_real_runs_tell_tf32_and_fused_attention(tool):
    def products(name):
        rows = tool.rows("efficiency", PAIRS / f"{name}.json.gz", "--by", "name,dtype")
        return {(row["operator"], row["precision"]): row for row in rows if row["flops"]}

    before, after = products("tf32_before"), products("tf32_after")
    assert before["aten::mm", "fp32"]["flops"] == after["aten::mm", "tf32"]["flops"]
    fused = products("attention_after")
    assert ("aten::_scaled_dot_product_cudnn_attention_backward", "bf16") in fused
    for row in [*before.values(), *after.values(), *fused.values()]:
        assert 20 < row["roofline_pct"] < 100


def real_result(tool, corpus, trace):
    return tool.json("efficiency", corpus / "kineto" / f"{trace}.json.gz")


@pytest.mark.parametrize("trace", COUNTED_TRACES)
def test_matrix_operators_of_real_traces(tool, corpus, expected_rows, trace):
    """The expected rows also differ by their scalars, so those of one shape are added up."""
    expected = {}
    for row in expected_rows(f"flops_{trace}.csv"):
        sums = expected.setdefault((row["operator"], row["shapes"], row["dtype"]), Counter())
        calls, time = int(row["calls"]), int(row["gpu_ns"])
        sums.update(count=calls, gpu_ns=time, floor=float(row["pct_of_roofline"]) * time)
        sums.update(flops=calls * int(row["flops"]), bytes=calls * int(row["bytes"]))
        sums[row["bound"]] += 1
    result = real_result(tool, corpus, trace)
    rows = {(r["operator"], r["short_shapes"], r["dtype"]): r for r in result["rows"] if r["flops"]}
    assert rows.keys() == expected.keys()
    for key, sums in expected.items():
        for column in ("count", "gpu_ns", "flops", "bytes"):
            assert rows[key][column] == sums[column], (key, column)
        assert rows[key]["roofline_pct"] == pytest.approx(sums["floor"] / sums["gpu_ns"], abs=0.1)
        assert sums[rows[key]["bound"]]

    (sums,) = [row for row in expected_rows("flops_totals.csv") if row["trace"] == trace]
    (totals,) = result["totals"]
    ours = ["matrix_count", "flops", "matrix_bytes", "matrix_ns", "gpu_ns"]
    theirs = ["calls", "flops", "bytes", "matrix_gpu_ns", "all_gpu_ns"]
    assert [totals[column] for column in ours] == [int(sums[column]) for column in theirs]
    assert totals["mfu_pct"] == pytest.approx(float(sums["mfu_pct"]), abs=0.01)
    assert 100 * totals["matrix_tflops"] / float(sums["peak_tflops"]) == pytest.approx(
        float(sums["matrix_pct_of_peak"]), abs=0.1
    )


@pytest.mark.parametrize("trace", ["a100_memory_bs128", "mi300_torch_compile"])
def test_bytes_of_other_operators_in_real_traces(tool, corpus, expected_rows, trace):
    found = {
        (r["operator"], r["short_shapes"], r["dtype"]): (r["count"], r["gpu_ns"], r["bytes"])
        for r in real_result(tool, corpus, trace)["rows"]
    }
    expected = [row for row in expected_rows("bytes_other.csv") if row["trace"] == trace]
    assert expected
    for row in expected:
        key = row["operator"], row["shapes"], ", ".join(dict.fromkeys(row["dtypes"].split()))
        calls = int(row["calls"])
        assert found[key] == (calls, int(row["gpu_ns"]), calls * int(row["bytes"])), key


def test_occupancy_of_real_kernels(tool, corpus, expected_rows):
    configs = {}
    for expected in expected_rows("occupancy.csv"):
        trace = expected["trace"]
        if trace not in configs:
            path = corpus / "kineto" / f"{trace}.json.gz"
            configs[trace] = tool.rows("kernels", path, "--by", "config")
        columns = ["grid_blocks", "block_threads", "registers", "shared_bytes"]
        rows = [
            row
            for row in configs[trace]
            if [
                row[f"{part}_x"] * row[f"{part}_y"] * row[f"{part}_z"] for part in ("grid", "block")
            ]
            + [row["registers"], row["shared_bytes"]]
            == [int(expected[column]) for column in columns]
        ]
        assert sum(row["count"] for row in rows) >= int(expected["launches"])
        for row in rows:
            assert row["occupancy_pct"] == pytest.approx(
                float(expected["theoretical_pct"]), abs=0.01
            )
            assert row["waves"] == pytest.approx(float(expected["waves"]), abs=0.01)
    assert len(configs) == 3


@pytest.mark.parametrize(
    ("gpu", "config", "percent", "waves"),
    [
        ("NVIDIA A100-PCIE-40GB", "block=[1024,1,1]", 100, 2),  # two blocks fill the warps
        ("NVIDIA A100-PCIE-40GB", "block=[256,1,1] registers=128", 25, 2),
        ("NVIDIA A100-PCIE-40GB", "block=[256,1,1] shared=100000", 12.5, 4),
        ("NVIDIA A100-PCIE-40GB", "block=[32,1,1]", 50, 0.125),  # at most 32 blocks
        ("NVIDIA A100-PCIE-40GB", "block=[32,1,1] shared=500000", None, None),
        ("NVIDIA A100-PCIE-40GB", "block=[0,1,1]", None, None),
        ("AMD Instinct MI300X", "block=[256,1,1]", None, None),
    ],
)
def test_occupancy_by_each_limit(tool, gpu, config, percent, waves):
    path = write_timeline(tool.folder / "a.json", f"kernel k 0..1 grid=[108,4,1] {config}")
    path.write_text(path.read_text().replace(json.dumps("Test GPU"), json.dumps(gpu)))
    (row,) = tool.rows("kernels", path, "--by", "config")
    assert (row["occupancy_pct"], row["waves"]) == (percent, waves)
