"""Runs the parts of the GPU bundle, each under its own time limit, and goes on past a failure."""

from __future__ import annotations

import argparse
import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent
PARTS = ("cuda", "captures", "pytorch", "package", "costs", "pairs")


def make_environment(scratch: Path, stand_ins: Path | None) -> dict[str, str]:
    env = {**os.environ, "PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    search = [BUNDLE, *filter(None, [env.get("PYTHONPATH")])]
    for wheel in BUNDLE.glob("*.whl"):
        zipfile.ZipFile(wheel).extractall(scratch / "site")
        search.insert(0, scratch / "site")
    env["PYTHONPATH"] = os.pathsep.join(map(str, search))
    if not stand_ins:
        return {"GPUTALLY_CUPTI": str(next(BUNDLE.glob("lib/libcupti.so*"))), **env}
    libraries = [str(stand_ins / name) for name in ("driver", "cupti", "nvml")]
    env.update(STAND_INS=str(stand_ins), LD_LIBRARY_PATH=os.pathsep.join(libraries))
    return {**env, "GPUTALLY_CUPTI": str(stand_ins / "cupti" / "libcupti.so.13")}


def run_part(part: str, folder: Path, env: dict[str, str], seconds: int) -> bool:
    """`part` is a name from PARTS, to which `.Class` or `.Class.test` may be added."""
    command = [sys.executable, "-m", "unittest", "-v", f"test_{part}"]
    with (folder / "log.txt").open("w") as log:
        tests = subprocess.Popen(
            command, cwd=folder, env=env, stdout=log, stderr=log, start_new_session=True
        )
        with contextlib.suppress(subprocess.TimeoutExpired):
            tests.wait(seconds)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(tests.pid, signal.SIGKILL)
    print((folder / "log.txt").read_text())
    return tests.wait() == 0


def main() -> int:
    parser = argparse.ArgumentParser("run", description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"any of {', '.join(PARTS)}")
    parser.add_argument(
        "--out", default=BUNDLE / "results", help="gets a PART.tar.gz for each part"
    )
    parser.add_argument("--limit", type=int, default=420, help="seconds for each part")
    parser.add_argument("--rehearse", metavar="BUILD", help="use that build's stand-ins, not a GPU")
    options = parser.parse_args()
    stand_ins = Path(options.rehearse, "tests").resolve() if options.rehearse else None
    verdicts = []
    with tempfile.TemporaryDirectory() as scratch:
        env = make_environment(Path(scratch), stand_ins)
        for part in options.parts:
            folder = Path(scratch, part)
            folder.mkdir()
            start = time.monotonic()
            verdict = "passed" if run_part(part, folder, env, options.limit) else "FAILED"
            verdicts.append(f"{part} {verdict} in {time.monotonic() - start:.0f} s")
            shutil.make_archive(os.path.join(options.out, part), "gztar", scratch, part)
            print(verdicts[-1], flush=True)
    print("\n" + "\n".join(verdicts))
    return any("FAILED" in verdict for verdict in verdicts)


if __name__ == "__main__":
    sys.exit(main())
