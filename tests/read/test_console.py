"""What nvidia-smi, tegrastats and Nsight's tools print by default, alone or in a job's output."""

import gzip
import json
import pickle

import pytest
from support.tool import note_kinds, pick

MIB = 1 << 20
RULE = "+-----------------------------------------------------------------------------+\n"
HEAD = f"""{RULE}| NVIDIA-SMI 525.60.13    Driver Version: 525.60.13    CUDA Version: 12.0     |
|-------------------------------+----------------------+----------------------+
| GPU  Name        Persistence-M| Bus-Id        Disp.A | Volatile Uncorr. ECC |
| Fan  Temp  Perf  Pwr:Usage/Cap|         Memory-Usage | GPU-Util  Compute M. |
|===============================+======================+======================|
"""
TAIL = f"""
{RULE}| MIG devices:                                                                |
|  0    1   0   0  |     11MiB / 20224MiB | 42      0 |  3   0    2    0    0 |
{RULE}| Processes:                                                                  |
|    0   N/A  N/A      4711      C   /home/ann/bin/python             999MiB |
{RULE}"""


def gpu(index=0, power="100W / 300W", memory="1000MiB / 16000MiB", util="20%"):
    return (
        f"|   {index}  Demo GPU 16GB       On   | 00000000:0{index}:00.0 Off |           0 |\n"
        f"| N/A   40C    P0   {power} |   {memory} |     {util}      Default |\n"
        f"|                               |                      |         N/A |\n{RULE}"
    )


def tables(date="Wed Jan  2 03:04:0{} 2030"):
    polls = [gpu(), gpu(power="200W / 300W", util="80%")]
    return "".join(f"{date.format(i)}\n{HEAD}{poll}{TAIL}" for i, poll in enumerate(polls))


def devices(tool, content, *options):
    return tool.json("devices", tool.write("log", content), *options)


def test_tables_in_a_loop_are_samples(tool):
    result = devices(tool, tables(), "--log-timezone", "UTC")
    [row] = result["rows"]
    assert pick(row, "device_name samples power_mean_w") == ["Demo GPU 16GB", 2, 150]
    assert pick(row, "util_mean_pct energy_j mem_used_max_bytes") == [50, 300, 1000 * MIB]
    assert note_kinds(result) == []


@pytest.mark.parametrize(
    "date",
    [
        "Every 1,0s: nvidia-smi    box: Wed May  1 23:59:59 2030\n\nWed May  1 15:04:0{} 2030",
        "\x1b[H\x1b[2JWed May  1 03:04:0{} PM UTC 2030",
        "Mi 1. Mai 15:04:0{} UTC 2030",
        "mar. 01 mai 2030 15:04:0{} UTC",
        "2030年 5月 1日 水曜日 15:04:0{} UTC",
        "2030-05-01 15:04:0{}",
    ],
)
def test_dates_in_other_spellings_are_the_same_time(tool, date):
    tool.write("d/table", tables(date))
    tool.write("d/query", "timestamp, index, power.draw\n2030/05/01 15:03:50.000, 7, 1\n")
    query = "SELECT DISTINCT time_ns FROM samples WHERE device = 0"
    assert [row["time_ns"] for row in tool.rows("sql", query, "d")] == [10e9, 11e9]


def test_one_table_has_each_gpu_and_null_for_what_it_lacks(tool):
    mig = gpu(1, power="N/A /  N/A", memory="N/A", util="N/A")
    old = (
        "| 2.  Tesla C2050               | 0000:05:00.0  On     |         0          0 |\n"
        "|  30%   62 C  P0  1100W /1400W |   3%   70MB / 2687MB |   44%     Default    |\n"
    )
    rows = devices(tool, f"Wed Jan  2 03:04:00 2030\n{HEAD}{gpu()}{mig}{old}{TAIL}")["rows"]
    names = "device power_mean_w util_mean_pct mem_used_max_bytes energy_j"
    assert [pick(row, names) for row in rows] == [
        [0, 100, 20, 1000 * MIB, None],
        [1, None, None, None, None],
        [2, 1100, 44, 70 * MIB, None],
    ]


def test_labelled_hosts_are_not_pooled(tool):
    lines = tables().splitlines(keepends=True)
    content = "".join(f"{host}: {line}" for host in "ab" for line in lines)
    assert [row["energy_j"] for row in devices(tool, content)["rows"]] == [300, 300]


def test_a_table_in_a_jobs_output_is_read_only_when_named(tool):
    path = tool.write("d/slurm-1.out", (HEAD + gpu() + "epoch 1\n" * 9) * 3)
    tool.write("d/log", tables())
    result = tool.json("devices", "d")
    assert [row["file"] for row in result["rows"]] == ["log"]
    assert "only if you name it" in result["notes"][0]["message"]
    assert tool.rows("devices", path)[0]["power_mean_w"] == 100


