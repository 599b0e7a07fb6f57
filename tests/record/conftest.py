import subprocess
import sys

import pytest


@pytest.fixture
def gpu(recorder):
    """The recorder on a machine with the stand-ins' two GPUs."""
    recorder.use_stand_ins("driver", "cupti", "nvml")
    return recorder


@pytest.fixture
def bare_python(gpu):
    """A Python without packages. The recorder would prefer a real CUPTI among pytest's own."""
    if gpu.is_sanitised:
        pytest.skip("Python cannot load a sanitised library")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", gpu.home / "env"], check=True)
    return gpu.home / "env" / "bin" / "python"
