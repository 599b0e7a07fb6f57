"""--max-memory bounds the whole of every command, and refuses nothing that fits."""

import os
import shlex

import pytest
from support.timeline import write_timeline

MB = 10**6
SLACK = 6 * 2**20  # three huge pages
STEPS = 100
KERNELS_IN_STEP = 1000
EVENT = '{"ph":"X","cat":"%s","name":"%s","pid":%d,"tid":7,"ts":%d,"dur":%d,"args":{%s}}'
ENDLESS = "WITH c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c)"


def events():
    for step in range(STEPS):
        first = step * KERNELS_IN_STEP
        yield EVENT % ("user_annotation", f"ProfilerStep#{step}", 7, 20 * first + 1, 19999, "")
        for i in range(first, first + KERNELS_IN_STEP):
            link = f'"correlation":{i + 1},"device":0,"stream":7'
            yield EVENT % ("cpu_op", f"aten::op{i % 5000}", 7, 20 * i + 2, 9, "")
            yield EVENT % ("cuda_runtime", "cudaLaunchKernel", 7, 20 * i + 3, 4, link)
            yield EVENT % ("kernel", f"k{i % 500}", 0, 20 * i + 8, 5 + i % 7, link)


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "a.json"
    path.write_text('{"traceEvents":[' + ",\n".join(events()) + "]}")
    return path


@pytest.fixture
def measured(tool):
    """Runs the command, and adds how far it grew beyond one that reads nothing."""
    if tool.is_sanitised:
        pytest.skip("the sanitiser's own memory would count")

    def peak(*words, **options):
        done = tool.run(tool.program, *words, program="peak_memory", **options)
        return done, int(done.stderr.splitlines()[-1])

    def run(*words, **options):
        done, most = peak(*words, "--threads", 2, **options)
        done.growth = most - peak("--version")[1]
        return done

    return run


@pytest.mark.parametrize(
    "command",
    [
        "summary TRACE",
        "report TRACE -o out.html",
        "export TRACE -o out.json",
        "export TRACE -o out.sqlite",
        "diff TRACE TRACE",
        "whatif TRACE --change kernel:k1=0.5",
        "features TRACE -o out.csv",
        "events TRACE --sort duration_ns -o out.csv",
        "ranges TRACE --operators --each --sort duration_ns -o out.json",
        "sql 'SELECT a.name, a.start_ns FROM gpu_ops a, gpu_ops b WHERE b.correlation < 6' TRACE",
    ],
)
def test_a_command_fits_or_names_its_limit(tool, measured, trace, command):
    words = [trace if word == "TRACE" else word for word in shlex.split(command)]
    free = measured(*words)
    ample = measured(*words, "--max-memory", int(1.1 * free.growth) + SLACK)
    assert ample.stdout == free.stdout
    for path in tool.folder.iterdir():
        path.unlink()
    for megabytes in (max(int(share * free.growth / MB), 1) for share in (0.1, 0.4, 0.7)):
        done = measured(*words, f"--max-memory={megabytes}MB", status=(0, 1))
        assert done.growth <= 1.05 * megabytes * MB + SLACK
        if done.returncode:
            assert f"limit of {megabytes}" in done.stderr and "--max-memory" in done.stderr
            assert not os.listdir(tool.folder)
        for path in tool.folder.iterdir():
            path.unlink()


@pytest.mark.parametrize(
    "query",
    [
        f"{ENDLESS} SELECT x, x FROM c",
        f"{ENDLESS} SELECT median(x) FROM c",
        "SELECT length(randomblob(200000000))",
    ],
    ids=["result", "median", "value"],
)
def test_what_sqlite_takes_counts(tool, measured, query):
    path = write_timeline(tool.folder / "a.json", "kernel k 1..2")
    done = measured("sql", query, path, "--max-memory=30MB", status=1)
    assert "limit of 30" in done.stderr and done.growth <= 30 * MB + SLACK


def test_a_sort_in_sqlite_spills_to_stay_within_the_limit(tool, measured):
    path = write_timeline(tool.folder / "a.json", "kernel k 1..2")
    rows = ENDLESS.replace("FROM c)", "FROM c LIMIT 300000)")
    query = f"{rows} SELECT count(*) FROM (SELECT 1 FROM c GROUP BY printf('%0200d', x))"
    done = measured("sql", query, path, "--max-memory=30MB", "--format=csv")
    assert done.stdout.split()[-1] == "300000" and done.growth <= 30 * MB


def test_runs_in_one_process_have_a_limit_each(python, trace):
    """The small run is over its limit if it is charged for the large ones, or for the program."""
    assert python.result(f"""
        import concurrent.futures
        small = gputally.load({str(trace)!r}, max_memory="30MB", threads=1)
        large = gputally.load({str(trace)!r}, memory_budget=0)
        with concurrent.futures.ThreadPoolExecutor(3) as pool:
            others = [pool.submit(large.summary) for _ in range(6)]
            counts = {{len(small.kernels()) for _ in range(4)}}
            ballast = bytearray(b"x") * 10**8
            counts.add(len(small.kernels()))
            for other in others:
                other.result()
        try:
            small.report("out.html")
        except MemoryError as error:
            is_ours = isinstance(error, gputally.ReadError)
            print(json.dumps([*counts, is_ours and "limit of 30" in str(error)]))
    """) == [500, True]
    assert os.listdir(python.folder) == ["script.py"]