@pytest.mark.parametrize(
    ("seconds", "other_lines", "energy"),
    [
        ([0, 60, 10_800], 9, None),
        ([0, 20, 40], 9, None),
        ([0, 1, 100], 0, None),
        ([0, 3600], 0, None),
        ([0, 1800, 3680], 0, None),
        ([i**3 * 20 for i in range(12)], 9, None),
        ([0, 20, 40], 1, None),
        ([0, 100], 0, None),
        ([i * i * 5 for i in range(12)], 0, None),
        ([i * 60 + i % 3 for i in range(12)], 1, None),
        ([0, 20, 40], 0, 6000),
        (range(12), 1, 1200),
        (range(0, 5400, 600), 9, 540_000),
    ],
)
def test_only_tables_from_a_loop_give_an_energy(tool, seconds, other_lines, energy):
    dates = [f"Wed Jan  2 {s // 3600:02}:{s // 60 % 60:02}:{s % 60:02} 2030\n" for s in seconds]
    table = HEAD + gpu() + TAIL + "epoch 1\n" * other_lines
    result = devices(tool, "".join(date + table for date in dates))
    assert pick(result["rows"][0], "power_mean_w energy_j") == [100, energy]
    assert note_kinds(result) == ([] if energy else ["log_gap"])


def test_a_few_queries_far_apart_give_no_energy(tool):
    rows = "".join(f"2030/01/02 {time}:00.000, 0, 100\n" for time in ("01:00", "01:01", "04:00"))
    assert devices(tool, f"timestamp, index, power.draw\n{rows}")["rows"][0]["energy_j"] is None


UNREAD = {
    "gunzip f": gzip.compress(b"NVIDIA Tegra Profiler Report"),
    "nvidia-smi -q, which": "\n==============NVSMI LOG==============\n\nTimestamp : now\n",
    "--query-gpu": '<?xml version="1.0" ?>\n<nvidia_smi_log>\n',
    "driver could not be reached": "NVIDIA-SMI has failed because it couldn't communicate\n",
    "export_chrome_trace": "epoch 1\n  Name  Self CPU %  Self CPU  # of Calls\n",
    "memory_summary": "|  PyTorch CUDA memory summary, device ID 0  |\n",
    "as JSON": json.dumps({"segments": [{"address": 1, "total_size": 2}] * 3000}, indent=4),
    "plot of": '<script>import {add_local_files} from "viz/MemoryViz.js"',
    "nsys stats that is not read, or whose": "Start Ns,Duration Ns,Corr Id,Grd X,Blk X,Name\n",
    "protocol below 2": pickle.dumps({"segments": []}, 1),
}


@pytest.mark.parametrize("reason", UNREAD)
def test_output_that_is_not_read_says_why_and_is_passed_over_in_a_folder(tool, reason):
    tool.write("f", UNREAD[reason])
    assert reason in tool.run("summary", "f", status=1).stderr
    tool.write("log", tables())
    assert note_kinds(tool.json("check", ".")) == ["passed_over"]


def test_the_screen_of_watch_is_refused(tool):
    path = tool.write("log", "\x1b[?1049h" + tables())
    assert "nvidia-smi -l 1" in tool.run("devices", path, status=1).stderr


START = "RAM 2000/8000MB (lfb 9x4MB) SWAP 5/1982MB (cached 1MB) CPU [10%@102,30%@102,off] "
BOARDS = {
    "nano": "IRAM 0/252kB(lfb 252kB) EMC_FREQ 4% GR3D_FREQ 45%@921 GPU@30.5C POM_5V_IN 4000/1 "
    "POM_5V_GPU 1500/1",
    "xavier": "EMC_FREQ 4%@204 GR3D_FREQ 45% AO@32C GPU@30.5C GPU 1500/1 CPU 300/1 SOC 900/1",
    "orin": "EMC_FREQ 4%@665 GR3D_FREQ 45%@[305,0] NVENC off gpu@30.5C VDD_GPU_SOC 1500mW/1mW "
    "NC 0mW/0mW",
    "thor": "GR3D_FREQ @[314,314,314] gpu@30.5C/31C VDD_GPU 1500mW/1mW/2mW VIN 19780mW",
}


def tegrastats(board="orin"):
    return "".join(f"02-01-2030 10:00:0{i} {START}{BOARDS[board]}\n" for i in (0, 2))


@pytest.mark.parametrize("board", BOARDS)
def test_each_jetson_gives_its_gpus_readings(tool, board):
    result = devices(tool, tegrastats(board))
    [row] = result["rows"]
    assert pick(row, "power_mean_w energy_j mem_used_max_bytes") == [1.5, 6, 2000 * MIB]
    assert row["util_mean_pct"] == (None if board == "thor" else 45)
    assert note_kinds(result) == (["shared_rail"] if board == "orin" else [])


