"""Results do not depend on threads, the order of inputs, or where units are reduced."""

import subprocess
import sys

import pytest
from support.tool import ROOT

AGGREGATES = [
    "summary",
    "kernels",
    "copies",
    "calls",
    "ranges",
    "memory",
    "gaps",
    "ranks",
    "findings",
]
COMMANDS = [
    *AGGREGATES,
    "events",
    "kernels --by config,stream",
    "ranges --each",
    "ranges --tree --operators",
    "gaps --by host_activity",
    "memory --live",
    "ranks --sizes",
]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Ranks of both formats, large enough to be split into blocks."""
    folder = tmp_path_factory.mktemp("job")
    for rank, extension in enumerate(["json", "json.gz", "sqlite", "json"]):
        arguments = [folder / f"rank{rank}.{extension}", "--steps", "40", "--rank", str(rank)]
        subprocess.run([sys.executable, ROOT / "bench" / "synthetic.py", *arguments], check=True)
    return folder


@pytest.mark.parametrize("command", COMMANDS)
def test_one_thread_equals_many(tool, job, command):
    def printed(threads, inputs):
        return tool.run(*command.split(), *inputs, "--threads", threads, "--format", "json").stdout

    files = sorted(job.iterdir())
    expected = printed(1, files)
    assert '"rows": [\n  {' in expected
    assert printed(16, files[::-1]) == printed(3, files) == expected


@pytest.mark.parametrize("analysis", AGGREGATES)
def test_serialised_reductions_give_the_same_answer(tool, job, analysis):
    assert int(tool.run(analysis, job, program="spread_run").stdout.split()[0]) > 0
