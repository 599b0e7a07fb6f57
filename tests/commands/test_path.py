"""The critical path and predictions, against simulated jobs, real pairs and real traces."""

import random

import pytest
from support.timeline import trace_text
from support.tool import PAIRS


def predict(tool, path, *changes, options=()):
    return tool.rows("whatif", path, *(f"--change={change}" for change in changes), *options)


def write_full_queue(tool, kernels):
    """A launch takes 5 us and a kernel 100 us, so the host soon waits for room."""
    lines, host, ends = [], 0, []
    for index in range(3000):
        done = max(host + 5, ends[index - 1024] if index >= 1024 else 0)
        start = max(done + 3, ends[-1] + 1 if ends else 0)
        ends.append(start + 100)
        lines += [f"call cudaLaunchKernel {host}..{done} id={index}"]
        lines += [f"kernel gemm {start}..{start + 100} id={index}"] * (index < kernels)
        host = done
    tool.write("a.json", trace_text("\n".join(lines)))


def test_launches_that_a_full_queue_blocks_are_not_host_work(tool):
    write_full_queue(tool, 3000)
    assert predict(tool, "a.json", "compute=0.5")[0]["predicted_ns"] == (8 + 3000 * 51 - 1) * 1000
    assert tool.json("path", "a.json")["totals"][0]["queue_max"] == 1024


@pytest.mark.parametrize(("pageable", "copy_us"), [(1, 260), (0, 100)])
def test_staging_is_part_of_a_pageable_copy(tool, pageable, copy_us):
    lines = f"""call cudaLaunchKernel 0..5 id=1
        kernel gemm 8..10 id=1
        call cudaMemcpyAsync 20..180 id=2
        copy HtoD 180..280 id=2 pageable={pageable}
        call cudaStreamSynchronize 181..285"""
    tool.write("a.json", trace_text(lines))
    times = {row["class"]: row["time_ns"] for row in tool.rows("path", "a.json")}
    assert times["copy"] == copy_us * 1000
    assert predict(tool, "a.json", "copy=0")[0]["predicted_ns"] == pytest.approx(
        (285 - copy_us) * 1000, abs=10_000
    )


def test_a_thread_that_takes_turns_with_the_forward_thread_follows_it(tool):
    """Nsight Systems does not say which thread runs the backward pass."""
    lines = []
    for step in range(3):
        at = 2000 * step
        lines += [
            f"range ProfilerStep#{step} {at}..{at + 2000}",
            f"range load_batch {at}..{at + 900}",
        ]
        for index in range(11):
            start, tid = at + 900 + 100 * index, 101 if index else 100
            lines += [f"call cudaLaunchKernel {start}..{start + 5} id={start} tid={tid}"]
            lines += [f"kernel gemm {start + 8}..{start + 20} id={start}"]
    tool.write("a.json", trace_text("\n".join(lines)))
    assert predict(tool, "a.json", "data_loading=0")[0]["predicted_step_ns"] == 1100 * 1000


def simulate(seed, ranks, compute=1, comm=1, host=1):
    """Data-parallel steps whose all-reduces overlap later compute on a stream of their own."""
    noise = random.Random(seed)
    lines = [[f"rank {rank}"] for rank in range(ranks)]
    now, free, comm_free, ids = [0] * ranks, [0] * ranks, 0, iter(range(1, 10**6))

    def call(rank, name, keys="", lasts=8):
        number, start = next(ids), now[rank]
        now[rank] += lasts * host
        kind = "sync" if keys else "call"
        lines[rank].append(f"{kind} {name} {start}..{now[rank]} id={number} {keys}")
        return number

    def launch(rank, work):
        now[rank] += noise.randrange(10, 400) * host
        number = call(rank, "cudaLaunchKernel")
        start = max(now[rank] + 4, free[rank] + 2)
        free[rank] = start + work * compute
        lines[rank].append(f"kernel gemm {start}..{free[rank]} id={number}")

    def wait(rank, stream, other):
        record = call(rank, "cudaEventRecord", lasts=2)
        call(rank, "cudaStreamWaitEvent", f"stream={stream} event=1 record={record} on={other}", 2)

    for step in range(5):
        opened = list(now)
        for _ in range(6):
            arrivals = []
            for rank in range(ranks):
                launch(rank, noise.randrange(100, 700))
                wait(rank, 8, 7)
                number = call(rank, "cudaLaunchKernel")
                arrivals.append((max(now[rank] + 4, free[rank] + 2, comm_free + 2), number))
            comm_free = max(arrivals)[0] + noise.randrange(100, 500) * comm
            for rank, (start, number) in enumerate(arrivals):
                span = f"{start}..{comm_free}"
                lines[rank].append(f"kernel ncclDevKernel_AllReduce {span} id={number} stream=8")
        for rank in range(ranks):
            wait(rank, 7, 8)
            free[rank] = max(free[rank], comm_free)
            launch(rank, 200)
            end = max(now[rank] + 8 * host, free[rank] + 5)
            lines[rank].append(f"call cudaDeviceSynchronize {now[rank]}..{end} id={next(ids)}")
            lines[rank].append(f"range ProfilerStep#{step} {opened[rank]}..{end}")
            now[rank] = end
    return [trace_text("\n".join(own)) for own in lines], sum(now) * 1000 / ranks


