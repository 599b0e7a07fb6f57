"""These tests cover @gputally.profile, gputally.range and their statistics, each in a script."""

import json
import pickle
import shutil

import pytest
from pytest import approx


def calls(stats):
    return {name: row["num_calls"] for name, row in stats.items()}


def test_names_and_kinds_of_callables(python):
    stats = python.stats("""
        import copy, dataclasses, functools, inspect, pickle, weakref
        @gputally.profile
        def plain(a, b=2):
            "Doc."
            return a + b
        class Model:
            @gputally.profile
            def method(self): return self
            @classmethod
            @gputally.profile
            def inner(cls): return cls
            @gputally.profile
            @classmethod
            def outer(cls): return cls
            @gputally.profile
            @staticmethod
            def static(x): return x
            @gputally.profile
            @property
            def size(self): return 3
            builtin = gputally.profile(len)
            def __call__(self): return 4
        @gputally.profile
        @functools.lru_cache
        def cached(x): return x
        @gputally.profile(name="made")
        @dataclasses.dataclass
        class Point: x: int

        model = Model()
        assert plain(1, b=5) == 6 and plain.__doc__ == "Doc."
        assert str(inspect.signature(plain)) == "(a, b=2)"
        assert pickle.loads(pickle.dumps(plain)) is plain
        assert plain is copy.deepcopy(plain) is weakref.ref(plain)()
        assert model.method() is model and Model.inner() is model.outer() is Model
        assert (model.static(1), model.size, model.builtin("ab")) == (1, 3, 2)
        assert gputally.profile(model)() == 4
        assert pickle.loads(pickle.dumps(Model.builtin))("a") == 1
        assert cached(1) == 1 and cached.cache_info().misses == 1
        assert isinstance(Point(1), Point) and gputally.profile(functools.partial(pow, 2))(3) == 8
        def caller():
            with gputally.range("label", qualify=True): pass
            with gputally.range(name="bare", level="basic"): pass
        caller()
    """)
    own = "plain Model.method Model.inner Model.outer Model.static Model.size Model cached"
    own += " caller.label"
    expected = [f"__main__.{name}" for name in own.split()] + ["made", "bare", "builtins.pow"]
    assert calls(stats) == {**dict.fromkeys(expected, 1), "builtins.len": 2}


def test_what_is_decorated_behaves_as_before(python):
    stats = python.stats("""
        import asyncio, contextlib, functools, types, unittest.mock
        profile = gputally.profile(name="plain")
        @profile
        def shapes(a, /, b=2, *rest, c, d=4, **more): return a, b, rest, c, d, more
        assert shapes(1, c=3, a=0) == (1, 2, (), 3, 4, {"a": 0})
        assert profile(lambda x, *, y: x + y)(1, y=2) == 3
        class Base:
            def __init__(self): self.seen = ["base"]
            @profile
            def __class_getitem__(cls, item): return item
            @profile
            @functools.cached_property
            def cached(self): return 5
            def items(self): yield 1
        class Other(Base):
            def __init__(self): super().__init__(); self.seen.append("other")
        @profile
        class Mixin(Base): pass
        class Both(Mixin, Other):
            items = profile(Base().items)
            @profile
            def method(self, x): pass
        both = Both()
        assert (both.seen, Base[3], both.cached, *both.items()) == (["base", "other"], 3, 5, 1)
        with unittest.mock.patch.object(Both, "method", autospec=True) as mock:
            both.method(1)
            mock.assert_called_with(both, 1)

        def passing(function): return functools.wraps(function)(lambda: function())
        def running(function): return functools.wraps(function)(lambda: asyncio.run(function()))
        async def sleep(): await asyncio.sleep(0.05)
        @gputally.profile(name="manager")
        @contextlib.contextmanager
        def manager(): yield time.sleep(0.05)
        @profile
        @types.coroutine
        def old_style(): yield
        @profile
        async def unfinished():
            try: yield
            finally: await asyncio.sleep(0.01); closed.append(True)
        closed, kept = [], unfinished()
        async def main():
            asyncio.get_running_loop().set_exception_handler(lambda *error: closed.append(error))
            await gputally.profile(passing(sleep), name="passed")()
            await old_style()
            await kept.asend(None)
        asyncio.run(main())
        assert closed == [True]
        gputally.profile(running(sleep), name="run")()
        with manager(): pass
    """)
    assert calls(stats) == {"plain": 8, "passed": 1, "run": 1, "manager": 1}
    assert all(stats[name]["min_host_time"] >= 0.05 for name in ("passed", "run", "manager"))


