#include "base/pattern.h"
#include "view/rules.h"

const char *const class_names[CLASS_COUNT] = {"compute", "comm", "copy"};

const struct rule copy_rule = {"copy", CLASS_COPY, ""};
const struct rule fill_rule = {"fill", CLASS_COPY, ""};
const struct rule graph_rule = {"graph", CLASS_COMPUTE, ""};
static const struct rule other_rule = {"other", CLASS_COMPUTE, ""};

/*
 * The first match wins. Patterns see the short name and the qualified name, never the parameters:
 * a reduction that takes a cublasGemvTensor is not a matrix product.
 */
static const struct rule builtin_rules[] = {
    /* Inductor names a fused kernel after every operator near it, matrix products and collectives
       included. */
    {"attention", CLASS_COMPUTE, "triton_tem_*attention*"},
    {"convolution", CLASS_COMPUTE, "triton_tem_*convolution*"},
    {"gemm", CLASS_COMPUTE, "triton_tem_*|triton_mm*|triton_bmm*"},
    {"elementwise", CLASS_COMPUTE, "triton_poi_*"},
    {"norm", CLASS_COMPUTE, "triton_red_*norm*|triton_per_*norm*"},
    {"softmax", CLASS_COMPUTE, "triton_red_*softmax*|triton_per_*softmax*"},
    {"reduction", CLASS_COMPUTE, "triton_red_*|triton_per_*"},
    /* Without these, "small_reduce" would match the collective pattern *all_reduce*. */
    {"reduction", CLASS_COMPUTE, "*small_reduce*|*smallreduce*"},
    {"indexing", CLASS_COMPUTE, "*small_gather*|*smallgather*"},
    {"collective", CLASS_COMM,
     "*nccl*|*rccl*|*hccl*|*mscclkernel*|*mscclpp*|*nvshmem*|*rocshmem*|*all_reduce*|*allreduce*|"
     "*all_gather*|*allgather*|*reduce_scatter*|*reducescatter*|*all_to_all*|*alltoall*|"
     "*all2all*|*cross_device_reduce*|*deep_ep::*|*userbuffers*|*quickreduce*"},
    {"layout", CLASS_COMPUTE, "multi_tensor_apply*<copy*"},
    {"optimizer", CLASS_COMPUTE, "triton_for_*|multi_tensor_apply*"},
    {"fused", CLASS_COMPUTE, "triton_*|*nvfuser*"},

    {"embedding", CLASS_COMPUTE, "*embedding*forward*|*embedding*backward*|*embeddingbag*"},
    {"optimizer", CLASS_COMPUTE, "*adam*|*adagrad*|*sgd*|*lambstage*|*rmsprop*|*optimizer*"},
    {"kv_cache", CLASS_COMPUTE, "*reshape_and_cache*|*kvcache*|*kv_cache*|*kv_indices*"},
    {"norm", CLASS_COMPUTE,
     "*layer_norm*|*layernorm*|*rms_norm*|*rmsnorm*|*batch_norm*|*batchnorm*|*group_norm*|"
     "*groupnorm*|*instance_norm*|bn_fw*|bn_bw*|ln_fwd*|ln_bwd*|*rowwisemoments*|*gammabeta*"},
    {"elementwise", CLASS_COMPUTE, "*rotary*|*_rope*|rope_*"},
    {"attention", CLASS_COMPUTE,
     "*flash_fwd*|*flash_bwd*|*flashattn*|*flash_attn*|*flash::*|*fmha*|*attention*|*attn*|"
     "*sdpa*|*batchprefill*|*batchdecode*|*_mla_*|mha_*"},
    {"layout", CLASS_COMPUTE,
     "*nchwtonhwc*|*nhwctonchw*|*transpose*|*permute*|catarray*|*concat*|*direct_copy*|"
     "*copy_kernel*|*copy_device_to_device*|*rocclr_copy*|*tensortransform*|*addpadding*|"
     "subtensorop*|memcpy*"},
    {"convolution", CLASS_COMPUTE,
     "*convol*|*conv1d*|*conv2d*|*conv3d*|*conv_*|*_conv|*convfwd*|*convbwd*|*scudnn*|*hcudnn*|"
     "*s884cudnn*|*s1688cudnn*|*s16816cudnn*|*winograd*|*fprop*|*dgrad*|*wgrad*|*im2col*|*col2im*|"
     "*implicit_gemm*|igemm_fwd*|igemm_bwd*|igemm_wrw*|*cask*cudnn*|*miopen*conv*|*depthwise*"},
    {"sparse", CLASS_COMPUTE, "*cusparse*|*rocsparse*|*csrmm*|*csrmv*|*spmm*|*spmv*|*sddmm*"},
    {"indexing", CLASS_COMPUTE, "fbgemm_gpu::*"},
    {"gemm", CLASS_COMPUTE,
     "*gemm*|*gemv*|*matmul*|nvjet*|cijk_*|bmm_*|*splitk*|*cublas*|*rocblas*|*hipblas*|dot_kernel|"
     "*marlin*|*fused_moe*|*wvsplit*|cutlass*|*trsm*|*syrk*"},
    {"softmax", CLASS_COMPUTE, "*softmax*"},
    {"pooling", CLASS_COMPUTE,
     "*max_pool*|*avg_pool*|*average_pool*|*pooling*|*maxpool*|*avgpool*"},
    {"loss", CLASS_COMPUTE, "*nll_loss*|*nllcriterion*|*cross_entropy*|*ctc_loss*"},
    {"random", CLASS_COMPUTE, "*distribution_*|*dropout*|*curand*|*philox*|*bernoulli*"},
    {"quantization", CLASS_COMPUTE, "*quant*"},
    {"fft", CLASS_COMPUTE, "*fft*"},
    {"sort", CLASS_COMPUTE, "*sort*|*topk*"},
    {"indexing", CLASS_COMPUTE, "index*|*_index_*|*indices*|*gather*|*scatter*|*embedding*"},
    {"elementwise", CLASS_COMPUTE,
     "*elementwise*|*pointwise*|*eltwise*|*act_and_mul*|*activation*|*gelu*|*silu*|*relu*|"
     "loop_*fusion*|*op_generic_tensor*|*scalepackedtensor*|*rocclr_fill*|*fill_kernel*|"
     "*transform_f|broadcast_kernel"},
    {"reduction", CLASS_COMPUTE, "*reduc*|*scan*|*cumsum*|*argmax*|*histogram*"},
    {"fused", CLASS_COMPUTE, "*fusion*|fused_*"},
};

