"""Fuzzes each target of targets.c, from seeds that the tests' own inputs give.

What it finds lands in tests/fuzz/findings, which the tests replay. Its corpora stay in the build.
"""

import argparse
import concurrent.futures
import hashlib
import importlib
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
LARGEST_SEED = 70_000
TARGET_OF_FORMAT = {
    "pytorch": "trace",
    "nsys_export": "database",
    "nvprof_database": "database",
    "nsys_report": "nsys_report",
    "nsys_stats": "nsys_stats",
    "nvprof": "nvprof",
    "ncu_report": "ncu_report",
    "ncu": "ncu",
    "rocprof": "rocprof",
    "rocprof_json": "rocprof",
    "rocprof_database": "rocprof_database",
    "xplane": "xplane",
    "monitor_log": "monitor_log",
    "smi_table": "smi_table",
    "tegrastats": "tegrastats",
    "snapshot": "snapshot",
    "recording": "recording",
    "recording samples": "recording",
}
TARGETS = [*dict.fromkeys(TARGET_OF_FORMAT.values()), "rules", "names", "side_table", "secrets"]
SEEDING_TESTS = ["cases", "names", "features", "export", "record_format", "nsys_rep"]
SEEDING_TESTS += ["findings", "ncu", "rocprof", "xplane", "snapshots", "console", "compressed"]


def test_file(name):
    return next(TESTS.rglob(f"test_{name}.py"))


def add_seed(corpora, target, content):
    if len(content) <= LARGEST_SEED:
        (corpora / target / hashlib.sha1(content).hexdigest()).write_bytes(content)


def write_long_tables(folder):
    """The other seeds have too few rows for any to be copied from a model."""
    sys.path += [str(TESTS), str(TESTS / "read")]
    for name, make in importlib.import_module("test_long_tables").TABLES.items():
        lines = itertools.islice(make(folder), 120)
        (folder / f"{name}.table").write_text("".join(f"{line}\n" for line in lines))


def seed(build, corpora):
    for target in TARGETS:
        (corpora / target).mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        tests = [test_file(name) for name in SEEDING_TESTS]
        subprocess.run(
            [sys.executable, "-m", "pytest", *tests, f"--build={build}", f"--basetemp={scratch}"],
            check=True,
        )
        shutil.copytree(TESTS / "recordings", Path(scratch, "recordings"))
        write_long_tables(Path(scratch))
        for file in filter(Path.is_file, Path(scratch).rglob("*")):
            if file.stat().st_size > LARGEST_SEED:
                continue
            checked = subprocess.run(
                [build / "gputally", "check", file, "--format=json"], capture_output=True
            )
            rows = json.loads(checked.stdout or "{}").get("rows") or [{}]
            other = "rules" if b" = " in file.read_bytes() else "side_table"
            add_seed(corpora, TARGET_OF_FORMAT.get(rows[0].get("format"), other), file.read_bytes())
    for target, test in (("names", "names"), ("secrets", "record_launcher")):
        for text in re.findall(rb'"([^"\n]{8,})"', test_file(test).read_bytes()):
            add_seed(corpora, target, text)


def fuzz(build, target, seconds):
    findings = TESTS / "fuzz" / "findings"
    findings.mkdir(exist_ok=True)
    log = build / "fuzz" / f"{target}.log"
    limits = f"-max_total_time={seconds} -max_len={LARGEST_SEED} -timeout=10 -rss_limit_mb=3000"
    limits += " -entropic=0"  # its bookkeeping takes half of the time
    with log.open("w") as file:
        status = subprocess.call(
            [
                build / "fuzz" / "tests" / "fuzz",
                *limits.split(),
                f"-artifact_prefix={findings}/{target}-",
                build / "fuzz" / "corpora" / target,
            ],
            env={**os.environ, "FUZZ_TARGET": target},
            stderr=file,
        )
    outcome = re.findall(r"^(?:Done|SUMMARY).*", log.read_text(errors="replace"), re.M)
    print(f"{target}: {' '.join(outcome[-1:])}" + f"; see {log}" * bool(status), flush=True)
    return status


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=TARGETS)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--seconds", type=int, default=300)
    options = parser.parse_args()
    build = options.build.resolve()
    if not (build / "fuzz" / "corpora").exists():
        seed(build, build / "fuzz" / "corpora")
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        return any(
            list(threads.map(lambda name: fuzz(build, name, options.seconds), options.targets))
        )


if __name__ == "__main__":
    sys.exit(main())