def test_levels(python):
    source = """
        def f(): pass
        assert gputally.profile(level="debug")(f) is f is gputally.profile(f, level="off")
        g = gputally.profile(f, level="api", name="g")
        g()
        with gputally.range("api", level="api"), gputally.range("full", level="full"): pass
        gputally.set_level("off")
        g()
        for wrong in (lambda: gputally.range("a", level="x"), lambda: gputally.range(3),
                      lambda: gputally.profile("a"), lambda: gputally.range("a", name="b"),
                      lambda: gputally.profile(level=None)):
            try: wrong()
            except (TypeError, ValueError): continue
            assert False
    """
    assert calls(python.stats(source, env={"GPUTALLY_LEVEL": "api"})) == {"g": 1, "api": 1}


def test_exceptions_recursion_and_threads(python):
    stats = python.stats("""
        import threading
        @gputally.profile(name="fails")
        def fails(): raise KeyError
        try:
            with gputally.range("around"): fails()
        except KeyError: pass
        else: assert False
        shared = gputally.range("shared")
        @gputally.profile(name="recursive")
        def recursive(depth):
            with shared:
                time.sleep(0.01)
                if depth: recursive(depth - 1)
        recursive(4)
        def work():
            with shared: time.sleep(0.05)
        threads = [threading.Thread(target=work) for _ in range(3)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    """)
    assert calls(stats) == {"fails": 1, "around": 1, "recursive": 5, "shared": 8}
    assert stats["recursive"]["total_host_time"] == stats["recursive"]["max_host_time"] > 0.05
    assert stats["shared"]["total_host_time"] > 0.2


def test_coroutines_are_timed_whole_and_only_recursion_counts_once(python):
    stats = python.stats("""
        import asyncio, contextlib, inspect
        gputally.start("run")
        @gputally.profile(name="task")
        async def task(seconds): await asyncio.sleep(seconds)
        @gputally.profile(name="recursive")
        async def recursive(depth):
            await asyncio.sleep(0.01)
            if depth: await asyncio.create_task(recursive(depth - 1))
        @contextlib.contextmanager
        def helper():
            with gputally.range("helped"): yield
        async def helped(seconds):
            with helper(): await asyncio.sleep(seconds)
        later = []
        @gputally.profile(name="relay")
        async def relay(left):
            await asyncio.sleep(0.01)
            if left: later.append(asyncio.create_task(relay(left - 1)))
        async def main():
            await asyncio.gather(task(0.09), task(0.03), task(0.06), recursive(3),
                                 helped(0.04), helped(0.02), relay(2))
            while later: await later.pop()
        assert inspect.iscoroutinefunction(task)
        asyncio.run(main())
    """)
    assert calls(stats) == {"task": 3, "recursive": 4, "helped": 2, "relay": 3}
    assert stats["task"]["min_host_time"] >= 0.03 and stats["task"]["max_host_time"] >= 0.09
    assert stats["recursive"]["total_host_time"] == stats["recursive"]["max_host_time"]
    for name in ("task", "helped", "relay"):
        row = stats[name]
        assert row["total_host_time"] == approx(row["average_host_time"] * row["num_calls"])
    recorded = {row["name"]: row["total_ns"] / 1e9 for row in python.rows("ranges", "run")}
    assert recorded == approx({name: row["total_host_time"] for name, row in stats.items()})


@pytest.mark.parametrize("is_async", [False, True])
def test_a_generator_is_one_call_and_its_consumers_time_is_not_its_own(python, is_async):
    source = """
        import asyncio, inspect, weakref
        class Batch: pass
        @gputally.profile(name="g")
        async def generate(log):
            try:
                time.sleep(0.02)
                log.append((yield Batch()))
                time.sleep(0.02)
                yield 2
            except KeyError:
                yield "caught"
            finally:
                log.append("closed")
        async def main():
            log = []
            g = generate(log)
            assert weakref.ref(await g.asend(None))() is None
            time.sleep(0.5)
            assert await g.asend("sent") == 2 and await g.athrow(KeyError()) == "caught"
            await g.aclose()
            assert len([item async for item in generate(log)]) == 2
            assert log == ["sent", "closed", None, "closed"]
        assert inspect.isasyncgenfunction(generate)
        asyncio.run(main())
    """
    if not is_async:
        for word in ("async ", "await ", "asyncio.run"):
            source = source.replace(word, "")
        source = (
            source.replace(" g.a", " g.")
            .replace("(g.a", "(g.")
            .replace("isasyncgen", "isgenerator")
        )
    stats = python.stats(source)
    assert calls(stats) == {"g": 2}
    assert 0.04 <= stats["g"]["min_host_time"] <= stats["g"]["max_host_time"] < 0.5


