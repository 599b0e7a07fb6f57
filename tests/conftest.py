import csv
import os
import signal
import sys
from pathlib import Path

import pytest
from support.python import Python
from support.recorder import Recorder
from support.tool import ROOT, Tool


def pytest_addoption(parser):
    parser.addoption("--build", action="append", help="a build folder to test; repeatable")
    parser.addoption("--thorough", action="store_true", help="skip nothing to save time")
    parser.addoption("--installed", action="store_true", help="test the installed Python package")


def builds(config):
    return [Path(build).resolve() for build in config.getoption("build") or [ROOT / "build"]]


def pytest_configure(config):
    """The package under test is the first build's."""
    package = builds(config)[0] / "python"
    if not config.getoption("installed"):
        sys.path.insert(0, str(package))
        os.environ["PYTHONPATH"] = str(package)
    # A background job or nohup ignores these, which the programs under test would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_generate_tests(metafunc):
    if "build" in metafunc.fixturenames:
        metafunc.parametrize("build", builds(metafunc.config), ids=lambda build: build.name)


@pytest.fixture
def tool(build, tmp_path):
    return Tool(build, tmp_path)


@pytest.fixture
def recorder(build, tmp_path):
    return Recorder(build, tmp_path)


@pytest.fixture
def python(request, tmp_path):
    return Python(builds(request.config)[0], tmp_path)


def skip_if_sanitised(request):
    build = request.getfixturevalue("build") if "build" in request.fixturenames else None
    if build and build.name == "sanitized" and not request.config.getoption("thorough"):
        pytest.skip("--thorough runs this under the sanitisers too")


@pytest.fixture(autouse=True)
def skip_slow_tests(request):
    if request.node.get_closest_marker("slow"):
        skip_if_sanitised(request)


@pytest.fixture
def corpus(request):
    """Under the sanitisers, real profiles go only through the readers' tests and the report's."""
    if request.path.parent.name != "read" and request.path.stem != "test_report":
        skip_if_sanitised(request)
    if not os.environ.get("GPUTALLY_CORPUS"):
        pytest.skip("GPUTALLY_CORPUS does not name a folder of real profiles")
    return Path(os.environ["GPUTALLY_CORPUS"]).resolve()


@pytest.fixture
def expected_rows(corpus):
    """Reads a table of figures that were worked out for the corpus without gputally."""
    folder = corpus.parent / "methods" / "expected"
    if not folder.exists():
        pytest.skip("the expected values do not lie beside the corpus")
    return lambda name: list(csv.DictReader((folder / name).read_text().splitlines()))
