"""This test captures programs before and after a change, against which predictions are checked."""

import json
import os
import unittest
from pathlib import Path

from bundle import BUNDLE, TORCH, counts, last_line, run
from scrub import scrub


class Pairs(unittest.TestCase):
    def test_each_pair(self):
        os.mkdir("kept")
        self.addCleanup(scrub, Path("kept"))
        seconds = {}
        for change in ("workers", "tf32", "attention", "graphs"):
            for side in ("before", "after"):
                name = f"{change}_{side}"
                with self.subTest(name):
                    trace = f"kept/{name}.json.gz"
                    seconds[name] = last_line(run(*TORCH, BUNDLE / "pairs.py", change, side, trace))
                    print(f"\n{name}: {seconds[name] * 1e3:.3f} ms a step, without the profiler")
                    self.assertTrue(counts("kernels", trace))
        Path("kept/step_seconds.txt").write_text(json.dumps(seconds, indent=1) + "\n")
