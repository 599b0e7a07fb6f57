"""These tests cover ranges in recordings, made through NVTX and through gputally/record.h."""

import shutil
import statistics
import subprocess

import pytest
from support.tool import ROOT

MS = 1_000_000


def test_every_nvtx_variant_is_recorded(recorder):
    recorder.record(
        "push:a push-wide:w~ push-ex:ex push-ex-wide:exw push-ex-registered:reg "
        "push-ex-registered-wide:regw mark:ignored pop pop pop pop pop pop "
        "start:s start-wide:sw start-ex:sex start-ex-registered:sreg end end end end push pop"
    )
    names = ["a", "w\U0001d6fc", "ex", "exw", "reg", "regw", "s", "sw", "sex", "sreg", "[unnamed]"]
    assert recorder.counts() == dict.fromkeys(names, 1)
    each = recorder.named("ranges", "run", "--each")
    assert [each[name]["depth"] for name in names[:6]] == [0, 1, 2, 3, 4, 5]
    assert not recorder.notes()


def test_ranges_of_the_payload_extension_share_the_stack(recorder):
    recorder.record(
        "push:outer push-payload:message pop push-payload:x:schema pop-payload push-payload pop "
        "push:core pop-payload start-payload:started end-payload push:last pop pop"
    )
    depths = {row["name"]: row["depth"] for row in recorder.rows("ranges", "run", "--each")}
    inside = ["message", "schema", "[unnamed]", "core", "started", "last"]
    assert depths == {"outer": 0, **dict.fromkeys(inside, 1)}
    assert not recorder.notes()


def test_ranges_keep_their_nesting_while_the_clock_stands_still(recorder):
    recorder.record("coarse repeat:20000 push:outer begin:inner finish pop ]")
    tree = recorder.rows("ranges", "run", "--tree")
    found = [(row["name"], row["depth"], row["count"]) for row in tree]
    assert found == [("outer", 0, 20000), ("inner", 1, 20000)]


def test_each_domain_has_its_own_stack(recorder):
    recorder.record(
        "push-ex:a:one push-ex-wide:a:two push:a pop:one sleep:30 pop sleep:30 pop:two pop "
        "thread start-ex:b:two end:two ] join"
    )
    rows = recorder.rows("ranges", "run", "--each")
    ends = {(row["name"], row["domain"]): row["start_ns"] + row["duration_ns"] for row in rows}
    assert set(ends) == {("a", "one"), ("a", "two"), ("a", None), ("b", "two")}
    assert ends["a", "one"] + 29 * MS < ends["a", None] < ends["a", "two"] - 29 * MS
    assert not any(row["open"] for row in rows)


def test_a_range_may_end_on_another_thread(recorder):
    recorder.record(
        "start:a task:b thread sleep:20 end task-done:0 ] join sleep:300 push:later pop"
    )
    each = recorder.named("ranges", "run", "--each")
    for name in "ab":
        assert 20 * MS <= each[name]["duration_ns"] <= each["later"]["start_ns"] - 299 * MS
        assert not each[name]["open"]


def test_threads_lose_nothing_and_share_no_stack(recorder):
    work = "thread repeat:20000 push:outer begin:inner finish pop ] ] "
    recorder.record(work * 4 + "join join join join repeat:300 thread push:brief pop ] join ]")
    assert recorder.counts() == {"outer": 80000, "inner": 80000, "brief": 300}
    tree = recorder.rows("ranges", "run", "--tree", "--exclude", "brief")
    assert [(row["name"], row["depth"]) for row in tree] == [("outer", 0), ("inner", 1)]
    (file,) = recorder.files("process*")
    assert file.stat().st_size <= 32 * 160300


def test_a_forked_child_has_a_file_of_its_own(recorder):
    recorder.record(
        "push:parent start:both fork pop end push:child pop ] fork push:worker pop leave:0 ] "
        "fork ] wait wait wait end pop"
    )
    assert recorder.counts() == {"parent": 1, "both": 1, "child": 1, "worker": 1}
    assert len(recorder.files("process*")) == 3
    assert not recorder.notes()


def test_sigkill_keeps_finished_ranges_and_shows_open_ones(recorder):
    recorder.record("push:job repeat:50000 begin:step finish ] begin:last kill", status=-9)
    assert recorder.counts() == {"job": 1, "step": 50000, "last": 1}
    rows = recorder.rows("ranges", "run", "--each", "--exclude", "step")
    assert [row["open"] for row in rows] == [True, True]
    assert set(recorder.notes()) == {"failed_run", "unfinished_process", "open_range"}


