"""The wheel and the Debian package outside the checkout, and a build that lacks headers."""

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


def test_the_wheel_stands_alone(build, tmp_path):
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
    subprocess.run([ROOT / "tests" / "installs" / "use", tmp_path / "env", build], check=True)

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


def test_the_debian_package(build, tmp_path):
    subprocess.run(["cpack", "-B", tmp_path], cwd=build, check=True)
    (package,) = tmp_path.glob("gputally_*.deb")
    depends = subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    libraries = ("libisal", "libsqlite3", "libjson-c", "liblz4", "libzstd")
    assert all(name in depends for name in libraries)
    subprocess.run(["dpkg-deb", "--extract", package, tmp_path / "root"], check=True)
    prefix = tmp_path / "root" / "usr"
    assert (prefix / "share" / "zsh" / "vendor-completions" / "_gputally").exists()
    subprocess.run([ROOT / "tests" / "installs" / "use", prefix, build], check=True)


def test_a_build_without_nvidias_headers_says_what_it_leaves_out(tmp_path):
    options = ["-DGPUTALLY_NVIDIA_HEADERS=NONE", "-DGPUTALLY_WERROR=ON"]
    said = subprocess.check_output(
        ["cmake", "-S", ROOT, "-B", tmp_path, *options], stderr=subprocess.STDOUT, text=True
    )
    for part in ("NVTX ranges", "GPU activity", "GPU samples"):
        assert f"recordings leave out {part}" in " ".join(said.split())
    subprocess.run(["cmake", "--build", tmp_path, "--target", "record"], check=True)
