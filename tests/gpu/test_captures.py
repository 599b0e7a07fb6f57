"""These tests make real captures to keep, in the folder `kept`, without the host's details."""

import os
import pickle
import subprocess
import sys
import unittest
from pathlib import Path

from bundle import BUNDLE, STAND_INS, TORCH, ask, by_name, counts, notes, record, run
from scrub import scrub

WORKLOAD = [*TORCH, BUNDLE / "workloads.py"]
SMI_FIELDS = (
    "timestamp,index,name,utilization.gpu,utilization.memory,memory.used,memory.total,"
    "power.draw,power.draw.instant,temperature.gpu,clocks.sm"
)


class Captures(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        os.mkdir("kept")
        cls.addClassCleanup(scrub, Path("kept"))

    def test_the_demo_as_a_trace(self):
        run(*TORCH, BUNDLE / "capture.py", "kept/demo.json.gz")
        self.assertEqual(counts("ranges", "kept/demo.json.gz")["forward"], 3)

    def test_the_demo_as_a_recording(self):
        record("kept/demo", *TORCH, BUNDLE / "capture.py")
        self.assertEqual((counts("ranges", "kept/demo")["step"], notes("kept/demo")), (20, {}))

    def test_half_second_ranges_at_constant_load(self):
        record("kept/steady", *WORKLOAD, "steady", 24)
        rows = ask("ranges", "kept/steady", "--each", "--match", "half")["rows"]
        print("\nWatts:", *(round(row["energy_j"] / row["duration_ns"] * 1e9) for row in rows))
        self.assertEqual(len(rows), 24)

    def test_a_trace_and_a_snapshot_that_run_out_of_memory(self):
        run(*WORKLOAD, "oom", "kept/oom")
        self.assertTrue(counts("kernels", "kept/oom.json.gz"))
        snapshot = pickle.loads(Path("kept/oom.pickle").read_bytes())
        self.assertIn("oom", [event["action"] for event in snapshot["device_traces"][0]])

    def test_a_trace_beside_a_log_of_nvidia_smi(self):
        os.mkdir("kept/logged")
        monitor = ["nvidia-smi", f"--query-gpu={SMI_FIELDS}", "--format=csv", "-lms", "100"]
        if STAND_INS:
            monitor[:1] = [sys.executable, BUNDLE / "pretend_smi.py"]
        with open("kept/logged/smi.csv", "w") as log, subprocess.Popen(monitor, stdout=log) as smi:
            try:
                run(*WORKLOAD, "phases", "kept/logged/trace.json.gz")
            finally:
                smi.terminate()
        Path("kept/logged-zone.txt").write_text(run("date", "+%z").stdout)
        self.assertGreater(by_name("ranges", "kept/logged")["work"]["energy_j"], 0)

    def test_jax(self):
        run(sys.executable, BUNDLE / "jax_steps.py", "jax")
        os.mkdir("kept/jax")
        for suffix in ("xplane.pb", "trace.json.gz"):  # JAX names them after the host
            next(Path("jax").rglob(f"*.{suffix}")).rename(f"kept/jax/steps.{suffix}")
        if not STAND_INS:  # there, JAX runs on the CPU
            self.assertTrue(counts("kernels", "kept/jax/steps.trace.json.gz"))
