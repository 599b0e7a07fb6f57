#include "measure/occupancy.h"

#define WARP 32
#define LARGEST_BLOCK 1024
#define MOST_REGISTERS 255
/* An SM's registers are in four files, and a warp takes them in units from one of those. */
#define REGISTER_FILES 4
#define REGISTERS_IN_FILE 16384
#define REGISTER_UNIT 256

static const struct sm_limits {
    int capability, warps, shared_kib, blocks;
} sm_limits[] = {
    {70, 64, 96, 32},   {75, 32, 64, 16},   {80, 64, 164, 32},
    {86, 48, 100, 16},  {89, 48, 100, 24},  {90, 64, 228, 32},
    {100, 64, 228, 32}, {103, 64, 228, 32}, {120, 48, 100, 24},
};

static int64_t round_up(int64_t value, int64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

static double volume(const int64_t sizes[3])
{
    return sizes[0] > 0 && sizes[1] > 0 && sizes[2] > 0 ? product_of(sizes) : NAN;
}

static int64_t resident_blocks(const struct launch_config *config, const struct sm_limits *sm,
                               int64_t warps)
{
    /* From Ampere on, the system keeps 1 KiB of each block's shared memory. */
    int64_t shared = sm->capability >= 80 ? round_up(config->shared_bytes + 1024, 128)
                                          : round_up(config->shared_bytes, 256);
    int64_t blocks = min_i64(sm->blocks, sm->warps / warps);
    if (config->registers)
        blocks = min_i64(
            blocks, REGISTER_FILES *
                        (REGISTERS_IN_FILE / round_up(WARP * config->registers, REGISTER_UNIT)) /
                        warps);
    return shared ? min_i64(blocks, sm->shared_kib * (int64_t)KIB / shared) : blocks;
}

struct occupancy occupancy_of(const struct launch_config *config, const struct gpu_model *gpu)
{
    struct occupancy result = {volume(config->grid), NAN, NAN, NAN};
    double threads = volume(config->block);
    if (!(threads <= LARGEST_BLOCK) || config->registers < 0 ||
        config->registers > MOST_REGISTERS || config->shared_bytes < 0 ||
        config->shared_bytes > (int64_t)MIB)
        return result;
    int64_t warps = round_up((int64_t)threads, WARP) / WARP;
    for (const struct sm_limits *sm = sm_limits; sm < sm_limits + COUNT_OF(sm_limits); sm++) {
        int64_t resident =
            sm->capability == gpu->capability ? resident_blocks(config, sm, warps) : 0;
        if (!resident)
            continue;
        result.resident = (double)resident;
        result.percent = 100.0 * (double)(resident * warps) / sm->warps;
        result.waves = gpu->sm_count ? result.blocks / (double)(resident * gpu->sm_count) : NAN;
    }
    return result;
}
