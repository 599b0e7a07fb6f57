"""These tests use the Python package, from the bundle's wheel, beside PyTorch on a GPU."""

import unittest
from pathlib import Path

from bundle import STAND_INS, TORCH, counts, last_line, notes, run


class Package(unittest.TestCase):
    SETUP = """
import gputally, json, torch
x = torch.randn(4096, 4096, device="cuda")
@gputally.profile(name="multiply")
def multiply(): return x @ x
multiply()
"""

    def result(self, source):
        Path("script.py").write_text(self.SETUP + source)
        return last_line(run(*TORCH, "script.py"))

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
        self.assertEqual(notes("started"), {})

    def test_recording_inside_a_profiler_leaves_it_alone(self):
        self.result("""
with torch.profiler.profile() as profiler:
    multiply()
    gputally.start("inside")
    multiply()
    gputally.stop()
profiler.export_chrome_trace("inside.json")
print(0)
""")
        self.assertEqual(sum(counts("kernels", "inside.json").values()), 2)
        self.assertIn("another profiler", notes("inside")["not_recorded"])

    def test_resource_usage_has_the_gpus_keys(self):
        usage, own = self.result("""
with gputally.torch.profile() as p:
    y = multiply()
    torch.cuda.synchronize()
own = [e.device_time_total for e in p.profiler.events() if "gemm" in e.name]
print(json.dumps([p.resource_usage()["multiply"][0], own]))
""")
        if STAND_INS:
            self.skipTest("the stand-ins neither allocate memory nor tie kernels to operators")
        self.assertAlmostEqual(usage["torch_cuda_time"], sum(own), delta=1)
        self.assertEqual(usage["torch_cuda_0_max_memory_used"], 4 * 4096**2)
        self.assertGreater(usage["cuda_0_max_memory_used"], 128)
