"""These tests record CUDA programs: their threads, forks, graphs and ways of ending."""

import re
import sys
import unittest

from bundle import (
    ACTOR,
    BUNDLE,
    PROFILER,
    STAND_INS,
    WORK,
    ask,
    by_name,
    counts,
    notes,
    record,
    run,
)

# In a rehearsal, the actor imitates examples/cuda/smooth.cu. "_" in its words stands for a space.
KERNEL = "kernel:_Z6smoothPKfPfi:1000 "
IMITATION = (
    f"begin:set_up copy fill {KERNEL * 2} finish repeat:20 begin:step {KERNEL * 2} finish ] "
    f"repeat:20 begin:graph_step graph:_Z6smoothPKfPfi finish ] sync say:took_40_ms"
)
SMOOTH = [
    ACTOR,
    *(word.replace("_", " ") if "_Z" not in word else word for word in IMITATION.split()),
]
SMOOTH = SMOOTH if STAND_INS else [BUNDLE / "bin" / "smooth"]
GRAPH_NODES = 3 if STAND_INS else 2


def act(folder, words, status=0):
    return record(folder, ACTOR, *words.split(), status=status)


class Example(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.printed = record("smooth", *SMOOTH).stdout

    def test_nothing_is_lost(self):
        self.assertEqual(notes("smooth"), {})
        expected = {"smooth(float const*, float*, int)": 42 + 20 * GRAPH_NODES}
        self.assertEqual(counts("kernels", "smooth"), expected)
        copied = sum(row["bytes"] for row in ask("copies", "smooth")["rows"])
        self.assertEqual(copied, 5120 if STAND_INS else 8 << 24)

    def test_ranges_own_their_launches_and_graphs(self):
        ranges = by_name("ranges", "smooth")
        self.assertEqual(
            {name: (row["count"], row["gpu_ops"]) for name, row in ranges.items()},
            {"set up": (1, 4), "step": (20, 40), "graph step": (20, 20 * GRAPH_NODES)},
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
        run("env", "GPUTALLY_OUTPUT=alone", *SMOOTH)
        self.assertEqual(counts("kernels", "alone"), counts("kernels", "smooth"))
        self.assertEqual(notes("alone"), {})
        self.assertGreater(by_name("ranges", "alone")["step"]["energy_j"], 0)


class Programs(unittest.TestCase):
    def check(self, folder, kernels, *note_kinds):
        found = notes(folder)
        found.pop("no_gpu_work", None)  # of a process that only has ranges
        self.assertEqual(
            (counts("kernels", folder), set(found)), ({"k": kernels}, {*note_kinds}), found
        )

    def test_threads(self):
        work = "thread repeat:2000 push:a kernel:k:1 pop sync ] ] "
        act("threads", f"kernel:k {work * 4} join join join join")
        self.check("threads", 8001)
        each = ask("ranges", "threads", "--each")["rows"]
        self.assertEqual([row["gpu_ops"] for row in each], [1] * 8000)

    def test_graphs_copies_and_fills(self):
        act("graphs", "repeat:5 push:g graph:k:100 pop ] push:t copy fill pop sync")
        self.check("graphs", 15)
        ranges = by_name("ranges", "graphs")
        self.assertEqual((ranges["g"]["gpu_ops"], ranges["t"]["gpu_ops"]), (15, 2))

    def test_forks_before_and_after_cuda_starts(self):
        act(
            "forks",
            "fork kernel:k sync ] wait kernel:k fork push:b pop leave:0 ] wait kernel:k sync",
        )
        self.check("forks", 3)
        self.assertEqual(counts("ranges", "forks"), {"b": 1})

    def test_exit_with_work_in_flight(self):
        act("in-flight", "repeat:9 kernel:k ] sync kernel:k:2000000")
        self.check("in-flight", 9, "untimed")

    def test_a_signal_while_the_program_waits_for_the_gpu(self):
        act(
            "waiting", "repeat:9 kernel:k ] sync thread sleep:50 kill:2 ] kernel:k:2000000 sync", -2
        )
        self.check("waiting", 9, "untimed", "failed_run", "unfinished_process")

    def test_a_signal_while_the_program_launches(self):
        act(
            "busy",
            "kernel:k thread sleep:100 kill:2 ] repeat:1000000 push:a kernel:k:1 sync pop ]",
            -2,
        )
        self.assertGreaterEqual(counts("kernels", "busy")["k"], counts("ranges", "busy")["a"] - 1)
        self.assertNotIn("recording_stopped", notes("busy"))

    def test_python_workers_and_ctrl_c(self):
        for ending, status in (("processes", 0), ("pool", 0), ("interrupt", -2)):
            with self.subTest(ending):
                record(ending, sys.executable, BUNDLE / "workers.py", WORK, ending, status=status)
                self.check(ending, 40, *["failed_run"] * bool(status))

    def test_recording_twice_in_one_process(self):
        words = (
            "kernel:k sync record:first kernel:k sync stop kernel:k sync record:second graph:k sync"
        )
        run(ACTOR, *words.split())
        self.check("first", 1)
        self.check("second", 3)


class OtherProfiler(unittest.TestCase):
    """It replaces CUPTI's clock and does not subscribe, as PyTorch does from 2.16 on."""

    START = f"import:{PROFILER} kernel:k:1000 sync profiler:new kernel:k:1000 sync"

    def check_times(self, folder):
        (kernel,) = ask("events", folder)["rows"]
        self.assertAlmostEqual(kernel["duration_ns"], 1e6, delta=2e4)
        # The first launch also creates the context, and so takes long.
        self.assertLess(kernel["launch_start_ns"], kernel["start_ns"])
        self.assertLess(kernel["launch_latency_ns"], 1e6)

    def test_it_takes_over_in_time(self):
        self.assertEqual(
            act("before", f"{self.START} profiler-stop").stdout, "the profiler saw 1\n"
        )
        self.check_times("before")

    def test_recording_inside_it_leaves_it_alone(self):
        done = run(ACTOR, *f"{self.START} record:inside kernel:k sync stop profiler-stop".split())
        self.assertIn("the profiler saw 2", done.stdout)
        self.assertIn("another profiler", notes("inside")["not_recorded"])

    def test_recording_after_it_is_right_or_says_why_not(self):
        run(ACTOR, *f"{self.START} profiler-stop record:after kernel:k:1000 sync".split())
        print(f"\nAfter a profiler: {notes('after') or 'recorded'}")
        if "another profiler" not in notes("after").get("not_recorded", ""):
            self.check_times("after")