/* A bitmap of the adjacent letter pairs in a name, which rejects most patterns without matching. */
struct pairs {
    uint32_t followers[32];
};

static void add_pairs(struct pairs *pairs, struct slice name)
{
    for (size_t i = 1; i < name.length; i++)
        pairs->followers[name.start[i - 1] & 31] |= 1U << (name.start[i] & 31);
}

static bool rule_matches(const struct rule *rule, const struct kernel_names *names,
                         const struct pairs *pairs)
{
    for (const char *start = rule->patterns, *end = start; *end; start = end + 1) {
        bool is_possible = true;
        for (end = start + 1; *end && *end != '|'; end++)
            is_possible &=
                *end == '*' || end[-1] == '*' || pairs->followers[end[-1] & 31] >> (*end & 31) & 1;
        struct slice pattern = slice_between(start, end);
        if (is_possible &&
            (pattern_matches(pattern, names->brief) || pattern_matches(pattern, names->qualified)))
            return true;
    }
    return false;
}

const struct rule *builtin_rule_for(const struct kernel_names *names)
{
    struct pairs pairs = {{0}};
    add_pairs(&pairs, names->brief);
    add_pairs(&pairs, names->qualified);
    for (size_t i = 0; i < COUNT_OF(builtin_rules); i++)
        if (rule_matches(&builtin_rules[i], names, &pairs))
            return &builtin_rules[i];
    return &other_rule;
}

enum op_class class_of_category(const char *category)
{
    if (same_string(category, copy_rule.category) || same_string(category, fill_rule.category))
        return CLASS_COPY;
    if (same_string(category, class_names[CLASS_COMM]) || same_string(category, "communication"))
        return CLASS_COMM;
    for (size_t i = 0; i < COUNT_OF(builtin_rules); i++)
        if (same_string(category, builtin_rules[i].category))
            return builtin_rules[i].op_class;
    return CLASS_COMPUTE;
}
