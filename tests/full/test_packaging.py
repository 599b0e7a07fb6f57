"""The wheel and the Debian package outside the checkout, and a build that lacks headers."""

import email
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support.tool import ROOT

USE = """
import gputally
@gputally.profile
def step(): pass
step()
"""


@pytest.fixture
def wheel():
    (path,) = Path(sys.prefix, "wheels").glob("*-cp39-abi3-*.whl")
    return path


def test_the_wheel_stands_alone(wheel, build, tmp_path):
    def run(*command):
        env = {"PATH": str(tmp_path / "env" / "bin")}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    python = tmp_path / "env" / "bin" / "python"
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-index", wheel],
        check=True,
    )
    assert "gputally/py.typed" in zipfile.ZipFile(wheel).namelist()
    (info,) = tmp_path.glob("env/lib/*/site-packages/gputally-*.dist-info")
    metadata = email.message_from_bytes((info / "METADATA").read_bytes())
    assert {"MIT", "BSD-3-Clause"} <= set(metadata["License-Expression"].split(" AND "))
    assert metadata.get_all("License-File") == ["LICENSE"]
    subprocess.run([ROOT / "tests" / "installs" / "use", tmp_path / "env", build], check=True)

    run("gputally", "record", "-o", "run", "python", "-c", USE)
    assert "__main__.step" in run("gputally", "ranges", "run")
    job = os.fspath(ROOT / "examples" / "training")
    assert (
        run("python", "-c", f"import gputally; print(len(gputally.load({job!r}).summary()))")
        == "4\n"
    )

    (package,) = tmp_path.glob("env/lib/*/site-packages/gputally")
    assert "InitializeInjectionNvtx2" in subprocess.check_output(
        ["nm", "-D", package / "lib" / "libgputally-record.so"], text=True
    )
    for binary in [tmp_path / "env" / "bin" / "gputally", *package.glob("*.so")]:
        for line in subprocess.check_output(["ldd", binary], text=True).splitlines():
            assert str(tmp_path) in line or line.split()[0].startswith(
                ("linux-", "/lib", "libc.", "libm.")
            )


@pytest.mark.parametrize("place", ["--user", "--target"])
def test_a_link_to_the_wheels_program_finds_its_recorder_and_python(wheel, tmp_path, place):
    root = tmp_path / "odd [name], {really}"
    # A virtual environment refuses --user, so its base Python installs and runs the package.
    base = Path(sys.base_prefix, "bin", "python3")
    env = {"PYTHONUSERBASE" if place == "--user" else "PYTHONPATH": str(root), "PATH": ""}
    install = [
        "install",
        "-q",
        "--no-index",
        "--break-system-packages",
        "--ignore-installed",
        wheel,
    ]
    install += [place] if place == "--user" else [place, root]
    pip = [sys.executable, "-m", "pip", "--python", base]
    subprocess.run([*pip, *install], env={**os.environ, **env}, check=True)
    link = tmp_path / "link"
    link.symlink_to(root / "bin" / "gputally")

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    assert link.read_bytes().startswith(b"\x7fELF")
    shown = "import os; print(os.environ['NVTX_INJECTION64_PATH'])"
    injected = run(link, "record", "-o", "run", base, "-c", USE + shown).strip()
    assert [Path(injected).resolve()] == list(root.rglob("libgputally-record.so"))
    for command in ([link], [base, "-m", "gputally"]):
        assert "__main__.step" in run(*command, "ranges", "run")
        assert "duration_s" in run(*command, "publish", "run", "--mlflow", "1", "--dry-run")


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
