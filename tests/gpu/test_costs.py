"""These tests print what recording costs: NVML's calls, the sampling rate and the slowdown."""

import statistics
import unittest

from bundle import BUNDLE, STAND_INS, TORCH, by_name, last_line, own_gpu, record, run


class Costs(unittest.TestCase):
    def test_nvml_calls(self):
        printed = run(BUNDLE / "bin" / "nvml_costs").stdout
        print(f"\n{printed}")
        self.assertIn("nvmlDeviceGetTotalEnergyConsumption", printed)

    def test_the_jobs_gpu_keeps_its_interval(self):
        record("sampled", *TORCH, BUNDLE / "workloads.py", "steady", 4)
        gpu = own_gpu("sampled")
        rate = gpu["samples"] / gpu["duration_ns"] * 1e9
        print(f"\n{gpu['device_name']}: {rate:.1f} samples a second, where 10 were asked for")
        self.assertGreater(rate, 8)

    def test_slowdown(self):
        steps, repeats = (2, 1) if STAND_INS else (60, 2)
        for batch, bound_by in ((32, "the GPU"), (1, "launches")):
            command = [*TORCH, BUNDLE / "train.py", "--steps", steps, "--batch", batch]
            runs = [(run(*command), record(f"timed{batch}-{i}", *command)) for i in range(repeats)]
            plain, recorded = (
                [round(last_line(done)["step_seconds"] * 1e3, 3) for done in side]
                for side in zip(*runs)
            )
            change = statistics.mean(recorded) / statistics.mean(plain) - 1
            print(f"\nA step bound by {bound_by}: {plain} ms, recorded {recorded} ({change:+.1%})")
            self.assertEqual(by_name("ranges", f"timed{batch}-0")["step"]["count"], steps)