def test_tegrastats_without_times_has_means_and_every_rail_but_no_energy(tool):
    content = f"{START}{BOARDS['nano']} CV0@-256C\n" * 3
    [row] = devices(tool, content)["rows"]
    assert pick(row, "samples power_mean_w energy_j") == [3, 1.5, None]
    means = {row["metric"]: row["mean"] for row in devices(tool, content, "--all")["rows"]}
    assert pick(means, "pom_5v_in_w system_cpu_pct sm_clock_mhz temperature_c") == [
        4,
        20,
        921,
        30.5,
    ]
    assert not {"swap_w", "iram_w", "cv0_temperature_c"} & set(means)


def test_tegrastats_has_a_limit_on_kinds_of_reading(tool):
    path = tool.write("log", START + " ".join(f"VDD_{i} 1/1" for i in range(300)) + "\n")
    assert "at most 256" in tool.run("devices", "--all", path, status=1).stderr


def aligned(title, *rows):
    widths = [max(len(row[i]) for row in rows) for i in range(len(rows[0]))]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    body = "".join(f" {'  '.join(map(str.ljust, line, widths))}\n" for line in lines)
    return f"\n{title}\n\n{body}"


def summary(title, count, name, *rows):
    head = ["Time (%)", "Total Time (ns)", count, "Avg (ns)", "Min (ns)", "Max (ns)", name]
    return aligned(title, head, *(row.split(";") for row in rows))


KERNELS = summary(
    " ** CUDA GPU Kernel Summary (cuda_gpu_kern_sum):",
    "Instances",
    "Name",
    "75.0;3,000;3;1,000.0;1,000;1,000;gemm(float *,  int)",
    "25.0;1,000;2;500.0;500;500;add",
)


def totals(result):
    return {row["name"]: (row["count"], row["total_ns"]) for row in result["rows"]}


@pytest.mark.parametrize("marks", [",.", ".,", "\u202f,"])
def test_aligned_summaries_are_read_in_any_locale(tool, marks):
    content = KERNELS.translate(str.maketrans(",.", marks))
    result = tool.json("kernels", tool.write("stats.txt", content))
    assert list(totals(result).values()) == [(3, 3000), (2, 1000)]
    assert note_kinds(result) == []


@pytest.mark.parametrize("prose", ["SKIPPED: a.sqlite has no data.", "Generated:\n    /a.sqlite"])
def test_prose_after_whole_tables_needs_no_line_end(tool, prose):
    assert note_kinds(tool.json("kernels", tool.write("stats.txt", f"{KERNELS}\n{prose}"))) == []


NCU_TEXT = """==PROF== Connected to process 1
[1] app@127.0.0.1
  scale(float *) (64, 1, 1)x(256, 1, 1), Context 1, Stream 7, Device 0, CC 8.6
    Section: Speed Of Light
    ----------- ----------- ------------
    Metric Name Metric Unit Metric Value
    ----------- ----------- ------------
    Duration             ns          500
    ----------- ----------- ------------
"""
NCU_CSV = """"ID","Process ID","Kernel Name","Metric Name","Metric Unit","Metric Value"
"0","1","scale","Duration","ns","500"
"""
NVPROF = """==1== Profiling result:
Time(%)      Time     Calls       Avg       Min       Max  Name
100.00%  2.0000us         1  2.0000us  2.0000us  2.0000us  scale
"""


@pytest.mark.parametrize(
    ("parts", "unread"),
    [
        ([NCU_TEXT, KERNELS], "nsys stats"),
        ([KERNELS, NCU_CSV], "nsys stats"),
        ([NCU_CSV, KERNELS], "nsys stats"),
        ([KERNELS, "epoch\n" * 12_000, NCU_TEXT], "Nsight Compute"),
        ([NVPROF, NCU_CSV], "Nsight Compute"),
    ],
    ids=range(5),
)
def test_the_tables_of_a_second_profiler_are_noted(tool, parts, unread):
    result = tool.json("kernels", tool.write("job.out", "".join(parts)))
    [note] = [note for note in result["notes"] if note["kind"] == "second_profiler"]
    assert result["rows"] and f"those of {unread} need" in note["message"]


def test_a_raw_page_of_ncu_needs_the_names_of_its_metrics(tool):
    path = tool.write("a.csv", "ID,Process ID,Process Name,Kernel Name,Gpu Time\n0,1,app,add,9\n")
    assert "lacks the column of any metric" in tool.run(path, status=1).stderr


def test_a_value_of_ncu_in_full_width_digits_is_noted(tool):
    path = tool.write("a.csv", NCU_CSV.replace("500", "5\uff10\uff10").encode())
    result = tool.json("kernels", path)
    assert totals(result) == {"scale": (1, None)}
    assert note_kinds(result) == ["missing_values"]


