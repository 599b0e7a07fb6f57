#include "measure/costs/kernel_hints.h"

#include "base/pattern.h"

/* Narrow types come first, since their kernels also name the type in which they accumulate. */
static const struct {
    const char *type, *patterns;
} kernel_types[] = {
    {"c10::Float8_e4m3fn", "*e4m3*|*Float8*|nvjet*_qq*"},
    {"c10::BFloat16", "*bf16*|*BFloat16*|*bfloat16*|nvjet*_tst_*|nvjet*_tss_*|Cijk_*_BBS_*"},
    {"c10::Half", "*f16*|*fp16*|*::Half*|*__half*|*half_t*|*_h884*|*_h1688*|*_h16816*|*hgemm*|"
                  "nvjet*_hsh_*|nvjet*_hss_*|Cijk_*_HHS_*"},
    {"float", "*tf32*|*f32f32*|*_f32_*|*sgemm*|*scudnn*|*tensorop_s1688gemm*|nvjet*_sss_*|"
              "Cijk_*_S_*|*<float*|* float*|*(float*"},
    {"double", "*dgemm*|*f64*|*_d884*|*<double*|* double*|*(double*"},
};

const char *type_of_kernel(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(kernel_types); i++)
        if (any_pattern_matches(kernel_types[i].patterns, name))
            return kernel_types[i].type;
    return NULL;
}

unsigned hints_of_kernel(struct slice name)
{
    return (any_pattern_matches("*tf32*|*tensorop_s1688gemm*", name) ? HINT_TF32 : 0) |
           (any_pattern_matches("*sgemm*|*simt*|*ffma*", name) ? HINT_PLAIN_FP32 : 0) |
           (any_pattern_matches("*inograd*|*fft*|*FFT*", name) ? HINT_FEWER_FLOPS : 0) |
           (any_pattern_matches("*cusparse*|*rocsparse*", name) ? HINT_SPARSE : 0);
}
