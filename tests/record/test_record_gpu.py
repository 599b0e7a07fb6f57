"""GPU activity and samples, against the stand-ins in tests/stand_ins."""

import os
import shlex

import pytest
from pytest import approx

MB = 1_000_000


@pytest.fixture
def gpu(recorder):
    recorder.use_stand_ins("cupti", "nvml")
    return recorder


def test_work_belongs_to_the_range_that_launched_it(gpu):
    gpu.record(
        "push:a kernel:_Z4gemmPf:30000 copy:c:100 pop push:b fill:f:50 peer:p:20 graph:node:10 pop "
        "push:c thread name:pt_autograd_0 kernel:back:7 sleep:400 ] join pop sync"
    )
    ranges = gpu.named("ranges", "run")
    work = {name: (row["gpu_ops"], row["gpu_ns"]) for name, row in ranges.items()}
    assert work == {"a": (2, 30_100_000), "b": (5, 100_000), "c": (1, 7000)}
    assert gpu.counts("calls") == {"cudaLaunchKernel": 5, "cudaGraphLaunch": 1}
    kernel, copy, fill, peer = gpu.rows("events", "run")[:4]
    expected = {"name": "gemm(float*)", "stream": 7, "grid_x": 100000, "grid_z": 3, "block_y": 4}
    assert kernel.items() >= {**expected, "registers": 32, "shared_bytes": 48}.items()
    assert [(op["short_name"], op["bytes"]) for op in (copy, fill, peer)] == [
        ("Memcpy HtoD", 4096),
        ("Memset", 1024),
        ("Memcpy PtoP", 2048),
    ]
    assert gpu.rows("summary", "run")[0]["device_name"] == "Stand-in 1"
    assert not gpu.notes("summary")
    for command in ("findings", "gaps", "memory", "ranks", "metrics", "check", "features"):
        gpu.run(command, "run")


def test_many_buffers_lose_nothing(gpu):
    gpu.record("repeat:30 push:a repeat:1000 kernel:k:0 sync ] pop ]")
    assert gpu.counts("kernels") == {"k": 30000}
    assert {row["gpu_ops"] for row in gpu.rows("ranges", "run", "--each")} == {1000}


def test_dropped_and_unfinished_work_is_counted_and_not_waited_for(gpu):
    done = gpu.record("kernel:done:1 lose lose sync kernel:running:600000000")
    notes = gpu.notes("kernels")
    assert (notes["dropped_records"]["count"], notes["untimed"]["count"]) == (2, 1)
    assert gpu.counts("kernels") == {"done": 1}
    assert "lost records" in done.stderr


def test_a_killed_process_keeps_what_was_flushed(gpu):
    gpu.record("push:a kernel:k:10 pop sleep:1000 kill", status=-9)
    assert gpu.named("ranges", "run")["a"]["gpu_ops"] == 1
    assert "last GPU work is missing" in gpu.notes()["recording_stopped"]["message"]


def test_a_fork_does_not_write_its_parents_work(gpu):
    gpu.record(
        "push:a kernel:k:1 sync pop fork push:b pop ] wait", env={"ASAN_OPTIONS": "detect_leaks=0"}
    )
    assert gpu.counts("kernels") == {"k": 1}
    assert not gpu.notes()


@pytest.mark.parametrize(
    ("libraries", "faults", "message"),
    [("cupti", "refuse", "error 35"), ("cupti", "old-gpu", "error 14"), ("nvml", "", "not found")],
)
def test_without_cupti_the_rest_is_kept(recorder, libraries, faults, message):
    recorder.use_stand_ins(libraries, "nvml", faults=faults)
    env = {} if libraries == "cupti" else {"GPUTALLY_CUPTI": "/no/such/libcupti.so"}
    assert message in recorder.record("push:a kernel:k pop sync", env=env).stderr
    assert message in recorder.notes()["not_recorded"]["message"]
    assert recorder.counts() == {"a": 1}


def test_cupti_failing_after_some_work_is_a_loss(recorder):
    recorder.use_stand_ins("cupti", "nvml", faults="flush")
    recorder.record("kernel:k sync")
    assert "error 999" in recorder.notes()["recording_stopped"]["message"]


@pytest.mark.parametrize("library", ["profiler/liblazy.so", "bound_profiler/libbound.so"])
@pytest.mark.parametrize(
    ("words", "flags", "message", "ours"),
    [
        ("IMPORT profiler", [], "another profiler had CUPTI", {}),
        ("IMPORT kernel:k sync profiler", [], "took CUPTI over", {"k": 1}),
        ("kernel:k sync IMPORT sleep:1000 profiler", [], "took CUPTI over", {"k": 1}),
        ("IMPORT kernel:k sync profiler", ["--no-cupti"], "recorded", {}),
    ],
)
def test_another_profiler_is_never_blinded(gpu, library, words, flags, message, ours):
    words = words.replace("IMPORT", f"import:{gpu.build / 'tests' / library}")
    done = gpu.record(f"push:a {words} pop", *flags)
    assert done.stdout == "the profiler saw 1\n" and message in done.stderr
    assert gpu.counts("kernels") == ours
    assert gpu.counts() == {"a": 1}


def test_a_kill_costs_little_on_a_gpu_that_is_never_idle(gpu):
    gpu.record("kernel:k:200000 repeat:100 kernel:k:25000 sleep:20 ] kill", status=-9)
    assert gpu.counts("kernels")["k"] > 30


