/* This file is the table of built-in categories. word_rules.h explains its patterns. */
#include "view/word_rules.h"

const char *const class_names[CLASS_COUNT] = {"compute", "comm", "copy"};

const struct rule copy_rule = {"copy", CLASS_COPY, ""};
const struct rule fill_rule = {"fill", CLASS_COPY, ""};
const struct rule graph_rule = {"graph", CLASS_COMPUTE, ""};
const struct rule other_rule = {"other", CLASS_COMPUTE, ""};

/* The first match wins, so a category comes up again wherever its weaker words belong. */
const struct rule builtin_rules[] = {
    /* Compilers name a fused kernel after every operator near it, collectives included. */
    {"attention", CLASS_COMPUTE, "^triton_tem_*flex_"},
    {"gemm", CLASS_COMPUTE, "^triton_tem_*mm_ ^triton_tem_*addmm ^triton_tem_*bmm"},
    {"attention", CLASS_COMPUTE, "^triton_tem_*attention"},
    {"convolution", CLASS_COMPUTE, "^triton_tem_*convolution"},
    {"gemm", CLASS_COMPUTE, "^triton_tem_ ^triton_mm ^triton_bmm"},
    {"elementwise", CLASS_COMPUTE, "^triton_poi_"},
    {"norm", CLASS_COMPUTE, "^triton_red_**norm ^triton_per_**norm"},
    {"softmax", CLASS_COMPUTE, "^triton_red_*softmax ^triton_per_*softmax"},
    {"reduction", CLASS_COMPUTE,
     "^triton_red_ ^triton_per_ ^triton_spl_ ^input_reduce*fusion warp_all_reduce "
     "block_all_reduce"},
    {"layout", CLASS_COMPUTE, "^multi_tensor_apply**<copy"},
    {"optimizer", CLASS_COMPUTE, "^triton_for_ ^multi_tensor_apply"},
    {"fused", CLASS_COMPUTE, "^triton_unk_ ^triton_fused_ nvfuser ^myl_"},

    /* These prepare or follow a transfer and are named after it, but stay on their own GPU. */
    {"moe", CLASS_COMPUTE,
     "dispatch_layout dispatch_copy_epilogue combine_reduce_epilogue dispatch_copy_to_staging "
     "moe_a2a_prepare moe_a2a_sanitize moe_prepare:: nccl_ep::*prob_ nccl_ep::*layout"},
    {"quantization", CLASS_COMPUTE, "deep_ep::extensions::**quantize"},
    {"layout", CLASS_COMPUTE,
     "all_gather_copy_in all_gather_copy_out reduce_scatter_copy_in a2a_pack a2a_unpack"},
    {"elementwise", CLASS_COMPUTE, "lamport_init fill_sentinel nvshmemi_init_array"},
    {"collective", CLASS_COMM,
     /* Libraries, and the usual names of collectives. */
     "nccl rccl hccl msccl mscclpp:: nvshmem rocshmem *userbuffers symmetric_memory:: "
     "nccl_extension:: all_reduce all_gather reduce_scatter all_to_all all2all "
     "all_gather:: reduce_scatter:: flashinfer::comm:: "
     /* Custom all-reduces and barriers. */
     "cross_device_reduce ar_rmsnorm quick_reduce lamport multimem ulysses_a2a multi_gpu_barrier "
     "peer_barrier "
     "shmem_barrier barrier_on_stream sync_on_stream broadcast_on_stream fcollect_on_stream "
     "rdxn_on_stream "
     /* The all-to-all of experts: DeepEP and its forks, TensorRT-LLM, MORI and Mooncake. */
     "deep_ep:: internode:: internode_ll:: intranode:: ^notify_dispatch ^cached_notify "
     "hybrid_ep::dispatch hybrid_ep::combine hybrid_ep::device_sync moe_a2a ep_dispatch ep_combine "
     "a2a_dispatch a2a_combine mooncake::dispatch$ mooncake::combine$ "
     /* Many programs have kernels with the names of pplx's, so their parameters must agree too. */
     "pplx:: dispatchkernel<**>(int**long**std::byte**long**long "
     "combinekernel<**>(**long**unsigned**int**long**long**float**long**long"},

    /* These names go on to list what the kernel reads, or what is fused into it. */
    {"attention", CLASS_COMPUTE,
     "*fmha flash_fwd flash_bwd flash_attn flash_attention flash:: sdpa paged_attention "
     "prefill_with decode_with pod_with batch_prefill batch_decode gemm_softmax_gemm ^pa_a16 "
     "^pa_bf16 ^pa_fp16 ^pa_fwd ^pa_decode ^pa_kernel "
     /* The Triton kernels of SGLang, vLLM, AITER and FlashAttention have such bare names. */
     "^fwd_kernel$ ^fwd_kernel_stage ^fwd_kernel_alibi ^fwd_kernel_splitk ^fwd_kernel_unified "
     "^fwd_grouped_kernel ^bwd_kernel$ ^bwd_preprocess bwd_kernel*causal ^reduce_segments"},
    {"gemm", CLASS_COMPUTE,
     "^nvjet cijk_ ^bmm_ ^fmoe_ matmul_ogs ^kernel_gemm ^kernel_batched_gemm wgrad_gemm "
     "linear_wgrad "
     "deep_gemm::*gemm_"},

    {"embedding", CLASS_COMPUTE,
     "embedding*forward embedding*backward embedding_bag ^compute_grad_weight"},
    {"optimizer", CLASS_COMPUTE, "adam adagrad sgd lamb_stage rmsprop optimizer"},
    {"norm", CLASS_COMPUTE,
     "*layer_norm *rms_norm *batch_norm *group_norm instance_norm weight_norm qk_norm l2_norm "
     "^bn_fw ^bn_bw ^ln_fwd ^ln_bwd rowwise_moments gamma_beta kernel_normalization "
     "compute_internal_gradients compute*fused_params"},
    {"attention", CLASS_COMPUTE, "*attention attn"},
    {"kv_cache", CLASS_COMPUTE,
     "and_cache reshape_cache *kv_cache k_cache kv_indices kv_buffer store_kv kv_insert "
     "gather*cache_ ^copy_blocks ^swap_blocks ^transfer_page ^transfer_cache store*cache_ "
     "set_mla_kv slot_mapping block_table page_table append*paged_kv paged_kv*append "
     "write*paged_kv paged_kv*write "
     "page_indices cache_loc req_to_token ^alloc_decode ^alloc_extend"},
    {"attention", CLASS_COMPUTE,
     "paged_kv*decode paged_kv*prefill decode*paged_kv prefill*paged_kv ^decode_grouped_att_ "
     "^decode_softmax_reducev"},
    {"kv_cache", CLASS_COMPUTE, "paged_kv"},
    {"elementwise", CLASS_COMPUTE, "rotary rope_ mrope_ ^kn_entry_"},
    {"moe", CLASS_COMPUTE,
     "moe_align moe*sort moe_sum moe*permute unpermute moe*finalize moe*rout moe*aux_loss "
     "moe_fused_gate moe_preprocess moe::dev::routing moe::dev::finalize moe::dev::permute "
     "fused_router:: topk_gating topk_softmax topk_sigmoid grouped_topk ^topk_forward "
     "^topk_backward bitmatrix ep_scatter ep_gather pre_reorder post_reorder src2dst ^deepep_ "
     "expand_input_rows shuffle_input_rows shuffle_rows shuffle_mul_sum row_id_map chunk_sort_map "
     "sort_chunks_by expert_prefix_sum group_idx_and_topk topk_with_k2 deepseek_v3_topk "
     "topk_with_score_function ^compute_problem_sizes ^compute_arg_sorts ^compute_seg_indptr "
     "^compute_masked_m_"},
    {"quantization", CLASS_COMPUTE,
     "per_token_group_quant per_token_quant per_tensor_quant quant*deep_gemm quantize_transpose "
     "cast_transpose cast_and_transpose ue8m0$ marlin_repack"},
    {"layout", CLASS_COMPUTE, "^concat_mla"},
    {"attention", CLASS_COMPUTE,
     "mla_ flashmla mha_ mmha_ xqa_ gqa_ mqa_ sparse_prefill sparse_decode merge_state dkdv "
     "dot_do_o convert_dq context_parallel::thd_ "
     /* Linear attention. */
     "delta_rule delta_product gdn_ kda_ flashkda gla_ fused_recurrent ^chunk_fwd_kernel "
     "^chunk_bwd_kernel "
     "scaled_dot_kkt recompute_w_u solve_tril"},
    {"layout", CLASS_COMPUTE,
     "nchw_to_n nhwc_to_n nchhw2_to_n *transpose permute ^cat_array concat chunk_cat "
     "split_with_sizes direct_copy copy_kernel copy_device_to_device rocclr_copy tensor_transform "
     "add_padding ^sub_tensor_op ^memcpy"},
    {"convolution", CLASS_COMPUTE,
     "*convol conv_ sconv_ convfwd convbwd scudnn hcudnn s884cudnn s1688cudnn s16816cudnn winograd "
     "fprop dgrad wgrad im2col col2im im2d2col im3d2col vol2col vol2im implicit_gemm ^igemm_fwd "
     "^igemm_bwd ^igemm_wrw cask*cudnn miopen**conv depthwise"},
    {"sparse", CLASS_COMPUTE, "cusparse rocsparse cusparse:: csrmm csrmv *spmm *spmv *sddmm"},
    {"indexing", CLASS_COMPUTE, "fbgemm_gpu:: fbgemm::"},
    {"gemm", CLASS_COMPUTE,
     "*gemm *gemv *matmul matvec mul_mat_ flatmm mm_ bmm_ addmm gmm_ tgmm_ *splitk split_k_ cublas "
     "rocblas "
     "hipblas ^dot_kernel$ marlin machete wv_split *trsm *syrk kernel_contraction lora_shrink "
     "lora_expand lora_a_ lora_b_ bgmv sgmv "
     /* The matrix products of experts. */
     "fused_moe mega_moe_impl e2e_moe ^moe_q_ ^moe_stage fc1_ fc2_ ^moe_vec_q ^moe_bwd_d moe*up_ "
     "moe*down_"},
    {"quantization", CLASS_COMPUTE,
     "*quant to_fp8 to_fp4 to_mxfp cast*fp8 cast_mxfp cast_nvfp convert_fp8 cvt_fp8 cast_back "
     "amax_ absmax_kernel absmax_reduction "
     "swizzle*scaling unswizzle block_scale_interleave mean_scale_kernel"},
    {"elementwise", CLASS_COMPUTE,
     "act_and_mul and_mul_ activation gated_act dgated_act *gelu silu *swiglu geglu"},
    {"moe", CLASS_COMPUTE, "moe_ expert_ experts_ routing router route_ routes_"},
    {"softmax", CLASS_COMPUTE, "*softmax"},
    {"pooling", CLASS_COMPUTE,
     "*max_pool *avg_pool *average_pool *pooling ^pool *adaptive_average *adaptive_max"},
    {"loss", CLASS_COMPUTE, "loss_ nll_criterion cross_entropy kl_div"},
    {"random", CLASS_COMPUTE,
     "distribution_ dropout curand philox bernoulli multinomial gumbel sampling_from "
     "speculative_sampling random_sample top_p_ ^gen_sequenced ^generate_seed"},
    {"fft", CLASS_COMPUTE, "*fft hadamard"},
    {"sort", CLASS_COMPUTE, "*sort *topk top_k_"},
    {"elementwise", CLASS_COMPUTE, "^elementwise_kernel_with_index"},
    {"indexing", CLASS_COMPUTE, "index indices *gather *scatter embedding"},
    {"elementwise", CLASS_COMPUTE,
     "*elementwise *pointwise eltwise *relu ^loop_*fusion op_generic_tensor scale_packed_tensor "
     "rocclr_fill fill_kernel transform_f$ ^broadcast_kernel$ operator_bcast operator_contiguous "
     "unary_kernel unary_grad"},
    {"reduction", CLASS_COMPUTE,
     "*reduc *scan *cumsum argmax histogram selective_state chunk_state state_passing"},
    {"norm", CLASS_COMPUTE, "norm_"},
    {"fused", CLASS_COMPUTE, "*fusion ^fused_ ^triton_"},
    /* Nearly all that CUTLASS launches under a name of no other category is a matrix product. */
    {"gemm", CLASS_COMPUTE, "^cutlass"},
    {0},
};

enum op_class class_of_category(const char *category)
{
    if (same_string(category, copy_rule.category) || same_string(category, fill_rule.category))
        return CLASS_COPY;
    if (same_string(category, class_names[CLASS_COMM]) || same_string(category, "communication"))
        return CLASS_COMM;
    for (const struct rule *rule = builtin_rules; rule->category; rule++)
        if (same_string(category, rule->category))
            return rule->op_class;
    return CLASS_COMPUTE;
}
