"""Executors and MPI."""

import json
import os
import subprocess

import pytest
from support.tool import ROOT

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader", "-n"]
QUESTIONS = """
    def answers(run):
        tables = [run.summary(), run.kernels(by="category,rank"), run.ranges(tree=True),
                  run.ranks(), run.gaps(), run.memory(), run.calls(), run.check(),
                  run.features(skip_bad=True), run.events(top=5)]
        return [[t.rows, t.notes, [more.rows for more in t.tables.values()]] for t in tables]
"""


@pytest.fixture
def job(python):
    for copy in range(10):
        for file in (ROOT / "examples" / "training").iterdir():
            python.write(f"job/{copy}/{file.name}", file.read_bytes())
    python.write("job/0/cut.json.gz", file.read_bytes()[:9000])
    return python


def test_dask_gives_the_same_even_when_a_worker_is_killed(job):
    source = """
    import os, signal, distributed
    class KillOnce(distributed.WorkerPlugin):
        done = 0
        def transition(self, key, start, finish, **_):
            self.done += finish == "memory"
            if self.done == 5 and not os.path.exists("killed"):
                open("killed", "w").close()
                os.kill(os.getpid(), signal.SIGKILL)
    @gputally.profile
    def double(x): return 2 * x
    if __name__ == "__main__":
        expected = answers(gputally.load("job"))
        loopback = dict(host="127.0.0.1", dashboard_address="127.0.0.1:0")
        with distributed.LocalCluster(n_workers=2, threads_per_worker=2, **loopback) as cluster:
            with distributed.Client(cluster) as client:
                run = gputally.load("job", executor=client.get_executor(), memory_budget=0)
                assert answers(run) == expected and client.submit(double, 2).result() == 4
                client.register_plugin(KillOnce())
                assert answers(run) == expected
    """
    job.script(QUESTIONS + source)
    assert (job.folder / "killed").exists()


def test_mpi4py_futures_give_the_same(job):
    source = """
    from mpi4py.futures import MPICommExecutor
    with MPICommExecutor() as executor:
        if executor:
            # Only the workers read files, unless some repeat others, as they do in the whole job.
            part, run = (gputally.load(path, executor=executor) for path in ("job/1", "job"))
            loaded = part.cached_bytes
            part.summary()
            is_same = answers(run) == answers(gputally.load("job"))
            print(json.dumps([part.cached_bytes - loaded, is_same]))
    """
    assert job.result(QUESTIONS + source, *MPIRUN, 3) == [0, True]


def test_statistics_cover_all_ranks_and_rank_0_writes(python):
    source = """
        from mpi4py import MPI
        comm = MPI.COMM_WORLD
        gputally.start("run")
        for _ in range(comm.rank + 1):
            with gputally.range("all"): time.sleep(0.005 * (comm.rank + 1))
        if comm.rank % 2:
            with gputally.range("odd"): pass
        gputally.dump_stats(f"stats{comm.rank}", comm=comm)
        assert len(set(comm.allgather(str(gputally.stats(comm))))) == 1
        gputally.stop()
    """
    python.script(source, *MPIRUN, 4)
    (written,) = python.folder.glob("stats*")
    stats = json.loads(written.read_text())
    assert written.name == "stats0.json"
    assert [stats["odd"][key] for key in ("num_calls", "num_participating_ranks")] == [2, 2]
    (row,) = python.rows("ranges", "run", "--match", "all")
    same = {
        "total": "total",
        "average": "mean",
        "median": "median",
        "std": "stddev",
        "min": "min",
        "max": "max",
    }
    assert stats["all"] == pytest.approx(
        {
            **{f"{ours}_host_time": row[f"{theirs}_ns"] / 1e9 for ours, theirs in same.items()},
            "total_host_time_per_rank": row["total_ns"] / 4e9,
            "num_calls": 10,
            "num_participating_ranks": 4,
            "num_calls_per_rank": 2.5,
        }
    )


def shell(tool, *command, check=True):
    return subprocess.run(
        list(map(str, command)),
        cwd=tool.folder,
        env=tool.env,
        check=check,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("is_inside", [False, True])
def test_the_mpi_example_on_four_ranks(recorder, is_inside):
    recorder.env["PATH"] = os.environ["PATH"]
    shell(recorder, "cmake", "--install", recorder.build, "--prefix", "prefix")
    shell(
        recorder,
        "cmake",
        "-S",
        ROOT / "examples",
        "-B",
        ".",
        f"-DCMAKE_PREFIX_PATH={recorder.folder}/prefix",
    )
    shell(recorder, "cmake", "--build", ".")
    record = ["prefix/bin/gputally", "record", "-o", "run", "--"]
    command = [*MPIRUN, 4, *record] if is_inside else [*record, *MPIRUN, 4]
    done = shell(recorder, *command, "./ranks")
    assert done.stdout.splitlines()[1].split()[:2] == ["40", "4"]
    assert done.stderr.count("gputally: recorded") == 1
    rows = recorder.rows("ranges", "run")
    assert {(row["count"], row["ranks"]) for row in rows} == {(40, 4)}
    assert all(row["rss_max_bytes"] for row in rows)
    assert len(recorder.json("devices", "run")["hosts"]) == 1
    # A second run must refuse the folder, and leave the first recording as it is.
    assert shell(recorder, *command, "./ranks", check=False).returncode
    assert recorder.counts()["step"] == 40


def test_one_dead_rank_keeps_none_from_being_analysed(recorder):
    script = 'exec "$@" $([ $OMPI_COMM_WORLD_RANK = 2 ] && echo sleep:1500 kill) sleep:60000'
    actor = recorder.command("repeat:100 push:step pop ] push:stuck")
    recorder.run("record", "-o", "run", *MPIRUN, 4, "sh", "-c", script, "-", *actor, status=137)
    assert recorder.counts() == {"step": 400, "stuck": 4}
    assert [
        row["open"] for row in recorder.rows("ranges", "run", "--each", "--match", "stuck")
    ] == [True] * 4