def test_a_costly_gpu_gets_fewer_samples_and_no_stale_ones(recorder):
    recorder.use_stand_ins("nvml", faults="slow listed")
    recorder.act("record:run sleep:1300 begin:a sleep:150 finish sleep:1500")
    own = recorder.rows("devices", "run")[1]
    assert own["samples"] < own["duration_ns"] / 1.5e8
    (row,) = recorder.rows("ranges", "run")
    assert (row["util_mean_pct"], row["approximate"]) == (90, True)


@pytest.mark.parametrize("words", ["record:run", "kernel:early sync record:run"])
def test_a_call_records_the_gpu_before_or_after_cuda_starts(gpu, words):
    gpu.act(f"{words} begin:a kernel:k finish sync stop kernel:late record:next kernel:n sync")
    assert gpu.counts("kernels") == {"k": 1}
    assert gpu.counts("kernels", "next") == {"n": 1}
    assert gpu.named("ranges", "run")["a"]["gpu_ops"] == 1


def test_processes_that_share_a_gpu_are_analysed_together(gpu):
    def actor(words):
        return shlex.join(map(str, gpu.command(f"{words} sync")))

    script = (
        f"{actor('kernel:k:100')}; STAND_IN=swap {actor('device:1 kernel:k:200')}; "
        f"{actor('device:1 kernel:k:400')}"
    )
    gpu.run("record", "-o", "run", "sh", "-c", script)
    busy = {row["device_name"]: row["busy_ns"] for row in gpu.rows("summary", "run")}
    assert busy == {"Stand-in 1": 300_000, "Stand-in 0": 400_000}


def test_gpus_are_matched_by_uuid_and_energy_follows_the_counter(gpu):
    gpu.record("push:long kernel:k sleep:2300 pop push:short kernel:k pop sync sleep:200")
    result = gpu.json("devices", "run")
    idle, busy = result["rows"]
    assert (idle["own"], idle["power_mean_w"], idle["sm_active_mean_pct"]) == (False, 50, None)
    expected = {"own": True, "util_mean_pct": 90, "mem_used_max_bytes": 6e9, "power_max_w": 300}
    assert busy.items() >= {**expected, "sm_active_mean_pct": 62.5, "temperature_max_c": 70}.items()
    assert busy["energy_j"] == approx(400 * busy["duration_ns"] / 1e9, rel=0.1)
    assert result["hosts"][0].items() >= {"driver": "999.1", "cpu_count": os.cpu_count()}.items()
    long, short = gpu.rows("ranges", "run")
    assert long["energy_j"] == approx(400 * long["total_ns"] / 1e9, rel=0.06)
    assert [
        long[key] for key in ("util_max_pct", "sm_clock_mean_mhz", "sm_active_mean_pct")
    ] == approx([90, 1900, 62.5])
    assert (long["approximate"], short["approximate"]) == (False, True)


def test_without_cupti_nvml_tells_which_gpu_is_the_jobs(recorder):
    recorder.use_stand_ins("nvml", faults="listed")
    recorder.act("record:run begin:a sleep:300 finish")
    assert [row["own"] for row in recorder.rows("devices", "run")] == [False, True]
    assert recorder.rows("ranges", "run")[0]["util_mean_pct"] == approx(90)


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("old-gpu", {"power_mean_w": 250, "mem_used_max_bytes": 6.5e9, "sm_active_mean_pct": None}),
        ("mig", {"util_mean_pct": None, "power_mean_w": 300}),
        ("lost", {"util_mean_pct": 90, "own": None}),
    ],
)
def test_what_a_gpu_cannot_tell_is_null(recorder, fault, expected):
    recorder.use_stand_ins("nvml", faults=fault)
    recorder.record("sleep:400")
    assert recorder.rows("devices", "run")[1].items() >= expected.items()


def test_a_crash_in_nvml_leaves_the_command_alone(recorder):
    recorder.use_stand_ins("nvml", faults="crash")
    assert recorder.record("begin:a finish say:done").stdout == "done\n"
    assert recorder.counts() == {"a": 1}


def test_ranges_get_the_cpu_and_memory_of_the_process_tree(recorder):
    recorder.record(
        "sleep:100 begin:idle sleep:400 finish sleep:100 "
        "begin:child fork allocate:200 spin:600 ] wait finish sleep:100 "
        "allocate:100 sleep:100 begin:shared fork sleep:600 ] wait finish",
        "--interval=20ms",
        env={"ASAN_OPTIONS": "detect_leaks=0"},  # its tracer would count as a process
    )
    idle, child, shared = (recorder.named("ranges", "run")[n] for n in ("idle", "child", "shared"))
    assert idle["cpu_mean_pct"] < 10
    assert 0.5e9 < child["cpu_mean_pct"] / 100 * child["total_ns"] < 1.5e9
    assert child["rss_max_bytes"] - idle["rss_max_bytes"] == approx(200 * MB, abs=30 * MB)
    assert child["uss_max_bytes"] - idle["uss_max_bytes"] == approx(200 * MB, abs=30 * MB)
    assert shared["uss_max_bytes"] < 130 * MB < 200 * MB < shared["rss_max_bytes"]
    assert 0 < child["system_available_min_bytes"] <= child["system_available_mean_bytes"]
    assert 0 < child["system_cpu_mean_pct"] <= child["system_cpu_max_pct"] <= 100
    assert child["disk_change_bytes"] is not None and child["energy_j"] is None


def test_no_samples(recorder):
    recorder.record("begin:a finish", "--no-samples")
    assert not recorder.files("samples*")
    assert recorder.rows("ranges", "run")[0]["cpu_mean_pct"] is None