@pytest.mark.parametrize("ranks", [2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_predictions_equal_a_new_simulation(tool, seed, ranks):
    traces, measured = simulate(seed, ranks)
    for rank, text in enumerate(traces):
        tool.write(f"job/{rank}.json", text)
    tool.run("export", "job", "-o", "one.json")
    for path in ("job", "one.json"):
        for keys in ("class", "on_rank,kernel,call"):
            assert sum(row["time_ns"] for row in tool.rows("path", path, "--by", keys)) == measured
        for target, factor in [("compute", 0.5), ("compute", 2), ("comm", 0), ("host", 3)]:
            (row,) = predict(tool, path, f"{target}={factor}")
            truth = simulate(seed, ranks, **{target: factor})[1]
            assert row["predicted_ns"] == pytest.approx(truth, rel=0.005)


def test_threads_and_workers_give_the_same(python):
    for rank, text in enumerate(simulate(0, 5)[0]):
        python.write(f"job/{rank}.json", text)
    python.script("""
        from concurrent.futures import ThreadPoolExecutor
        runs = [gputally.load("job", threads=1), gputally.load("job", threads=4),
                gputally.load("job", executor=ThreadPoolExecutor(2))]
        answers = [(run.path(by=["step", "kernel"]).rows, run.path(segments=True).rows,
                    run.whatif().rows) for run in runs]
        assert answers[0] == answers[1] == answers[2] and all(answers[0])
    """)


def median_step(tool, name):
    return predict(tool, PAIRS / f"{name}.json.gz", "compute=1")[0]["measured_step_ns"]


def test_real_loader_workers_gain_what_was_predicted(tool):
    (row,) = predict(tool, PAIRS / "workers_before.json.gz", "data_loading=0")
    assert row["predicted_step_ns"] == pytest.approx(median_step(tool, "workers_after"), rel=0.1)


def test_a_real_cuda_graph_gains_what_was_predicted(tool):
    best = tool.rows("whatif", PAIRS / "graphs_before.json.gz")[0]
    assert best["change"] == "launch_overhead=0"
    assert best["predicted_step_ns"] == pytest.approx(median_step(tool, "graphs_after"), rel=0.15)


def comparable(rows):
    """The expected figures of this trace leave out its vLLM step, which is 1.1% longer."""
    return [row for row in rows if row["trace"] != "b200_inference_eager"]


def trace_named(corpus, name):
    return next((corpus / "kineto").glob(name.replace("rank0", "*0") + ".json*"))


def test_real_ledgers(tool, corpus, expected_rows):
    for row in comparable(expected_rows("path.csv")):
        path, step, time = (
            trace_named(corpus, row.pop("trace")),
            row.pop("step"),
            row.pop("time_ns"),
        )
        rows = tool.rows("path", path, "--by", "class" if step == "all" else "step,class")
        ours = {r["class"]: r["time_ns"] for r in rows if step == "all" or r["step"] == int(step)}
        assert sum(ours.values()) == int(time)
        for name, value in row.items():
            assert ours.get(name, 0) == pytest.approx(int(value), abs=0.002 * int(time))


CHANGES = {
    "no_data_loading": ["data_loading=0"],
    "compute_x0.5": ["compute=0.5"],
    "compute_x2": ["compute=2"],
    "comm_free": ["comm=0"],
    "host_x0.5": ["host=0.5"],
    "no_launch_overhead": ["launch_overhead=0"],
    "no_launch_overhead_or_gaps": ["launch_overhead=0", "gpu_gap=0"],
    "never_wait_for_rank7": ["wait_for_rank:7=0"],
    "never_wait_for_rank1": ["wait_for_rank:1=0"],
}


def test_real_predictions(tool, corpus, expected_rows):
    for row in comparable(expected_rows("whatif.csv")):
        for column in CHANGES.keys() & row.keys():
            (ours,) = predict(tool, trace_named(corpus, row["trace"]), *CHANGES[column])
            # The expected figure keeps this file's first launch, which takes 513 us.
            kept = row["trace"] == "a100_memory_bs128" and "launch_overhead" in column
            assert ours["predicted_ns"] == pytest.approx(
                int(row[column]) - 500_000 * kept, abs=0.005 * int(row["measured"])
            )


def test_real_ranks(tool, corpus, expected_rows):
    rows, path = expected_rows("ranks_dlrm.csv"), corpus / "kineto" / "dlrm_8rank"
    ledger = tool.rows("path", path, "--by", "rank,on_rank")
    assert [r["time_ns"] for r in ledger if r["on_rank"] == 7] == [
        int(row["path_on_rank7_ns"]) for row in rows
    ]
    for column in CHANGES.keys() & rows[0].keys():
        for ours in predict(tool, path, *CHANGES[column], options=["--by=rank"]):
            assert ours["predicted_ns"] == int(rows[ours["rank"]][column])


def test_a_real_gpu_that_is_always_busy_is_on_the_path(tool, corpus):
    """DeepEP's host polls, and the capture's GPU clock is ahead of its host's."""
    for name in ("deepseek_dualpipe.json.gz", "all_to_all_2gpu.sqlite"):
        assert tool.rows("path", corpus / "verdicts" / name)[0]["class"] == "compute"


@pytest.mark.parametrize(("pair", "cause"), [("workers", "data_loading"), ("tf32", "compute")])
def test_the_ledgers_explain_a_real_change_in_step_time(tool, pair, cause):
    result = tool.json("diff", PAIRS / f"{pair}_before.json.gz", PAIRS / f"{pair}_after.json.gz")
    ledger, step = result["ledger"], result["measures"][0]
    classes = [row["class"] for row in ledger]
    assert classes[0] == cause and "unequal_steps" not in classes
    for column in ("base", "new", "delta"):
        assert sum(row[f"{column}_ns"] for row in ledger) == pytest.approx(step[column])


def test_launches_cut_off_by_the_end_of_a_capture_still_wait_for_the_queue(tool):
    """The capture stops with a full queue, so the last 1,024 launches have no kernel."""
    write_full_queue(tool, 3000 - 1024)
    assert predict(tool, "a.json", "compute=0.5")[0]["gain_pct"] == pytest.approx(50, abs=1)


def test_a_slow_launch_is_the_hosts_even_if_its_kernel_starts_before_it_returns(tool):
    lines = """call cudaLaunchKernel 0..5 id=1
        kernel gemm 8..10 id=1
        call cudaLaunchKernel 20..25 id=2
        kernel gemm 28..30 id=2
        call cudaLaunchKernel 40..1040 id=3
        kernel gemm 1030..2030 id=3"""
    tool.write("a.json", trace_text(lines))
    for change in "host=0", "launch_overhead=0", "call:cudaLaunch*=0":
        predicted = predict(tool, "a.json", change)[0]["predicted_ns"]
        assert predicted == pytest.approx(1_025_000, abs=20_000), change


@pytest.mark.parametrize(("factor", "step_us"), [(0, 1000), (0.5, 1410), (1, 1800)])
def test_a_call_can_be_shortened_or_removed(tool, factor, step_us):
    """Each step launches 1,000 us of work and then frees memory, which waits and takes 800 us."""
    lines = []
    for step in range(20):
        at = step * 1800
        lines += [
            f"call cudaLaunchKernel {at}..{at + 5} id={step}",
            f"kernel gemm {at + 8}..{at + 1008} id={step}",
            f"call cudaFree {at + 10}..{at + 1795}",
        ]
    tool.write("a.json", trace_text("\n".join(lines)))
    predicted = predict(tool, "a.json", f"call:cudaFree={factor}")[0]["predicted_ns"]
    assert predicted == pytest.approx(20 * step_us * 1000, rel=0.01)
