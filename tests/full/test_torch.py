"""These tests run the package beside real PyTorch, on the CPU or with stand-ins for a GPU."""

import re

import pytest
from support.tool import ROOT

SYSTEM_KEYS = """cpu_name cpu_architecture num_cpu total_cpu_memory_size disk_footprint
    max_cpu_utilization average_cpu_utilization max_cpu_memory_usage average_cpu_memory_usage
    max_global_cpu_utilization average_global_cpu_utilization min_global_cpu_memory_available
    average_global_cpu_memory_available"""

BLOCKS = """
    import torch
    from torch.profiler import record_function
    @gputally.profile(name="[t]multiply")
    def multiply(x): return x @ x
    def work():
        with record_function("[t]outer"):
            x = torch.ones(500, 500)
            for _ in range(2): multiply(x)
            with gputally.range("[t]fails"):
                try: torch.empty(2**50)
                except RuntimeError: pass
            time.sleep(0.3)
"""


def test_resource_usage_equals_what_pytorchs_own_events_give(python):
    source = """
    with torch.profiler.profile(profile_memory=True) as profile:
        work()
    run = gputally.load(profile)
    assert gputally.load(profile).ranges().rows == run.ranges().rows
    blocks = [event for event in profile.events() if event.name == "[t]multiply"]
    own = [sum(child.cpu_time_total for child in block.cpu_children) for block in blocks]
    names = list(run.resource_usage()), list(gputally.stats())
    print(json.dumps([run.resource_usage("[t]"), own, *names]))
    """
    usage, own, untagged, timed = python.result(BLOCKS + source)
    assert (set(untagged), set(timed)) == (
        {"[t]outer", "[t]multiply", "[t]fails"},
        {"[t]multiply", "[t]fails"},
    )
    assert [block["torch_cpu_time"] for block in usage["multiply"]] == pytest.approx(own, abs=0.01)
    assert [block["torch_cpu_max_memory_used"] for block in usage["multiply"]] == [1e6, 1e6]
    (outer,) = usage["outer"]
    assert (outer["torch_cpu_max_memory_used"], outer["torch_cuda_time"]) == (2e6, 0)
    assert sum(own) < outer["torch_cpu_time"] < outer["total_execution_time"] - 300_000
    assert [usage[name][0]["num_oom_events"] for name in ("outer", "multiply", "fails")] == [
        1,
        0,
        1,
    ]
    assert not outer.keys() & set(SYSTEM_KEYS.split())


@pytest.mark.parametrize("launcher", [[], ["record", "-o", "run", "--"]])
def test_one_call_gives_the_system_keys_too(python, launcher):
    source = """
    with gputally.torch.profile() as profile:
        work()
        try: gputally.torch.profile().__enter__()
        except gputally.UsageError: pass
        else: assert False
    assert len(profile.ranges(operators=True))
    print(json.dumps(profile.resource_usage("[t]")))
    """
    usage = python.result(BLOCKS + source, *([python.program, *launcher] if launcher else []))
    (outer,) = usage["outer"]
    assert len(usage["multiply"]) == 2
    assert outer.keys() >= {"torch_cpu_max_memory_used", *SYSTEM_KEYS.split()}
    assert 0 < outer["average_cpu_utilization"] <= outer["max_cpu_utilization"] <= 100
    assert 5e7 < outer["max_cpu_memory_usage"] < outer["total_cpu_memory_size"]
    assert not list(python.home.glob("gputally-*"))