def test_times_are_those_of_the_system_clock(recorder):
    recorder.record("repeat:20 begin:busy spin:2 finish ] begin:rest sleep:200 finish")
    ranges = recorder.named("ranges", "run")
    assert ranges["busy"]["min_ns"] > 1.9 * MS
    assert 200 * MS <= ranges["rest"]["total_ns"] < 2000 * MS


def test_memory_is_bounded_whatever_the_names(recorder):
    if recorder.is_sanitised:
        pytest.skip("the sanitiser keeps freed memory")
    words = "unique:30000 peak unique:600000 repeat:3000000 begin:a finish ] peak"
    early, late = map(int, recorder.record(words).stdout.split())
    assert late - early < 2_000_000
    counts = recorder.counts()
    assert (len(counts), counts["name 7"], counts["name 599999"]) == (600001, 2, 1)


@pytest.mark.parametrize(
    ("level", "expected"),
    [(None, "b"), ("off", ""), ("API", "ba"), ("debug", "bad"), ("full", "badf"), ("x", "b")],
)
def test_levels(recorder, level, expected):
    words = "begin:b begin:a:api begin:d:debug begin:f:full begin:o:off " + "finish " * 5
    done = recorder.record(f"{words} push:nvtx pop", env={"GPUTALLY_LEVEL": level or ""})
    assert recorder.counts() == dict.fromkeys([*expected, "nvtx"], 1)
    assert ("GPUTALLY_LEVEL takes" in done.stderr) == (level == "x")


def test_a_change_of_level_leaves_open_ranges_alone(recorder):
    recorder.record("begin:a begin:b:api level:off finish finish level:api begin:c:api finish")
    assert recorder.counts() == {"a": 1, "c": 1}
    assert not recorder.notes()


def test_compiled_out_ranges_need_no_library(tool):
    source = '#include <gputally/record.h>\nint main(void) { GTL_SCOPE(GTL_BASIC, "a"); }\n'
    command = ["cc", "-Wall", "-Werror", f"-I{ROOT / 'include'}", tool.write("a.c", source)]
    assert subprocess.run(command, cwd=tool.folder, capture_output=True).returncode
    subprocess.run([*command, "-DGPUTALLY_MAX_LEVEL=GTL_OFF"], cwd=tool.folder, check=True)


def parse_stats(printed):
    keys = ["count", "total_ns", "min_ns", "max_ns", "mean_ns", "median_ns", "stddev_ns"]
    lines = [line.split(",") for line in printed.splitlines()]
    return {line[0]: dict(zip(keys, map(float, line[1:]))) for line in lines}


def test_statistics_on_demand_equal_those_of_the_recording(recorder):
    words = (
        "repeat:50 begin:nested begin:nested spin:1 finish finish ] "
        "thread repeat:9 begin:nested finish ] ] join task:t task:t sleep:5 task-done:1 "
        "thread task-done:0 ] join repeat:10000 begin:many finish ] stats"
    )
    stats = parse_stats(recorder.record(words).stdout)
    ranges = recorder.named("ranges", "run")
    assert set(stats) == set(ranges) == {"nested", "t", "many"}
    for name, row in stats.items():
        expected = {key: pytest.approx(ranges[name][key], abs=0.001) for key in row}
        if name == "many":
            expected["median_ns"] = pytest.approx(ranges[name]["median_ns"], rel=0.004)
        assert row == expected
    tasks = [row["duration_ns"] for row in recorder.rows("ranges", "run", "--each", "--match", "t")]
    assert stats["t"]["total_ns"] == sum(tasks)
    assert stats["t"]["stddev_ns"] == pytest.approx(statistics.stdev(tasks), abs=0.001)


def test_statistics_need_no_recording_and_start_anew_in_a_child(recorder):
    done = recorder.act("begin:a finish begin:b fork finish begin:c finish stats ] wait")
    assert set(parse_stats(done.stdout)) == {"b", "c"}
    assert not list(recorder.folder.iterdir())


def test_a_variable_turns_recording_on(recorder):
    if recorder.build.name == "threads":
        pytest.skip("ThreadSanitizer allows no new thread in the child of a threaded program")
    recorder.act(
        "begin:a finish push:b pop fork begin:c finish ] wait", env={"GPUTALLY_OUTPUT": "run"}
    )
    assert recorder.counts() == {"a": 1, "b": 1, "c": 1}
    assert recorder.json("devices", "run")["hosts"][0]["cpu_count"] > 0
    again = recorder.act("begin:d finish say:ran", env={"GPUTALLY_OUTPUT": "run"})
    assert again.stdout == "ran\n" and "holds another run" in again.stderr
    assert "d" not in recorder.counts()


