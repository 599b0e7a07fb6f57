"""What `cmake --install` gives, outside the checkout."""

import os
import re
import subprocess

import pytest
from support.tool import ROOT

CHECKS = ROOT / "tests" / "installs"


@pytest.fixture
def prefix(build, tmp_path):
    if "GPUTALLY_SANITIZE:STRING=\n" not in (build / "CMakeCache.txt").read_text():
        pytest.skip("a sanitised build is not for installing")
    # Naming the one component keeps install_manifest.txt for the user's own installation.
    install = ["cmake", "--install", build, "--component", "Unspecified"]
    subprocess.run([*install, "--prefix", tmp_path / "prefix"], check=True)
    return tmp_path / "prefix"


def test_the_installed_command_analyses_and_records(prefix, recorder):
    subprocess.run([CHECKS / "use", prefix, recorder.build], check=True)


def test_programs_build_on_both_libraries(prefix):
    (packages,) = prefix.glob("**/pkgconfig")
    env = {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "CMAKE_PREFIX_PATH": str(prefix),
        "PKG_CONFIG_PATH": str(packages),
        "LDFLAGS": f"-Wl,-rpath,{packages.parent}",
    }
    subprocess.run([CHECKS / "link"], env=env, check=True)
    symbols = ["nm", "-D", "--defined-only", packages.parent / "libgputally.so"]
    exported = subprocess.check_output(symbols, text=True).split()[2::3]
    assert exported and all(name.startswith("gtl_") for name in exported)


def test_the_command_and_the_python_package_have_one_version(tool):
    (version,) = re.findall(r'^version = "(.*)"', (ROOT / "pyproject.toml").read_text(), re.M)
    assert tool.run("--version").stdout.splitlines()[0] == f"gputally {version}"
