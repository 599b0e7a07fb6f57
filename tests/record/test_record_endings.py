"""These tests cover how a recorded program ends: what is kept, and whether the run has failed."""

import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support.tool import ROOT

WORK = "begin:a repeat:6 kernel:k ] sync finish"


def shell(recorder, script, *words, status=0):
    actors = [shlex.join(map(str, recorder.command(each))) for each in words]
    return recorder.run("record", "-o", "run", "sh", "-c", script.format(*actors), status=status)


def check_failed(recorder, message):
    assert message in recorder.notes()["failed_run"]["message"]
    recorder.run("check", "run", status=3)


@pytest.mark.parametrize(
    ("ending", "status", "message"),
    [
        ("exit:3", 3, "exited with status 3"),
        ("leave:3", 3, "exited with status 3"),
        ("quit:3", 3, "exited with status 3"),
        ("kill:2", -2, "died of signal 2"),
    ],
)
@pytest.mark.parametrize("has_launcher", [True, False])
def test_a_failure_is_noted_and_costs_no_work(gpu, ending, status, message, has_launcher):
    if has_launcher:
        gpu.record(f"{WORK} {ending}", status=status)
    else:
        gpu.act(f"{WORK} {ending}", status=status, env={"GPUTALLY_OUTPUT": "run"})
    assert (gpu.counts("kernels"), set(gpu.notes())) == ({"k": 6}, {"failed_run"})
    check_failed(gpu, message)


def test_a_gate_refuses_a_run_that_crashed(gpu):
    gpu.record("repeat:9 begin:step kernel:k:1000 sync finish ]", folder="whole")
    gpu.record("repeat:9 begin:step kernel:k:280 sync finish ] exit:1", status=1)
    done = gpu.run("diff", "whole", "run", "--fail-above", "5%", status=1)
    assert "the gate refuses" in done.stderr and "exited with status 1" in done.stderr


def test_the_command_fails_although_its_recorded_process_did_not(gpu):
    shell(gpu, "{}; exit 7", WORK, status=7)
    check_failed(gpu, "the command exited with status 7")


def test_a_process_fails_although_the_command_does_not(gpu):
    shell(gpu, "{} | cat", f"{WORK} exit:1")
    check_failed(gpu, "exited with status 1")


def test_a_helper_that_only_asks_for_cuda_may_fail(gpu):
    shell(gpu, "{} || {}", "init exit:1", WORK)
    assert "failed_run" not in gpu.notes()


def test_a_rank_that_fails_before_it_records_anything(gpu):
    job = {"OMPI_COMM_WORLD_SIZE": "2", "PMIX_NAMESPACE": "j"}
    gpu.record(WORK, env={**job, "OMPI_COMM_WORLD_RANK": "0"})
    gpu.record("kill", "--no-samples", env={**job, "OMPI_COMM_WORLD_RANK": "1"}, status=-9)
    check_failed(gpu, "the command of rank 1 died of signal 9")


def test_a_run_that_is_killed_with_or_without_its_launcher(recorder):
    command = [
        recorder.program,
        "record",
        "-o",
        "run",
        *recorder.command("begin:a finish say:x sleep:60000"),
    ]
    with subprocess.Popen(
        command, cwd=recorder.folder, env=recorder.env, stdout=subprocess.PIPE
    ) as launcher:
        launcher.stdout.readline()
        launcher.kill()
    recorder.act("record:alone begin:a finish kill", status=-9)
    for folder in ("run", "alone"):
        assert set(recorder.notes(folder=folder)) == {"unfinished_run"}
        recorder.run("check", folder, status=3)


@pytest.mark.parametrize("ending", ["", "leave:0", "quit:0", "stop exit:1", "exec:/bin/true"])
def test_an_orderly_end_without_a_launcher_is_no_failure(gpu, ending):
    gpu.act(f"record:run {WORK} {ending}", status=int("exit:1" in ending))
    assert (gpu.counts("kernels"), gpu.notes()) == ({"k": 6}, {})


def test_recording_goes_on_after_an_exec_that_fails(gpu):
    gpu.record(f"{WORK} exec:/no/such/program {WORK}")
    assert (gpu.counts("kernels"), gpu.notes()) == ({"k": 12}, {})


@pytest.mark.parametrize(("ending", "status"), [("processes", 0), ("pool", 0), ("interrupt", -2)])
def test_python_workers_and_ctrl_c_lose_nothing(gpu, bare_python, ending, status):
    script = ROOT / "tests" / "programs" / "workers.py"
    gpu.run("record", "-o", "run", bare_python, script, "libcuda.so.1", ending, status=status)
    assert gpu.counts("kernels") == {"k": 40}
    assert set(gpu.notes("kernels")) == ({"failed_run"} if status else set())


def test_a_worker_that_is_ended_in_the_middle_of_its_work_is_noted(gpu):
    gpu.record(f"fork {WORK} kernel:running:60000000 kill:15 ] wait")
    assert set(gpu.notes("kernels")) == {"unfinished_process", "untimed"}