def test_pytorchs_profiler_and_the_recorder_take_turns_with_cupti(python):
    """The real profiler replaces the clock of the stand-in, and does not subscribe."""
    source = """
        import ctypes, torch
        # The profiler would import this as it starts, which would give the recorder time to flush.
        import torch._inductor.config
        from workers import Work
        driver = ctypes.CDLL("libcuda.so.1")
        driver.cuInit(0)
        torch.cuda.synchronize = lambda *_: driver.stand_in_synchronise()
        def kernel(name):
            driver.stand_in_submit(Work(1, name, 1000))
            torch.cuda.synchronize()
        gputally.start("before")
        kernel(b"before")
        with torch.profiler.profile() as profiler:
            kernel(b"theirs")
            gputally.stop()
            gputally.start("inside")
            kernel(b"theirs")
            gputally.stop()
        profiler.export_chrome_trace("trace.json")
        gputally.start("after")
        kernel(b"after")
        gputally.stop()
    """
    built = python.build / "tests"
    env = {
        "LD_PRELOAD": f"{built}/cupti/libcupti.so.13:{built}/runtime/libruntime.so.1",
        "PYTHONPATH": f"{python.env['PYTHONPATH']}:{ROOT / 'tests' / 'programs'}",
    }
    python.script(source, env=env)
    for path, names, note in [
        ("before", ["before"], "took CUPTI over"),
        ("trace.json", ["theirs"] * 2, ""),
        ("inside", [], "another profiler had CUPTI"),
        ("after", ["after"], ""),
    ]:
        result = python.json("events", path)
        assert [row["name"] for row in result["rows"]] == names
        for row in result["rows"]:
            assert row["duration_ns"] == pytest.approx(1e6, rel=0.01) and row["start_ns"] < 60e9
        assert note in str(result["notes"]) and (note or not result["notes"])


def test_a_trace_inside_a_recording_counts_each_range_once(python):
    source = """
        import torch
        def steps(count):
            for _ in range(count):
                with gputally.range("step"):
                    torch.ones(8).sum()
        gputally.start("run")
        steps(3)
        for number in range(2):
            with torch.profiler.profile() as profiler:
                steps(50)
            profiler.export_chrome_trace(f"run/trace{number}.json")
            steps(2)
        gputally.stop()
    """
    python.script(source)
    assert [(row["name"], row["count"]) for row in python.rows("ranges", "run")] == [("step", 107)]


def test_decorated_models_compile_and_trace(python):
    source = """
        import torch, torch.fx
        @gputally.profile
        def helper(x): return x + 1
        class Model(torch.nn.Module):
            @gputally.profile(name="forward")
            def forward(self, x): return helper(x) * 2
        def marked(x):
            with gputally.range("marked"): return x + 3
        x = torch.ones(1)
        assert torch.compile(Model(), backend="eager", fullgraph=True)(x) == 4
        def broken(x):
            with gputally.range("broken", level="api", qualify=True):
                torch._dynamo.graph_break()
                return x + 3
        assert torch.compile(marked, backend="eager", fullgraph=True)(x) == marked(x) == 4
        assert torch.compile(broken, backend="eager")(x) == 4
        def outer(x):
            @gputally.profile
            def inner(x): return x + 1
            @gputally.profile(name="named")
            def named(x): return x + 2
            return named(inner(x))
        assert torch.compile(outer, backend="eager", fullgraph=True)(x) == 4
        assert torch.fx.symbolic_trace(Model())(x) == Model()(x)
    """
    assert python.stats(source).keys() >= {"forward", "marked"}


def test_torchrun_ranks_and_the_nvtx_package_are_recorded(python):
    source = """
        import nvtx
        with nvtx.annotate("theirs", domain="lib"), gputally.range("ours"): pass
    """
    torchrun = (
        "torchrun --nproc-per-node 2 --no-python --local-addr 127.0.0.1 "
        "--rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0"
    )
    shell = {"SLURM_PROCID": "0", "SLURM_NTASKS": "8", "SLURM_STEP_ID": "0", "SLURM_PTY_PORT": "1"}
    python.script(source, "gputally", "record", "-o", "run", "--", *torchrun.split(), env=shell)
    rows = python.rows("ranges", "run", "--each")
    found = sorted((row["rank"], row["name"], row["domain"], row["depth"]) for row in rows)
    assert found == [
        (rank, *rest) for rank in (0, 1) for rest in (("ours", None, 1), ("theirs", "lib", 0))
    ]


def test_the_manuals_examples_run(python):
    (python.folder / "examples").symlink_to(ROOT / "examples")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.S)
    assert examples and all(python.script(example).stdout for example in examples)
