"""These tests record a PyTorch program, and compare the result with that of torch.profiler."""

import unittest

from bundle import BUNDLE, TORCH, ask, by_name, counts, notes, own_gpu, record, run

TRAIN = [*TORCH, BUNDLE / "train.py"]


class PyTorch(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        run(*TRAIN, "--trace", "trace.json")
        cls.expected = counts("kernels", "trace.json")
        cls.launches = counts("calls", "trace.json", "--match", "*Launch*")

    def test_kernel_counts_equal_the_profilers(self):
        record("train", *TRAIN)
        self.assertEqual(notes("train"), {})
        self.assertEqual(counts("kernels", "train", "--range", "step"), self.expected)
        launches = counts("calls", "train", "--range", "step", "--match", "*Launch*")
        self.assertEqual(launches, self.launches)
        ranges = by_name("ranges", "train")
        self.assertGreater(ranges["backward"]["gpu_ns"], ranges["forward"]["gpu_ns"])
        own = own_gpu("train")
        sampled = own["power_mean_w"] * own["duration_ns"] / 1e9
        self.assertAlmostEqual(own["energy_j"] / sampled, 1, delta=0.35)

    def test_the_profiler_takes_over_and_we_say_so(self):
        done = record("both", *TRAIN, "--trace", "both.json")
        self.assertEqual(counts("kernels", "both.json"), self.expected)
        self.assertEqual(counts("calls", "both.json", "--match", "*Launch*"), self.launches)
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
