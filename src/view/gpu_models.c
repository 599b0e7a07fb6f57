#include "view/gpu_models.h"

struct known_gpu {
    const char *words; /* of its name */
    int least_gigabytes;
    int capability, sm_count;
    struct peak_rates peak;
    const char *origin;
};

/*
 * The first row that fits wins. An origin says how sure the rates are, and where they are from:
 * `vendor` is the maker's own documentation, `agreed` two or more other sources, and `single` one.
 *
 * R  ROCm's page on the MI300 architecture     N  nsys-ai, hardware.py
 * T  PyTorch 2.16, device_info.py              S  Invergent's speed-of-light table
 * L  Lightning Fabric 2.6.6, throughput.py     A  TraceLens's device files
 * B  Stas Bekman's ml-engineering              Q  others' quotations of the maker's data sheet
 * D  what the GPU reports to Nsight Systems    W  other public pages and code
 */
/* clang-format off */
static const struct known_gpu known_gpus[] = {
    /* name, GB, capability, SMs, TFLOP/s from FP64 to FP4, GB/s, origin */
    {"V100S", 0, 70, 80, {{8.2, 16.4, 0, 130, 0, 0, 0}, 1134}, "agreed: L N Q"},
    {"V100-PCIE", 0, 70, 80, {{7, 14, 0, 112, 0, 0, 0}, 900}, "agreed: L N Q"},
    {"V100-SXM2", 0, 70, 80, {{7.8, 15.7, 0, 125, 0, 0, 0}, 900}, "agreed: L N Q D"},
    /* Taken to equal the SXM2. */
    {"V100-DGXS", 0, 70, 80, {{7.8, 15.7, 0, 125, 0, 0, 0}, 900}, "unverified"},
    {"T4", 0, 75, 40, {{0, 8.1, 0, 65, 0, 0, 0}, 320}, "agreed: L N"},
    {"A100-SXM4-80GB", 0, 80, 108, {{19.5, 19.5, 156, 312, 312, 0, 0}, 2039}, "agreed: T B N D"},
    {"A100-SXM4-40GB", 0, 80, 108, {{19.5, 19.5, 156, 312, 312, 0, 0}, 1555}, "agreed: B N W"},
    /* The same PCI device as the SXM4-40GB. */
    {"A100-PG509-200", 0, 80, 108, {{19.5, 19.5, 156, 312, 312, 0, 0}, 1555}, "agreed: B N W"},
    {"A100 80GB PCIe", 0, 80, 108, {{19.5, 19.5, 156, 312, 312, 0, 0}, 1935}, "agreed: B N D"},
    {"A100-PCIE-40GB", 0, 80, 108, {{19.5, 19.5, 156, 312, 312, 0, 0}, 1555}, "agreed: B L N"},
    {"A10G", 0, 86, 80, {{0, 35, 35, 70, 70, 0, 0}, 600}, "single: Q"},
    {"A10", 0, 86, 72, {{0, 31.2, 62.5, 125, 125, 0, 0}, 600}, "agreed: L N W"},
    {"L40S", 0, 89, 142, {{0, 91.6, 183, 362, 362, 733, 0}, 864}, "agreed: B S N"},
    {"L4", 0, 89, 58, {{0, 30.3, 60, 121, 121, 242, 0}, 300}, "agreed: L S N"},
    {"H100 PCIe", 0, 90, 114, {{0, 51.2, 378, 756, 756, 1513, 0}, 2039}, "agreed: B L S N"},
    {"H100 NVL", 0, 90, 132, {{60, 60, 417.5, 835.5, 835.5, 1670.5, 0}, 3900}, "agreed: Q N"},
    {"H100 80GB HBM3", 0, 90, 132, {{67, 67, 494.7, 989.4, 989.4, 1978.9, 0}, 3350}, "agreed: T B L S Q"},
    {"H200 NVL", 0, 90, 132, {{0, 60, 417.5, 835.5, 835.5, 1670.5, 0}, 4800}, "single: L W"},
    {"GH200", 100, 90, 132, {{0, 67, 494.7, 989.4, 989.4, 1978.9, 0}, 4800}, "single: B"},
    {"GH200", 0, 90, 132, {{0, 67, 494.7, 989.4, 989.4, 1978.9, 0}, 4000}, "single: B"},
    {"H200", 0, 90, 132, {{0, 67, 494.7, 989.4, 989.4, 1978.9, 0}, 4800}, "agreed: B N"},
    /* Taken to equal the H100 PCIe. */
    {"H800 PCIe", 0, 90, 114, {{0, 51.2, 378, 756, 756, 1513, 0}, 2039}, "unverified"},
    /* But for the 16-bit rates and the bandwidth, the H100's. */
    {"H800", 0, 90, 132, {{0, 67, 494.7, 989.4, 989.4, 1978.9, 0}, 3350}, "partial: N W"},
    {"H20-3e", 0, 90, 78, {{1, 44, 74, 148, 148, 296, 0}, 4800}, "single: W"},
    {"H20", 0, 90, 78, {{1, 44, 74, 148, 148, 296, 0}, 4000}, "agreed: W"},
    {"GB200", 0, 100, 152, {{40, 80, 1250, 2500, 2500, 5000, 10000}, 8000}, "agreed: B Q D"},
    {"B200", 0, 100, 148, {{37, 75, 1125, 2250, 2250, 4500, 9000}, 7700}, "agreed: T B Q"},
    /* GeForce rates are with 32-bit accumulation. */
    {"RTX 3090", 0, 86, 82, {{0, 35.6, 35.6, 71, 71, 0, 0}, 936}, "agreed: S Q D"},
    {"RTX 4090", 0, 89, 128, {{0, 82.6, 82.6, 165.2, 165.2, 330.3, 0}, 1008}, "agreed: S N W"},
    {"RTX 5090", 0, 120, 170, {{0, 104.8, 104.8, 209.5, 209.5, 419, 1676}, 1792}, "agreed: S Q"},
    /* For one die, which is one device. */
    {"MI250X", 0, 0, 110, {{47.85, 47.85, 0, 191.5, 191.5, 0, 0}, 1600}, "agreed: T B"},
    {"MI300X", 0, 0, 304, {{163.4, 163.4, 653.7, 1307.4, 1307.4, 2614.9, 0}, 5300}, "vendor: R T B"},
    {"MI325X", 0, 0, 304, {{163.4, 163.4, 653.7, 1307.4, 1307.4, 2614.9, 0}, 6000}, "agreed: B A W"},
    {"MI355X", 0, 0, 256, {{78.6, 157.3, 0, 2516.6, 2516.6, 5033.2, 10100}, 8000}, "agreed: T B"},
};
/* clang-format on */

