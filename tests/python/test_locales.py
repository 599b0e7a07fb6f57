"""Results do not depend on the locale, not even in a program that has adopted it."""

import subprocess

import pytest
from support.monitor import LOG
from support.tool import ROOT

SOURCE = f"""
    import hashlib, locale, pathlib
    locale.setlocale(locale.LC_ALL, "")
    run = gputally.load({str(ROOT / "examples" / "training")!r})
    tables = [run.summary(), run.kernels(from_="1.5ms"),
              run.diff(run, fail_above="2.5%"), gputally.load("log.csv").devices(),
              run.sql("SELECT avg(duration_ns) / 7, 1.5 || 'I' FROM gpu_ops")]
    texts = [t.to_text(kind) for t in tables for kind in ("text", "csv", "json", "md")]
    texts += [table._repr_html_() for table in tables]
    run.report("a.html"), run.export("a.json")
    files = [pathlib.Path(name).read_bytes() for name in ("a.html", "a.json")]
    digests = [hashlib.sha1(content).hexdigest() for content in files]
    print(json.dumps([locale.localeconv()["decimal_point"], texts, digests]))
"""


@pytest.mark.parametrize("name", ["de_DE", "tr_TR"])
def test_results_are_the_same(python, name):
    made = subprocess.run(["sh", "-c", f"localedef -i {name} -f UTF-8 {python.home}/{name}.UTF-8"])
    if made.returncode:
        pytest.skip("the sources of locales are not installed")
    python.write("log.csv", LOG.upper().replace("MIB", "MiB").replace("40 W", "40.25 W"))
    mark, *theirs = python.result(
        SOURCE, env={"LOCPATH": str(python.home), "LC_ALL": f"{name}.UTF-8"}
    )
    assert mark == "," and theirs == python.result(SOURCE, env={"LC_ALL": "C"})[1:]
