"""Short names, classes and categories, and how text keeps names apart."""

import re
import subprocess
from pathlib import Path

import pytest
from support.timeline import write_kernels, write_timeline

NATIVE = "at::native::"
LAMBDA = "(at::TensorIteratorBase&)::{lambda()#1}::operator()() const::{lambda(float)#1}"
NSYS_LAMBDA = "(at::TensorIterator &)::[lambda() (instance 1)]::operator ()() const"

# A name, its short name, and its category.
NAMES = [
    ("saxpy(int, float, float const*)", "saxpy", "other"),
    ("void (anonymous namespace)::walk<int, 4>(int*)", "walk", "other"),
    ("void app::<unnamed>::walk<(int)4>(T1 *)", "walk", "other"),
    ("<unnamed>::tick(<unnamed>::State<int>)", "tick", "other"),
    ("app::step", "step", "other"),
    (
        "std::enable_if<((4)>(0))&&is<int>::ok, void>::type app::rms_norm<4>(int)",
        "rms_norm",
        "norm",
    ),
    ("_ZN3app10layer_normIfEEvPT_", "layer_norm", "norm"),
    ("_ZN3app12silu_and_mulI?not-a-type", "silu_and_mul", "elementwise"),
    ("void scale<float>(float*) [clone .kd]", "scale", "other"),
    ("free text, not a symbol", "free text, not a symbol", "other"),
    (
        "void cutlass::Kernel2<cutlass_80_tensorop_s16816gemm_f16_64x64>(T1::Params)",
        "cutlass_80_tensorop_s16816gemm_f16_64x64",
        "gemm",
    ),
    (
        "void cutlass::device_kernel<cutlass::gemm::kernel::GemmUniversal<cute::tuple<int>>>(P)",
        "GemmUniversal",
        "gemm",
    ),
    (
        "void cutlass::device_kernel<flash::enable_sm90_or_later<flash::FlashAttnFwdSm90<A>>>(P)",
        "FlashAttnFwdSm90",
        "attention",
    ),
    ("void cutlass::Kernel2<int>(int)", "cutlass::Kernel2", "gemm"),
    (
        f"void {NATIVE}vectorized_elementwise_kernel<4, {NATIVE}FillFunctor<float>, std::array<char*, 1ul> >(int)",
        "vectorized_elementwise_kernel<FillFunctor>",
        "elementwise",
    ),
    (
        f"void {NATIVE}elementwise_kernel<128, 2, {NATIVE}gpu_kernel_impl_nocast<{NATIVE}BinaryFunctor<float, c10::Half, float, {NATIVE}binary_internal::DivFunctor<float> > >{LAMBDA}>(int)",
        "elementwise_kernel<DivFunctor>",
        "elementwise",
    ),
    (
        f"void {NATIVE}vectorized_elementwise_kernel<(int)4, {NATIVE}cos_kernel_cuda{NSYS_LAMBDA}, A>(int, T2)",
        "vectorized_elementwise_kernel<cos_kernel_cuda>",
        "elementwise",
    ),
    (
        f"void {NATIVE}unrolled_elementwise_kernel<{NATIVE}direct_copy_kernel_cuda{LAMBDA}, A>(int)",
        "unrolled_elementwise_kernel<direct_copy_kernel_cuda>",
        "layout",
    ),
    (
        f"void {NATIVE}reduce_kernel<512, 1, {NATIVE}ReduceOp<float, {NATIVE}MaxOps<float>, unsigned int, float, 4> >(R)",
        "reduce_kernel<MaxOps>",
        "reduction",
    ),
    (
        "void multi_tensor_apply_kernel<TensorListMetadata<4>, LionFunctor<float>, float>(int)",
        "multi_tensor_apply_kernel<LionFunctor>",
        "optimizer",
    ),
    (
        "void pytorch_flash::flash_fwd_kernel<Flash_fwd_kernel_traits<64>>(Params)",
        "flash_fwd_kernel",
        "attention",
    ),
    ("hopper_sgemm_64x64_nn", None, "gemm"),
    ("sm90_xmma_fprop_implicit_gemm_bf16", None, "convolution"),
    ("Cijk_Ailk_Bljk_HHS_MT64x32x16_MI16x16x1_SN_GRVW4", "Cijk_Ailk_Bljk_HHS_MT64x32x16", "gemm"),
    ("MIOpenBatchNormFwdTrainSpatial", None, "norm"),
    ("triton_poi_fused_addmm_convolution_relu_7", None, "elementwise"),
    ("triton_tem_fused_addmm_2", None, "gemm"),
    ("triton_per_fused_native_layer_norm_1", None, "norm"),
    ("void sum_rows(cublasGemvTensor<float>)", "sum_rows", "other"),
    ("small_reduce", None, "reduction"),
    (
        "ncclDevKernel_ReduceScatter_Sum_bf16_RING_LL(ncclDevComm*)",
        "ncclDevKernel_ReduceScatter_Sum_bf16_RING_LL",
        "collective",
    ),
    ("rccl_main_kernel(Args)", "rccl_main_kernel", "collective"),
    (
        "void vllm::cross_device_reduce_1stage<half, 4>(RankData*)",
        "cross_device_reduce_1stage",
        "collective",
    ),
    ("void two_shot_all_reduce_kernel<float>(float*)", "two_shot_all_reduce_kernel", "collective"),
]