def test_statistics_have_the_documented_keys_and_are_dumped(python):
    stats = python.stats("""
        import sys
        for seconds in (0.01, 0.02, 0.06):
            with gputally.range("a"): time.sleep(seconds)
        assert gputally.dump_stats("out/s") == "out/s.json"
        assert gputally.dump_stats("s", "pickle") == "s.pkl"
        gputally.dump_stats("t.pickle")
        assert not {"mpi4py", "gputally._analyse"} & sys.modules.keys()
    """)
    row = stats["a"]
    values = [row[f"{key}_host_time"] for key in ("min", "median", "max")]
    mean = sum(values) / 3
    assert row == approx(
        {
            "num_calls": 3,
            "num_participating_ranks": 1,
            "num_calls_per_rank": 3,
            "total_host_time": sum(values),
            "total_host_time_per_rank": sum(values),
            "average_host_time": mean,
            "std_host_time": (sum((value - mean) ** 2 for value in values) / 2) ** 0.5,
            **{f"{key}_host_time": value for key, value in zip(("min", "median", "max"), values)},
        }
    )
    assert json.loads((python.folder / "out" / "s.json").read_text()) == stats
    for name in ("s.pkl", "t.pickle"):
        assert pickle.loads((python.folder / name).read_bytes()) == stats


@pytest.mark.parametrize("launcher", [[], ["record", "-o", "outer", "--"]])
def test_start_and_stop_record_samples_and_gpu_time(python, launcher):
    folders = [str(python.build / "tests" / name) for name in ("driver", "cupti", "nvml")]
    if not (python.build / "tests" / "actor").exists():
        pytest.skip("the build has none of NVIDIA's headers")
    source = """
        import ctypes as c
        class Work(c.Structure):
            _fields_ = [("kind", c.c_int), ("name", c.c_char_p), ("us", c.c_int64),
                        ("rest", c.c_int64)]
        cuda = c.CDLL("libcuda.so.1")
        folder = gputally.start("run")
        cuda.cuInit(0)
        for microseconds in (1000, 2000, 60000):
            with gputally.range("step"), gputally.range("step"):
                cuda.stand_in_submit(Work(1, b"k", microseconds))
        with gputally.range("host"): pass
        stats = gputally.stats()
        gputally.stop()
        print(json.dumps([folder, stats]))
    """
    # A command that was installed apart from the package brings its own library.
    for name in ("gputally", "libgputally-record.so.0"):
        shutil.copy(python.build / name, python.home)
    before = [python.home / "gputally", *launcher] if launcher else []
    env = {"LD_LIBRARY_PATH": ":".join(folders), "STAND_IN": ""}
    # Otherwise a real CUPTI among this Python's packages would be preferred.
    env["GPUTALLY_CUPTI"] = f"{folders[1]}/libcupti.so.13"
    folder, stats = python.result(source, *before, env=env)
    assert folder == str(python.folder / ("outer" if launcher else "run"))
    device = [stats["step"][f"{key}_device_time"] for key in ("total", "min", "median", "max")]
    assert device == approx([0.063, 0.001, 0.002, 0.06])
    assert stats["host"]["total_device_time"] == 0
    (step,) = python.rows("ranges", folder, "--match", "step")
    assert (step["gpu_ops"], step["util_mean_pct"]) == (3, 90)


def test_a_used_folder_is_a_typed_error(python):
    python.write("run/file", "")
    assert (
        "RecordError: cannot record to run"
        in python.script("gputally.start('run')", status=1).stderr
    )


def test_workers_of_multiprocessing_are_recorded(python):
    source = """
        import multiprocessing
        @gputally.profile
        def work(x): return x
        if __name__ == "__main__":
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(2) as pool:
                    assert pool.map(work, range(10)) == list(range(10))
    """
    python.script(source, env={"GPUTALLY_OUTPUT": "run"})
    assert [(row["name"], row["count"]) for row in python.rows("ranges", "run")] == [
        ("__main__.work", 20)
    ]


def test_ranges_work_beside_a_pytorch_that_has_no_module_compiler(python):
    stats = python.stats("""
        import sys, types
        for name in ("torch", "torch._dynamo"): sys.modules[name] = types.ModuleType(name)
        with gputally.range("a"): gputally.profile(name="b")(lambda: None)()
    """)
    assert calls(stats) == {"a": 1, "b": 1}