def test_a_call_turns_recording_on_and_off(recorder):
    done = recorder.act(
        "begin:before record:run record:other finish begin:a finish begin:open stop finish "
        "begin:between finish record:second begin:b finish stop record:. record:run begin:a finish"
    )
    expected = ["Success", "Operation already in progress", "Success", "File exists", "Success"]
    assert done.stdout.splitlines() == expected
    assert recorder.counts() == {"a": 2, "open": 1}
    assert recorder.counts(folder="second") == {"b": 1}


def test_two_copies_of_the_library_count_each_range_once(recorder):
    for name in ("gputally", "libgputally-record.so.0"):
        shutil.copy(recorder.build / name, recorder.home)
    recorder.program = recorder.home / "gputally"
    recorder.record(
        "push:outer begin:inner finish pop", env={"ASAN_OPTIONS": "detect_odr_violation=0"}
    )
    assert len(recorder.files("process*")) == 2
    tree = recorder.rows("ranges", "run", "--tree")
    assert [(row["name"], row["count"], row["depth"]) for row in tree] == [
        ("outer", 1, 0),
        ("inner", 1, 1),
    ]


def test_the_program_keeps_its_errno_and_its_descriptors(recorder):
    words = "begin:a finish reopen:mine errno:77 repeat:50000 begin:a push:b pop finish ] errno"
    assert recorder.record(words).stdout == "77\n"
    assert (recorder.folder / "mine").stat().st_size == 0
    assert recorder.counts() == {"a": 50001, "b": 50000}


@pytest.mark.parametrize("first", ["begin:whole push:cut", ""], ids=["later", "at the start"])
def test_recording_resumes_when_descriptors_are_free_again(recorder, first):
    steps = "repeat:5000 push:step begin:part finish pop ]"
    last = "pop finish" if first else ""
    done = recorder.record(
        f"{first} descriptors:0 {steps} descriptors:100 {steps} push:after pop {last}"
    )
    counts, (note,) = recorder.counts(), recorder.notes().values()
    assert counts["step"] >= 5000 and counts["after"] == 1 and ("whole" in counts) == bool(first)
    assert sum(counts.values()) + note["count"] == 20001 + len(first.split())
    assert "too many open files" in note["message"] and "too many open files" in done.stderr
    assert recorder.named("ranges", "run", "--tree")["after"]["depth"] == bool(first)
    recorder.run("check", "run", status=3)


def test_gpu_work_and_samples_resume_too(recorder):
    recorder.use_stand_ins("cupti", "nvml")
    kernels = "repeat:500 kernel:k:0 sync ]"
    recorder.act(
        f"record:run kernel:k sync sleep:300 descriptors:0 {kernels} sleep:600 descriptors:100 "
        f"sleep:200 begin:after {kernels} sleep:200 finish"
    )
    after = recorder.named("ranges", "run")["after"]
    assert after["gpu_ops"] == 500 and after["rss_max_bytes"] > 0 and after["energy_j"] > 0
    written = recorder.counts("kernels")["k"] + recorder.counts("calls")["cudaLaunchKernel"]
    assert written + recorder.notes()["dropped_records"]["count"] == 2 * 1001


def test_ranges_in_signal_and_fork_handlers_harm_no_others(recorder):
    recorder.record(
        "mark:forks push:a fork ] wait pop alarms:50 repeat:500000 push:b pop ] alarms:0"
    )
    assert recorder.counts().items() >= {"a": 1, "b": 500000}.items()
    assert not recorder.notes()


def test_a_child_forked_without_handlers_leaves_its_parents_file_alone(recorder):
    recorder.record(
        "push:a pop raw-fork wait push:b pop push:open kill",
        status=-9,
        env={"ASAN_OPTIONS": "detect_leaks=0"},
    )
    assert recorder.counts() == {"a": 1, "b": 1, "open": 1}
    assert "unfinished_process" in recorder.notes()


def test_a_program_ends_with_its_last_thread(recorder):
    if recorder.build.name == "threads":
        pytest.skip("ThreadSanitizer has a thread of its own, which never ends")
    recorder.use_stand_ins("cupti", "nvml")
    words = "record:run kernel:k thread sleep:600 begin:late finish ] end-main"
    recorder.act(words, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert (recorder.counts(), recorder.counts("kernels")) == ({"late": 1}, {"k": 1})
    assert not recorder.notes()
