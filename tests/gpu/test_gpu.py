"""The recorder on a real GPU. It runs from a bundle, with only the standard library and PyTorch."""

import importlib.util
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent
GPUTALLY = BUNDLE / "bin" / "gputally"
TRAIN = [sys.executable, BUNDLE / "train.py"]


def run(*command, status=0):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300)
    assert done.returncode == status, (done.returncode, done.stderr)
    return done


def record(folder, *command, options=(), status=0):
    return run(GPUTALLY, "record", "-o", folder, *options, "--", *command, status=status)


def ask(*arguments):
    return json.loads(run(GPUTALLY, *arguments, "--format", "json").stdout)


def by_name(*arguments):
    return {row["name"]: row for row in ask(*arguments)["rows"]}


def counts(*arguments):
    return {name: row["count"] for name, row in by_name(*arguments).items()}


def note_kinds(folder):
    return {note["kind"] for note in ask("summary", folder)["notes"]}


class Cuda(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.printed = record("smooth", BUNDLE / "bin" / "smooth").stdout

    def test_nothing_is_lost(self):
        self.assertEqual(note_kinds("smooth"), set())
        self.assertEqual(counts("kernels", "smooth"), {"smooth(float const*, float*, int)": 82})
        copies = ask("copies", "smooth")["rows"]
        self.assertEqual([row["bytes"] for row in copies], [4 << 24] * 2)

    def test_ranges_own_their_launches_and_graphs(self):
        ranges = by_name("ranges", "smooth")
        self.assertEqual(
            {name: (row["count"], row["gpu_ops"]) for name, row in ranges.items()},
            {"set up": (1, 4), "step": (20, 40), "graph step": (20, 40)},
        )
        self.assertEqual(counts("calls", "smooth")["cudaGraphLaunch"], 20)

    def test_times_agree_with_cuda_events(self):
        events_ns = float(re.search(r"took ([\d.]+) ms", self.printed)[1]) * 1e6
        steps = ask("ranges", "smooth", "--each", "--match", "step")["rows"]
        span = steps[-1]["gpu_start_ns"] + steps[-1]["gpu_span_ns"] - steps[0]["gpu_start_ns"]
        print(f"\nCUDA events: {events_ns / 1e6:.4f} ms; recorded: {span / 1e6:.4f} ms")
        self.assertAlmostEqual(span / events_ns, 1, delta=0.005)

    def test_no_range_waits_and_all_is_on_one_clock(self):
        step = by_name("ranges", "smooth")["step"]
        self.assertLess(step["total_ns"], step["gpu_ns"] / 5)
        for event in ask("events", "smooth")["rows"]:
            self.assertGreater(event["start_ns"], event["launch_start_ns"] - 10_000)

    def test_the_library_records_without_the_launcher(self):
        run("env", "GPUTALLY_OUTPUT=alone", BUNDLE / "bin" / "smooth")
        self.assertEqual(counts("kernels", "alone"), counts("kernels", "smooth"))
        self.assertGreater(by_name("ranges", "alone")["step"]["energy_j"], 0)


class PyTorch(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        run(*TRAIN, "--trace", "trace.json")
        cls.expected = counts("kernels", "trace.json")

    def test_kernel_counts_equal_the_profilers(self):
        record("train", *TRAIN)
        self.assertEqual(note_kinds("train"), set())
        self.assertEqual(counts("kernels", "train", "--range", "step"), self.expected)
        ranges = by_name("ranges", "train")
        self.assertGreater(ranges["backward"]["gpu_ns"], ranges["forward"]["gpu_ns"])
        (own,) = [row for row in ask("devices", "train")["rows"] if row["own"]]
        sampled = own["power_mean_w"] * own["duration_ns"] / 1e9
        self.assertAlmostEqual(own["energy_j"] / sampled, 1, delta=0.2)

    def test_the_profiler_takes_over_and_we_say_so(self):
        done = record("both", *TRAIN, "--trace", "both.json")
        self.assertEqual(counts("kernels", "both.json"), self.expected)
        busy = [ask("summary", name)["rows"][0]["busy_ns"] for name in ("both.json", "trace.json")]
        self.assertAlmostEqual(busy[0] / busy[1], 1, delta=0.1)
        self.assertIn("took CUPTI over", done.stderr)
        self.assertEqual(by_name("ranges", "both")["step"]["count"], 5)

    def test_no_cupti_leaves_it_to_the_profiler(self):
        record("left", *TRAIN, "--trace", "left.json", options=["--no-cupti"])
        self.assertEqual(counts("kernels", "left.json"), self.expected)
        self.assertEqual(by_name("ranges", "left")["step"]["gpu_ops"], 0)

    def test_a_killed_run_keeps_its_work(self):
        record("killed", *TRAIN, "--kill", status=-9)
        self.assertEqual(counts("kernels", "killed", "--range", "step"), self.expected)
        self.assertTrue(ask("ranges", "killed", "--each", "--match", "dying")["rows"][0]["open"])

    @unittest.skipIf(os.environ.get("GPUTALLY_SKIP_SLOWDOWN"), "it takes a minute")
    def test_slowdown_is_printed(self):
        for batch, bound_by in ((32, "the GPU"), (1, "launches")):
            command = [*TRAIN, "--steps", 60, "--batch", batch]
            runs = [(run(*command), record(f"timed{batch}-{i}", *command)) for i in range(3)]
            plain, recorded = (
                statistics.median(json.loads(done.stdout)["step_seconds"] for done in side)
                for side in zip(*runs)
            )
            print(
                f"\nA step bound by {bound_by}: {plain * 1e3:.2f} ms, and "
                f"{recorded * 1e3:.2f} ms recorded ({recorded / plain - 1:+.1%})"
            )
            self.assertEqual(by_name("ranges", f"timed{batch}-0")["step"]["count"], 60)


@unittest.skipUnless(importlib.util.find_spec("gputally"), "the package is not installed")
class Package(unittest.TestCase):
    SETUP = """
import gputally, json, torch
x = torch.randn(4096, 4096, device="cuda")
@gputally.profile(name="multiply")
def multiply(): return x @ x
multiply()
"""

    def result(self, source):
        return json.loads(run(sys.executable, "-c", self.SETUP + source).stdout.splitlines()[-1])

    def test_device_time_agrees_with_cuda_events(self):
        seconds, stats = self.result("""
gputally.start("started")
start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
x @ x
start.record()
for _ in range(50): multiply()
end.record()
stats = gputally.stats()["multiply"]
gputally.stop()
print(json.dumps([start.elapsed_time(end) / 1000, stats]))
""")
        self.assertAlmostEqual(stats["total_device_time"] / seconds, 1, delta=0.02)

    def test_resource_usage_has_the_gpus_keys(self):
        usage, own = self.result("""
with gputally.torch.profile() as p:
    y = multiply()
    torch.cuda.synchronize()
own = [e.device_time_total for e in p.profiler.events() if e.name == "aten::matmul"]
print(json.dumps([p.resource_usage()["multiply"][0], own]))
""")
        self.assertAlmostEqual(usage["torch_cuda_time"], own[0], delta=1)
        self.assertEqual(usage["torch_cuda_0_max_memory_used"], 4 * 4096**2)
        self.assertGreater(usage["cuda_0_max_memory_used"], 128)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(os.environ.get("GPUTALLY_KEEP", scratch))
        unittest.main(verbosity=2)