def labels(tool, names):
    lines = [f"kernel '{name}' {i + 1}..{i + 2}" for i, name in enumerate(names)]
    return tool.rows("events", write_timeline(tool.folder / "a.json", "\n".join(lines)))


def names_of_current_stacks():
    lines = Path(__file__).with_name("kernel_names.txt").read_text(encoding="utf-8").splitlines()
    table = [line.split(" | ") for line in lines if line and not line.startswith("#")]
    return [(cells[-1], cells[1], cells[0]) for cells in table]


@pytest.mark.parametrize("names", [NAMES, names_of_current_stacks()], ids=["forms", "stacks"])
def test_short_names_and_categories(tool, names):
    rows = labels(tool, [name for name, _, _ in names])
    found = [(row["short_name"], row["category"]) for row in rows]
    assert found == [(short or name, category) for name, short, category in names]
    assert all((row["class"] == "comm") == (row["category"] == "collective") for row in rows)


def test_a_long_mangled_name_is_demangled(tool):
    name = "_Z4deepI" + "1AI1AIiEE" * 600 + "Evv"
    (row,) = labels(tool, [name])
    assert row["name"].startswith("void deep<A<A<")
    assert row["short_name"] == "deep"


def test_a_name_that_explodes_stays_mangled(tool):
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    name = "_Z4boom1AIiiE" + "".join(f"S_IS{d}_S{d}_E" for d in digits)
    (row,) = labels(tool, [name])
    assert (row["name"], row["short_name"]) == (name, "boom")


def shown_names(tool, names, width):
    path = write_kernels(tool, {name: 900 - i for i, name in enumerate(names)})
    printed = tool.run("kernels", path, "--show", "short_name", env={"COLUMNS": str(width)}).stdout
    return printed.splitlines()[1 : 1 + len(names)]


@pytest.mark.parametrize(
    "expected",
    [
        {"void k<c10::Half, 4>(int)": "k [Half]", "void k<float, 4>(int)": "k [float]"},
        {"void k<int, 4>()": "k [int 4]", "void k<int, 8>()": "k [int 8]", "void k<A>()": "k [A]"},
        {"a::k(int)": "k [a]", "b::k(int)": "k [b]", "other(int)": "other"},
        {"k": "k", "void a::k<int>()": "k [a]", "void k<int>()": "k [int]"},
        {"void app::k<int>()": "k", "_ZN3app1kI?a": "k [mangled]"},
        {"k(int)": "k", "k(int, float)": "k [float]"},
        {"k(int&)": "k #1", "k(int)": "k #2"},
        {
            "Cijk_Ailk_HHS_MT64x32x16_MI16x16x1_SN_GRVW4": "Cijk_Ailk_HHS_MT64x32x16 [4]",
            "Cijk_Ailk_HHS_MT64x32x16_MI16x16x1_SN_GRVW8": "Cijk_Ailk_HHS_MT64x32x16 [8]",
        },
    ],
)
def test_kernels_with_one_short_name_show_what_differs(tool, expected):
    assert shown_names(tool, list(expected), 100) == list(expected.values())


def test_names_that_are_cut_show_what_differs(tool):
    names = [f"sm90_xmma_gemm_f32f32_tf32f32_tile{size}_stage3_kernel__5x" for size in (128, 256)]
    first, second = shown_names(tool, names, 40)
    assert first.endswith(" [128]") and second.endswith(" [256]")


