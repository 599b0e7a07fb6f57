"""This module makes the summary keys that `publish` sends, from `summary` and `devices`."""

from __future__ import annotations

import collections

from .. import _analyse
from .._keys import MEBIBYTE, SECOND, Keys, renamed
from .._table import Table

INCOMPLETE = "profiling/incomplete"
TRACED: Keys = {
    "profiling/gpu_busy_pct": ("busy_pct", None),
    "profiling/gpu_idle_pct": ("idle_pct", None),
    "profiling/gpu_comm_pct": ("comm_pct", None),
    "profiling/gpu_span_s": ("span_ns", SECOND),
    "profiling/duration_s": ("span_ns", SECOND),  # SAMPLED overrides this if there are samples
}
SAMPLED: Keys = {
    "profiling/{}gpu_util_mean": ("util_mean_pct", None),
    "profiling/{}gpu_util_max": ("util_max_pct", None),
    "profiling/{}mem_util_mean": ("mem_util_mean_pct", None),
    "profiling/{}gpu_mem_used_mib_mean": ("mem_used_mean_bytes", MEBIBYTE),
    "profiling/{}gpu_mem_used_mib_max": ("mem_used_max_bytes", MEBIBYTE),
    "profiling/{}power_draw_w_mean": ("power_mean_w", None),
    "profiling/{}power_draw_w_max": ("power_max_w", None),
    "profiling/{}nvidia_smi_samples": ("samples", None),
    "profiling/{}duration_s": ("duration_ns", SECOND),
    "profiling/{}energy_j": ("energy_j", None),
}


def tracker_figures(summary: Table, devices: Table) -> dict[str, float]:
    figures = renamed(summary.tables["job"].rows[0], TRACED)
    figures |= renamed(devices.tables["job"].rows[0], SAMPLED)
    if any(note["kind"] in ("failed_run", "unfinished_run") for note in summary.notes):
        figures["profiling/run_failed"] = 1
    if any(_analyse.note_means_loss(note["kind"]) for note in summary.notes + devices.notes):
        figures[INCOMPLETE] = 1
    gpus = [gpu for gpu in devices if gpu["in_job"]]
    logs = {name: number for number, name in enumerate(dict.fromkeys(g["file"] for g in gpus))}
    seen: collections.Counter[str] = collections.Counter()
    for gpu in gpus:
        name = f"log{logs[gpu['file']]}/" * (len(logs) > 1) + f"gpu{gpu['device'] or 0}"
        # A log of several hosts has a GPU 0 for each, so repeated names get a suffix.
        seen[name] += 1
        figures |= renamed(gpu, SAMPLED, f"{name}_{seen[name]}/" if seen[name] > 1 else f"{name}/")
    return figures
