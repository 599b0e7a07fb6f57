"""A log of nvidia-smi with two GPUs, for the tests of publishing."""

HEADER = (
    "timestamp, index, utilization.gpu [%], utilization.memory [%], memory.used [MiB], "
    "power.draw [W]\n"
)
LOG = HEADER + "".join(
    f"2025/01/01 00:00:0{second}.000, 0, {util} %, 10 %, {util * 10} MiB, {util * 2} W\n"
    f"2025/01/01 00:00:0{second}.000, 1, 0 %, 0 %, 100 MiB, [N/A]\n"
    for second, util in enumerate([20, 40, 60, 80])
)
FIGURES = {
    "profiling/gpu_util_mean": 25,
    "profiling/gpu_util_max": 80,
    "profiling/mem_util_mean": 5,
    "profiling/gpu_mem_used_mib_mean": 300,
    "profiling/gpu_mem_used_mib_max": 800,
    "profiling/power_draw_w_mean": 100,
    "profiling/power_draw_w_max": 160,
    "profiling/nvidia_smi_samples": 4,
    "profiling/duration_s": 4,
    "profiling/energy_j": 400,
    "profiling/gpu0/gpu_util_mean": 50,
    "profiling/gpu1/gpu_util_mean": 0,
    "profiling/gpu1/nvidia_smi_samples": 4,
}
