"""The recorder beside real Nsight Systems, which needs no GPU for NVTX."""

import subprocess
import sys

import pytest
from support.tool import ROOT

sys.path.append(str(ROOT / "bench"))
import peers

WORDS = (
    "repeat:50 push:step begin:own push-ex-registered:op:lib pop:lib finish pop ] "
    "thread repeat:70 push-wide:wide pop ] ] "
    "start:crossing task:task thread end task-done:0 ] join join sleep:300"
)
COUNTS = {"step": 50, "own": 50, "op": 50, "wide": 70, "crossing": 1, "task": 1}


def test_ranges_equal_those_under_nsys_and_samples_lie_over_its_report(recorder):
    nsys = peers.nsys(recorder.build / "bench")
    if not nsys:
        pytest.skip("nsys is not installed")
    recorder.env.update(GPUTALLY_NSYS=nsys, TMPDIR="/tmp")  # its socket needs a short path
    recorder.use_stand_ins()  # nsys would load our NVML
    recorder.record(WORDS)
    command = [
        nsys,
        "profile",
        "-t",
        "nvtx",
        "-s",
        "none",
        "--cpuctxsw=none",
        "-o",
        "theirs",
        *recorder.command(WORDS),
    ]
    subprocess.run(command, cwd=recorder.folder, env=recorder.env, check=True)
    assert recorder.counts() == recorder.counts(folder="theirs.nsys-rep") == COUNTS

    done = recorder.record(f"{WORDS} say:own leave:7", "--nsys", folder="under", status=7)
    assert done.stdout == "own\n"
    assert {file.suffix for file in recorder.files("[a-z]*", "under")} == {".json", ".nsys-rep", ".gtl"}
    recorder.run("check", "under", status=3)
    recorder.record(WORDS, "--nsys", folder="100%p")
    assert recorder.counts(folder="100%p") == COUNTS
    assert recorder.named("ranges", "100%p")["step"]["rss_max_bytes"]
