"""These tests cover GPU activity and samples, against the stand-ins in tests/stand_ins."""

import os
import shlex
import shutil

import pytest
from pytest import approx

MB = 1_000_000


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


def check_one_kernel(gpu, folder="run"):
    """It is `kernel:k:1000`, launched in the range `a`."""
    (kernel,) = gpu.rows("events", folder)
    assert kernel["duration_ns"] == approx(1e6, rel=0.002)
    assert kernel["start_ns"] == approx(kernel["launch_start_ns"], abs=0.5e9)
    assert gpu.named("ranges", folder)["a"]["gpu_ops"] == 1


ONE_KERNEL = "begin:a sleep:1 kernel:k:1000 sync finish"


@pytest.mark.parametrize("fault", ["unready", "unset", "late", "flush-once"])
@pytest.mark.parametrize("ending", ["", "sleep:300", "leave:0"])
def test_a_passing_fault_of_cupti_costs_nothing(gpu, fault, ending):
    gpu.use_stand_ins("cupti", "nvml", faults=fault)
    gpu.record(f"{ONE_KERNEL} {ending}")
    check_one_kernel(gpu)
    assert not gpu.notes()


def test_recording_goes_on_after_a_failed_flush(gpu):
    gpu.use_stand_ins("cupti", "nvml", faults="flush-once")
    gpu.record("kernel:k sync sleep:400 kernel:k sync")
    assert (gpu.counts("kernels"), gpu.notes("kernels")) == ({"k": 2}, {})


@pytest.mark.parametrize(
    ("fault", "words", "kept"),
    [
        ("", "kernel:k botch kernel:k", {"k": 1}),
        ("withhold", "kernel:k", {}),
        ("no-clock", "kernel:k", {}),
        ("flush", "kernel:k", {}),
    ],
)
def test_records_that_cupti_does_not_give_whole_are_a_loss(gpu, fault, words, kept):
    gpu.use_stand_ins("cupti", "nvml", faults=fault)
    done = gpu.record(f"{words} sync", env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert gpu.counts("kernels") == kept
    assert "dropped_records" in gpu.notes() and "lost records" in done.stderr
    assert ("error 999" in done.stderr) == (fault == "flush")
    gpu.run("check", "run", status=3)


@pytest.mark.parametrize("faults", ["chatty", "chatty before-12.5"])
def test_calls_that_come_with_every_launch_are_left_out(gpu, faults):
    gpu.use_stand_ins("cupti", "nvml", faults=faults)
    gpu.record("kernel:k sync")
    assert gpu.counts("calls") == {"cudaLaunchKernel": 1}


def importing(gpu, library="profiler/liblazy.so"):
    return f"import:{gpu.build / 'tests' / library}"


@pytest.mark.parametrize(
    "library",
    ["profiler/liblazy.so", "bound_profiler/libbound.so", "direct_profiler/libdirect.so"],
)
@pytest.mark.parametrize("style", ["old", "new"])
@pytest.mark.parametrize(
    ("words", "flags", "message"),
    [
        ("IMPORT", [], "another profiler had CUPTI"),
        (f"IMPORT {ONE_KERNEL}", [], "took CUPTI over"),
        (f"{ONE_KERNEL} IMPORT sleep:700", [], "took CUPTI over"),
        (f"IMPORT {ONE_KERNEL}", ["--no-cupti"], "recorded"),
    ],
)
def test_another_profiler_is_never_blinded(gpu, library, style, words, flags, message):
    words = words.replace("IMPORT", importing(gpu, library))
    done = gpu.record(f"push:all {words} profiler:{style} kernel:theirs profiler-stop pop", *flags)
    assert done.stdout == "the profiler saw 1\n" and message in done.stderr
    assert gpu.counts()["all"] == 1
    if "over" in message:
        check_one_kernel(gpu)
    else:
        assert not gpu.counts("kernels")


def test_a_profiler_that_comes_unseen_is_left_alone_and_spoils_no_times(gpu):
    words = f"{ONE_KERNEL} sleep:700 profiler:by-hand kernel:x sleep:400 kernel:x profiler-stop"
    done = gpu.record(f"{importing(gpu)} {words}")
    assert done.stdout == "the profiler saw 2\n" and "took CUPTI over" in done.stderr
    check_one_kernel(gpu)


@pytest.mark.parametrize("release", ["", "before-13.2"])
def test_recording_inside_a_profiler_leaves_it_its_work(gpu, release):
    gpu.use_stand_ins("cupti", "nvml", faults=release)
    words = f"kernel:x profiler:new kernel:x record:run {ONE_KERNEL} stop kernel:x profiler-stop"
    assert gpu.act(f"{importing(gpu)} {words}").stdout.endswith("the profiler saw 3\n")
    assert "another profiler had CUPTI" in gpu.notes()["not_recorded"]["message"]


def test_recording_after_a_profiler_measures_the_clock_that_it_left(gpu):
    words = f"{importing(gpu)} kernel:x profiler:new profiler-stop record:RUN {ONE_KERNEL}"
    gpu.act(words.replace("RUN", "run"))
    check_one_kernel(gpu)
    assert not gpu.notes()
    gpu.act(words.replace("RUN", "old"), env={"STAND_IN": "before-13.2"})
    assert "another profiler had CUPTI" in gpu.notes(folder="old")["not_recorded"]["message"]


def test_a_buffer_of_another_profiler_is_not_freed(gpu):
    gpu.use_stand_ins("cupti", "nvml", faults="before-13.2")
    done = gpu.act(f"{importing(gpu)} kernel:x profiler:plain kernel:x record:run sync stop")
    assert "another profiler in this process" in done.stderr


@pytest.mark.parametrize("folder", ["nvidia/cu13/lib", "torch/lib"])
def test_the_cupti_of_the_programs_environment_is_preferred(gpu, bare_python, folder):
    own = next(bare_python.parents[1].glob("lib/python*/site-packages")) / folder
    own.mkdir(parents=True)
    shutil.copy(gpu.build / "tests" / "cupti" / "libcupti.so.13", own)
    script = "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0); print(*open('/proc/self/maps'))"
    mapped = gpu.run("record", "--", bare_python, "-c", script).stdout.split()
    assert {word for word in mapped if "libcupti" in word} == {str(own / "libcupti.so.13")}


def test_a_kill_costs_little_on_a_gpu_that_is_never_idle(gpu):
    gpu.record("kernel:k:200000 repeat:100 kernel:k:25000 sleep:20 ] kill", status=-9)
    assert gpu.counts("kernels")["k"] > 30


@pytest.mark.parametrize("words", ["kernel:k sync", ""], ids=["known", "not known"])
def test_the_jobs_gpu_keeps_its_interval_however_costly_nvml_is(gpu, words):
    gpu.use_stand_ins("cupti", "nvml", faults="slow")
    gpu.record(f"{words} sleep:1500", "--interval=50ms")
    result = gpu.json("devices", "run")
    other, own = result["rows"]
    # The host's samples count the ticks, of which a busy machine may allow fewer.
    (ticks,) = [row["samples"] for row in result["trends"] if row["metric"] == "disk_used_bytes"]
    assert own["samples"] >= 0.9 * ticks and other["samples"] < own["samples"] / 2


def test_on_a_mig_instance_a_note_says_why_there_is_no_energy(gpu):
    gpu.use_stand_ins("cupti", "nvml", faults="mig")
    gpu.record("begin:a kernel:k sync sleep:300 finish")
    assert gpu.rows("ranges", "run")[0]["energy_j"] is None
    for command in ("summary", "ranges"):
        assert "MIG" in gpu.notes(command)["split_gpu"]["message"]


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
    ],
)
def test_what_a_gpu_cannot_tell_is_null(recorder, fault, expected):
    recorder.use_stand_ins("nvml", faults=fault)
    recorder.record("sleep:400")
    assert recorder.rows("devices", "run")[1].items() >= expected.items()