def test_the_program_sees_and_gets_its_own_signal_handling(gpu):
    words = "handle:2:catch kill:2 handle:2:ignore kill:2 handle:2:default handle:2:default"
    done = gpu.record(f"{WORK} {words} {WORK} kill:2 say:survived", status=-signal.SIGINT)
    assert done.stdout.split() == ["default", "caught", "catch", "ignore", "default"]
    assert gpu.counts("kernels") == {"k": 12}


def test_handling_from_before_cuda_started_is_left_alone(gpu):
    done = gpu.record(f"handle:1:ignore handle:2:catch {WORK} kill:1 kill:2 say:survived")
    assert done.stdout.split() == ["default", "default", "caught", "survived"]


def test_a_signal_to_a_forked_child_does_not_end_its_parents_recording(gpu):
    gpu.record(f"{WORK} fork kill:15 say:survived ] wait fork leave:1 ] wait {WORK}")
    assert (gpu.counts("kernels"), gpu.notes()) == ({"k": 12}, {})


@pytest.mark.parametrize(("ending", "status"), [("leave:0", 0), ("handle:2:default kill:2", -2)])
@pytest.mark.parametrize("is_injected_first", [False, True])
def test_two_copies_of_the_library_both_see_the_end(gpu, ending, status, is_injected_first):
    """A launcher from another installation injects its copy beside the program's own."""
    for name in ("gputally", "libgputally-record.so.0"):
        shutil.copy(gpu.build / name, gpu.home)
    gpu.program = gpu.home / "gputally"
    third = shutil.copy(gpu.build / "libgputally-record.so.0", gpu.home / "libgputally-record.so")
    words = f"init import:{third} sleep:400" if is_injected_first else ""
    env = {"ASAN_OPTIONS": "detect_odr_violation=0"}
    gpu.record(f"{words} {WORK} {ending}", status=status, env=env)
    assert gpu.counts("kernels") == {"k": 6}
    assert set(gpu.notes()) == ({"failed_run"} if status else set())


def test_the_summary_of_a_failed_run_without_gpu_work_says_so_and_shows_its_ranges(recorder):
    done = recorder.record("repeat:3 begin:solve finish ] exit:4", status=4)
    summary = recorder.json("summary", "run")
    assert [(row["name"], row["count"]) for row in summary["ranges"]] == [("solve", 3)]
    printed = recorder.run("summary", "run")
    assert "solve" in printed.stdout and "solve" in done.stderr
    assert "exited with status 4" in " ".join((printed.stdout + printed.stderr).split())


@pytest.mark.parametrize("work", [WORK, "push:a pop"])
@pytest.mark.parametrize("number", [1, 2, 9, 15])
def test_a_shell_cannot_hide_that_the_program_was_killed(gpu, work, number):
    shell(gpu, "{} | cat; true", f"{work} kill:{number}")
    assert {"failed_run", "unfinished_run"} & set(gpu.notes())
    gpu.run("check", "run", status=3)


@pytest.mark.parametrize("ending", ["kill:15", "exit:143"])
def test_a_worker_that_its_pool_dismisses_is_no_failure(gpu, ending):
    gpu.record(f"fork {WORK} {ending} ] wait")
    assert (gpu.counts("kernels"), gpu.notes()) == ({"k": 6}, {})


def test_only_sigint_is_caught_outside_a_worker(gpu):
    """A library that is being loaded sees the real handlers, and /proc shows the same ones."""
    script = shlex.join(map(str, gpu.command(f"{WORK} say:x sleep:60000")))
    command = [gpu.program, "record", "-o", "run", "sh", "-c", f"echo $$; exec {script}"]
    with subprocess.Popen(command, cwd=gpu.folder, env=gpu.env, stdout=subprocess.PIPE) as launcher:
        pid, _ = int(launcher.stdout.readline()), launcher.stdout.readline()
        status = Path(f"/proc/{pid}/status").read_text()
        launcher.terminate()
    caught = int(status.split("SigCgt:")[1].split()[0], 16)
    assert [
        caught >> number - 1 & 1 for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
    ] == [0, 1, 0]


def test_gpu_work_that_found_no_descriptor_is_not_lost_in_silence(gpu):
    gpu.record("push:a pop fork descriptors:0 kernel:k sync descriptors:100 push:b pop ] wait")
    assert "too many open files" in gpu.notes()["dropped_records"]["message"]
    gpu.run("check", "run", status=3)


def test_a_failure_that_the_first_release_recorded_is_known(tool):
    shutil.copytree(ROOT / "tests" / "recordings" / "version1_stand_ins", tool.folder / "run")
    tool.write("run/capture_meta.json", '{"target_command": ["a"], "target_exit_code": 3}')
    assert "exited with status 3" in tool.run("check", "run", "--format", "csv", status=3).stdout


def test_a_script_that_another_one_runs_is_no_worker(gpu, bare_python):
    inner = "import ctypes, os; ctypes.CDLL('libcuda.so.1').cuInit(0); os.kill(os.getpid(), 15)"
    outer = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {inner!r}])"
    gpu.run("record", "-o", "run", bare_python, "-c", outer)
    assert "unfinished_run" in gpu.notes()
