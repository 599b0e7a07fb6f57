"""The wheel, in a bare environment outside the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from support.tool import ROOT

USE = """
import gputally
@gputally.profile
def step(): pass
step()
"""


def test_the_wheel_stands_alone(tmp_path):
    def run(*command):
        env = {"PATH": str(tmp_path / "env" / "bin")}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    (wheel,) = Path(sys.prefix, "wheels").glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    python = tmp_path / "env" / "bin" / "python"
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-index", wheel],
        check=True,
    )
    assert "gputally/py.typed" in zipfile.ZipFile(wheel).namelist()

    run("gputally", "record", "-o", "run", "python", "-c", USE)
    assert "__main__.step" in run("gputally", "ranges", "run")
    job = os.fspath(ROOT / "examples" / "training")
    assert (
        run("python", "-c", f"import gputally; print(len(gputally.load({job!r}).summary()))")
        == "4\n"
    )
    assert "profiling/duration_s" in run("gputally", "publish", "run", "--mlflow", "1", "--dry-run")

    (package,) = tmp_path.glob("env/lib/*/site-packages/gputally")
    assert "InitializeInjectionNvtx2" in subprocess.check_output(
        ["nm", "-D", package / "lib" / "libgputally-record.so"], text=True
    )
    for binary in [package / "bin" / "gputally", *package.glob("*.so")]:
        for line in subprocess.check_output(["ldd", binary], text=True).splitlines():
            assert str(package) in line or line.split()[0].startswith(
                ("linux-", "/lib", "libc.", "libm.")
            )
