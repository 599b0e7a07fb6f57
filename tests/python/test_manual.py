"""Every gputally command that the manual shows, run on inputs with the names that it uses.

Launchers are stand-ins that start two ranks, and `publish` is a dry run.
"""

import datetime
import gzip
import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from support import ncu
from support.tool import JOB, ROOT

sys.path.append(str(ROOT / "bench"))
import synthetic_rocprof

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```sh\n(.*?)^```|^ {4}(\S.*?)$", re.M | re.S)
COMMAND = re.compile(r"^(?:[A-Z_]+=\S+ |srun |mpirun -n \d+ )?gputally .*", re.M)
PLACEHOLDERS = {
    "COMMAND [OPTIONS]": "kernels",
    "INPUT...": "traces",
    "QUERY": "'SELECT 1'",
    " BASE": " main",
    " NEW": " branch",
    "gputally publish": "gputally publish --dry-run",
}
WORK = "repeat:5 push:step kernel:k:20000 sync pop ]"
LAUNCHER = """#!/bin/sh
while case $1 in -*) ;; *) false ;; esac; do shift 2; done
case $1 in *.py) set -- python "$@" ;; esac
for rank in 0 1; do RANK=$rank WORLD_SIZE=2 "$@" || exit; done
"""


def commands_of(page):
    blocks = ("".join(groups) for groups in BLOCK.findall(page.read_text(encoding="utf-8")))
    return [command for block in blocks for command in COMMAND.findall(block)]


def write_log(tool):
    """Hourly, for a day either side of the example, so that it fits in any time zone."""
    trace = json.loads(gzip.decompress((JOB / "synthetic_rank0.json.gz").read_bytes()))
    first = next(event["ts"] for event in trace["traceEvents"] if event["ph"] == "X")
    seconds = trace.get("baseTimeNanoseconds", 0) / 1e9 + first / 1e6
    start = datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc)
    times = (start + datetime.timedelta(hours=hour) for hour in range(-24, 24))
    rows = (f"{time:%Y/%m/%d %H:%M:%S}, {gpu}, 100\n" for time in times for gpu in range(4))
    tool.write("nvidia_smi.csv", "timestamp, index, power.draw [W]\n" + "".join(rows))


@pytest.fixture
def desk(recorder):
    """A folder with every input and program that the manual names."""
    recorder.use_stand_ins("cupti", "nvml")
    recorder.env["PYTHONPATH"] = os.environ["PYTHONPATH"]
    programs = recorder.home / "bin"
    programs.mkdir()
    (programs / "gputally").symlink_to(recorder.program)
    scripts = {programs / name: LAUNCHER for name in ("srun", "mpirun", "torchrun")}
    for name in ("python", "python3"):
        scripts[programs / name] = f'#!/bin/sh\nexec {sys.executable} "$@"\n'
    solver = shlex.join(map(str, recorder.command(WORK)))
    scripts[recorder.folder / "solver"] = f"#!/bin/sh\nexec {solver}\n"
    for path, script in scripts.items():
        path.write_text(script)
        path.chmod(0o755)
    recorder.write("train.py", "import os\nos.execl('./solver', 'solver')\n")
    recorder.write("bench/meta.json", "{}")
    (recorder.folder / "examples").symlink_to(ROOT / "examples")
    for folder in ("traces", "main", "branch", "profiles/model", "bench/profiling"):
        shutil.copytree(JOB, recorder.folder / folder)
    for name in ("trace.json.gz", "trace.json", "h100.json.gz", "mi300.json.gz"):
        shutil.copy(JOB / "synthetic_rank0.json.gz", recorder.folder / name)
    for length, name in enumerate(("kernels", "before", "after"), 1000):
        recorder.write(f"{name}.ncu-rep", ncu.report([ncu.Launch("gemm", length)]))
    shutil.copytree(ROOT / "tests" / "captures" / "jax", recorder.folder / "logs")
    (recorder.folder / "out").mkdir()
    synthetic_rocprof.write_csv_files(recorder.folder / "out" / "1", synthetic_rocprof.Run(6))
    subprocess.run(
        [sys.executable, ROOT / "bench" / "synthetic.py", recorder.folder / "run.sqlite"],
        check=True,
    )
    write_log(recorder)
    recorder.record(WORK, folder="run0")
    return recorder


@pytest.mark.parametrize("page", [*filter(commands_of, PAGES)], ids=lambda page: page.name)
def test_every_command_works(desk, page):
    if desk.is_sanitised:
        pytest.skip("Python cannot load a sanitised recorder")
    for command in commands_of(page):
        for placeholder, value in PLACEHOLDERS.items():
            command = command.replace(placeholder, value)
        output = re.search(r"record -o (\w+)", command)
        if output:
            shutil.rmtree(desk.folder / output[1], ignore_errors=True)
        elif not (desk.folder / "run1").exists():
            desk.record(WORK, folder="run1")
        done = subprocess.run(
            ["sh", "-c", command], cwd=desk.folder, env=desk.env, capture_output=True, text=True
        )
        assert done.returncode == 0, (command, done.stderr)
