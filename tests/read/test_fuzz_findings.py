"""Inputs on which a fuzzer once failed. Each is named after its target."""

import pytest
from support.tool import ROOT

FINDINGS = sorted((ROOT / "tests" / "fuzz" / "findings").glob("*"))


@pytest.mark.parametrize("finding", FINDINGS, ids=lambda path: path.name)
def test_a_finding_stays_fixed(tool, finding):
    with finding.open("rb") as file:
        tool.run(program="fuzz", stdin=file, env={"FUZZ_TARGET": finding.name.split("-")[0]})
