"""Short names, classes and categories."""

from support.timeline import write_timeline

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


def test_short_names_and_categories(tool):
    rows = labels(tool, [name for name, _, _ in NAMES])
    found = [(row["short_name"], row["category"]) for row in rows]
    assert found == [(short or name, category) for name, short, category in NAMES]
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