def test_the_messages_of_ncu_do_not_hide_the_tables_of_nsys(tool):
    result = tool.json("kernels", tool.write("job.out", "==PROF== Report: a.ncu-rep\n" + KERNELS))
    assert list(totals(result).values()) == [(3, 3000), (2, 1000)]
    assert note_kinds(result) == []


@pytest.mark.parametrize("column", ["Kernel Name", "Metric Name", "Metric Value"])
def test_a_table_of_ncu_names_the_column_that_it_lacks(tool, column):
    path = tool.write("a.csv", NCU_CSV.replace(column, "Other"))
    assert f"Nsight Compute lacks the column {column}" in tool.run(path, status=1).stderr


@pytest.mark.parametrize(
    "content",
    [
        NCU_CSV + '"\uff11","1","add","Duration","ns","9"\n',
        "Start (ns),Duration (ns),GrdX,Name\n1,500,1,scale\n9\uff11,9,1,add\n\uff19,9,1,add\n",
    ],
    ids=["ncu", "nsys"],
)
def test_a_row_with_full_width_digits_is_noted(tool, content):
    result = tool.json("kernels", tool.write("a.csv", content.encode()))
    assert totals(result) == {"scale": (1, 500)}
    assert "damaged_event" in note_kinds(result)


def test_titles_tell_cudas_tables_from_others_with_the_same_header(tool):
    row = "100.0;900;1;900.0;900;900;"
    content = (
        summary("[3/8] Executing 'osrt_sum' stats report", "Num Calls", "Name", row + "poll")
        + summary(" ** MPI Event Summary (mpi_event_sum):", "Instances", "Name", row + "MPI_Send")
        + summary("CUDA API Statistics (nanoseconds)", "Calls", "Name", row + "cudaMalloc")
        + KERNELS
    )
    path = tool.write("stats.txt", content)
    result = tool.json("calls", path)
    assert totals(result) == {"cudaMalloc": (1, 900)}
    assert note_kinds(result) == []
    assert totals(tool.json("kernels", path)) == {
        "gemm(float *,  int)": (3, 3000),
        "add": (2, 1000),
    }


def test_aligned_traces_keep_empty_cells_and_names_in_the_middle(tool):
    times = ["Start (ns)", "Duration (ns)"]
    content = aligned(
        " ** CUDA GPU Trace (cuda_gpu_trace):",
        [*times, "CorrId", "GrdX", "Bytes (MB)", "Device", "Strm", "Name"],
        ["100", "50", "1", "", "0.002", "Démo GPU (1)", "7", "[CUDA memset]"],
        ["200", "70", "2", "64", "", "Démo GPU (1)", "7", "void long_name<…"],
    ) + aligned(
        " ** CUDA API Trace (cuda_api_trace):",
        [*times, "Name", "CorrID", "Pid", "Tid", "Thread Name"],
        ["150", "20", "cudaLaunchKernel", "2", "5", "6", ""],
    )
    path = tool.write("stats.txt", content)
    result = tool.json("events", path)
    assert [pick(row, "device stream duration_ns bytes") for row in result["rows"]] == [
        [1, 7, 50, 2000],
        [1, 7, 70, None],
    ]
    assert "cut_names" in note_kinds(result)
    assert totals(tool.json("calls", path)) == {"cudaLaunchKernel": (1, 20)}


@pytest.mark.parametrize(
    ("content", "first", "last"),
    [
        (tables(), "200W", "80%      Default |"),
        (tegrastats(), "10:00:02", "1500mW/1mW NC"),
        (KERNELS, "gemm(", "add"),
    ],
    ids=["nvidia-smi", "tegrastats", "nsys"],
)
def test_a_cut_within_the_last_rows_is_noted(tool, content, first, last):
    for size in range(content.rindex(first), content.rindex(last) + len(last)):
        tool.write(f"cuts/{size}.txt", content[:size])
    rows = json.loads(tool.run("check", "cuts", "--format=json", status=3).stdout)["rows"]
    assert len(rows) > 30
    assert {row["status"] for row in rows} == {"bad"}


def test_real_tables_of_nvidia_smi(tool, corpus):
    [row] = tool.rows("devices", corpus / "console" / "smi_table_loop.log.gz")
    names = "samples power_max_w mem_used_max_bytes util_max_pct"
    assert pick(row, names) == [1575, 367, 11950 * MIB, 100]


def test_real_tegrastats(tool, corpus):
    assert tool.rows("devices", corpus / "console" / "tegrastats.log")[0]["samples"] == 43


def test_real_aligned_text(tool, corpus):
    path = corpus / "console" / "nsys_stats_aligned.txt"
    rows = tool.rows("kernels", path)
    assert [sum(row[name] for row in rows) for name in ("count", "total_ns")] == [7328, 3389068613]
    assert tool.rows("check", path)[0]["status"] == "ok"