/* "H20" is not in "H200", nor "L4" in "L40S". */
static bool has_words(const char *name, const char *words)
{
    for (const char *at = name; (at = strcasestr(at, words)); at++)
        if ((at == name || !is_word_char(at[-1])) && !is_word_char(at[strlen(words)]))
            return true;
    return false;
}

static const struct known_gpu *look_up(const char *name, const struct device *device)
{
    static const char *const other_products[] = {"Laptop", "Ti", "D", "MIG", "H800 NVL"};
    for (size_t i = 0; i < COUNT_OF(other_products); i++)
        if (has_words(name, other_products[i]))
            return NULL;
    for (const struct known_gpu *gpu = known_gpus; gpu < known_gpus + COUNT_OF(known_gpus); gpu++)
        if (has_words(name, gpu->words) &&
            max_i64(device->memory_bytes, 0) >> 30 >= gpu->least_gigabytes)
            /* A partition of a GPU may keep the name of the whole, and an MI250 shares its own. */
            return device->sm_count && device->sm_count < gpu->sm_count * 96 / 100 ? NULL : gpu;
    return NULL;
}

/* AMD's GPUs can have an empty name, so the calls tell. */
static bool uses_rocm(const struct profile *profile)
{
    for (size_t i = 0; i < min_size(profile->calls.count, 100); i++)
        if (starts_with(profile_string(profile, profile->calls.items[i].name), "hip"))
            return true;
    return false;
}

/*
 * ROCm counts CPUs when it numbers the GPU of a kernel, so that number may be none of those that
 * the trace describes. Where all of those are alike, it is taken to be like them.
 */
const struct device *described_device(const struct profile *profile, const struct device *device)
{
    const struct device *described = NULL;
    if (device->name || device->sm_count || !uses_rocm(profile))
        return device;
    for (size_t i = 0; i < profile->devices.count; i++) {
        const struct device *other = &profile->devices.items[i];
        if (!other->sm_count)
            continue;
        if (described && (other->name != described->name || other->sm_count != described->sm_count))
            return device;
        described = other;
    }
    return described ? described : device;
}

struct gpu_model model_of_device(const struct profile *profile, const struct device *device)
{
    device = described_device(profile, device);
    struct slice name = profile_slice(profile, device->name);
    const struct known_gpu *known = look_up(name.start, device);
    struct gpu_model model = {.name = device->name};
    if (known)
        model = (struct gpu_model){device->name, known->peak, known->origin, known->capability,
                                   known->sm_count};
    if (device->capability && !any_pattern_matches("*AMD*|*Radeon*|*Instinct*", name) &&
        !uses_rocm(profile))
        model.capability = device->capability;
    if (device->sm_count)
        model.sm_count = device->sm_count;
    if (device->bytes_per_second)
        model.peak.gb_per_s = (double)device->bytes_per_second / 1e9;
    return model;
}

const struct peak_rates *peaks_of_model(const char *name, struct near_names *near)
{
    const struct known_gpu *known = look_up(name, &(struct device){0});
    for (size_t i = 0; !known && i < COUNT_OF(known_gpus); i++)
        near_names_offer(near, known_gpus[i].words);
    return known ? &known->peak : NULL;
}

const char *precision_name(enum precision precision)
{
    static const char *const names[] = {"fp64", "fp32", "tf32", "fp16", "bf16", "fp8", "fp4", NULL};
    return names[precision];
}

struct peak_rates override_peaks(const struct peak_rates *own, const struct peak_rates *given)
{
    struct peak_rates peak = {.gb_per_s = given->gb_per_s > 0 ? given->gb_per_s : own->gb_per_s};
    for (enum precision i = 0; i < PRECISION_COUNT; i++)
        peak.tflops[i] = given->tflops[i] > 0 ? given->tflops[i] : own->tflops[i];
    return peak;
}