@pytest.mark.parametrize("width", [40, 57, 80, 200])
def test_no_two_kernels_look_the_same(tool, width):
    names = [f"void k<{'Long' * 20}{i % 3}, {'A, ' * i}{'x' * 40}{i}>(int)" for i in range(12)]
    names += [f"{'a' * 60}{middle}{'b' * 60}" for middle in ("", "c", "cc", "é", "_", "\x1b")]
    names += ["k #1", "k #2", "k", "k ", "\x1b", "\\x1b"]
    path = write_kernels(tool, names)
    for command in (["kernels", path], ["events", path], ["diff", path, path]):
        for more in ([], ["--show", "short_name"]):
            printed = tool.run(*command, *more, "--top", "0", env={"COLUMNS": str(width)}).stdout
            lines = printed.splitlines()
            start = next(i for i, line in enumerate(lines) if re.search(r"\bshor", line))
            rows = lines[start + 1 : start + 1 + len(names)]
            # The start of an event would tell any two rows apart.
            assert len({re.sub(r" +[\d.]+ ms", "", row).rstrip() for row in rows}) == len(names)


def test_a_comment_keeps_kernels_apart(tool):
    path = write_kernels(tool, ["void k<float>()", "void k<double>()"])
    printed = tool.run("diff", path, path, "--format", "md").stdout
    assert r"k \[float\]" in printed and r"k \[double\]" in printed


@pytest.mark.parametrize(
    "name",
    ["void app::smooth<4>(int)", "it's $(touch x) `touch x`; \\c \x1b[2J!", " '=# é' ", "é" * 200],
)
def test_the_suggested_rule_works_when_pasted(tool, name):
    # Eleven kernels are larger than the largest one without a category.
    known = {f"gemm{i}": 100 for i in range(11)}
    unknown = {name: 90, **{f"tiny{i}": 80 for i in range(5)}}
    printed = tool.run("summary", write_kernels(tool, known | unknown)).stdout
    assert "30.8% of the time is in category other" in printed
    add_rule, command = re.search(r"^  (echo .*)\n  gputally (.*)$", printed, re.M).groups()
    subprocess.run(["sh", "-c", add_rule], cwd=tool.folder, check=True)
    result = tool.json(*command.split())
    totals = {row["category"]: row["total_ns"] for row in result["categories"]}
    assert totals == {"gemm": 1_100_000, "my_category": 90_000, "other": 400_000}
    assert [row["command"] for row in result["rule_hint"]] == [f"gputally {command}"]
    assert not (tool.folder / "x").exists()


def test_a_rule_is_suggested_only_above_a_fifth_in_other(tool):
    assert "--rules" not in tool.run(write_kernels(tool, {"gemm": 80, "walk": 20})).stdout
    assert "--rules" in tool.run(write_kernels(tool, {"gemm": 79, "walk": 21})).stdout


FOLDED = {
    "layer.17": "layer.*",
    "step[DECODE bs=16]": "step[DECODE bs=*]",
    "blocks.3.mlp.0.conv2d": "blocks.*.mlp.*.conv2d",
    "Layer12 of resnet50 in fp16": "Layer* of resnet50 in fp16",
    "Qwen2DecoderLayer12 TransformerBlock3": "Qwen2DecoderLayer* TransformerBlock*",
    "layers3 player2 Relu6": "layers* player2 Relu6",
    "triton_poi_fused_add_7": "triton_poi_fused_add_*",
    "void k<4096u, 2>()": "void k<*u, *>()",
    "tensor at 0x7f3a12c0": "tensor at *",
    "sm90_gemm_128x64_2stage 3D": "sm90_gemm_128x64_2stage 3D",
}


def test_what_counts_as_a_number(tool):
    rows = tool.rows("events", write_kernels(tool, [*FOLDED]), "--fold")
    assert [row["name"] for row in rows] == list(FOLDED.values())


def test_only_swamped_totals_suggest_folding(tool):
    many = write_kernels(tool, [f"fusion_{i}" for i in range(30)])
    few = write_kernels(tool, [f"conv{i}d" for i in range(9)] + ["a_1", "a_2"], "b.json")
    assert "--fold" in tool.run("kernels", many).stdout
    for arguments in (["kernels", many, "--fold"], ["events", many], ["kernels", few]):
        assert "--fold" not in tool.run(*arguments).stdout