def test_the_readings_that_a_lost_gpu_refuses_are_left_out(recorder):
    """After 200 ms the stand-in refuses to give utilisation, but goes on giving memory."""
    recorder.use_stand_ins("nvml", faults="lost")
    recorder.record("sleep:600")
    query = "SELECT metric, count(*) n FROM samples WHERE device = 1 GROUP BY 1"
    readings = {row["metric"]: row["n"] for row in recorder.rows("sql", query, "run")}
    assert readings["util_pct"] < readings["mem_used_bytes"]
    assert recorder.rows("devices", "run")[1].items() >= {"util_mean_pct": 90, "own": None}.items()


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


def test_a_costly_energy_counter_is_read_less_often_and_still_sets_the_energy(gpu):
    gpu.use_stand_ins("cupti", "nvml", faults="costly-energy")
    gpu.record("kernel:k sync begin:a kernel:k sleep:2000 finish", "--interval=20ms")
    query = "SELECT metric, count(*) n FROM samples WHERE device = 1 GROUP BY 1"
    readings = {row["metric"]: row["n"] for row in gpu.rows("sql", query, "run")}
    assert readings["energy_counter_j"] < readings["power_w"] / 2
    (row,) = gpu.rows("ranges", "run")
    assert row["energy_j"] / row["total_ns"] * 1e9 == approx(400, rel=0.02)


@pytest.mark.parametrize("words", ["kernel:early sync record:run", "", "begin:a"])
def test_nvml_and_cupti_never_start_together(gpu, words):
    gpu.use_stand_ins("cupti", "nvml", faults="racing")
    env = {} if "record" in words else {"GPUTALLY_OUTPUT": "run"}
    gpu.act(f"{words} kernel:k sync sleep:300", env=env)
    assert gpu.counts("kernels") == {"k": 1} and gpu.rows("devices", "run")


def test_every_threads_first_range_waits_for_nvml(gpu):
    gpu.use_stand_ins("cupti", "nvml", faults="racing")
    gpu.act(
        "thread begin:a kernel:k sync finish ] " * 2 + "join join", env={"GPUTALLY_OUTPUT": "run"}
    )
    assert gpu.counts("kernels") == {"k": 2}


def test_cuda_that_starts_on_another_thread_meanwhile_is_left_out_and_noted(gpu):
    gpu.use_stand_ins("cupti", "nvml", faults="racing")
    gpu.act("thread begin:a finish ] sleep:50 kernel:k sync join", env={"GPUTALLY_OUTPUT": "run"})
    assert "while NVML did" in gpu.notes()["not_recorded"]["message"]


def test_launches_are_traced_even_if_cupti_ignores_single_calls(gpu):
    gpu.use_stand_ins("cupti", "nvml", faults="deaf")
    gpu.record("kernel:k sync sleep:1000 begin:a kernel:k sync finish")
    assert gpu.named("ranges", "run")["a"]["gpu_ops"] == 1
