"""features and check on folders of profiles by model."""

import csv
import io

import pytest
from support.timeline import write_timeline
from support.tool import note_kinds


def summary(tool, name, kernels, power=(1000,), ending=""):
    """`kernels` maps each name to its calls, of 10 us each."""
    calls = sum(kernels.values())
    lines = [
        "==1== Profiling result:",
        "Type,Time(%),Time,Calls,Avg,Min,Max,Name",
        ",%,us,,us,us,us,",
    ]
    for kernel, count in kernels.items():
        lines.append(
            f'GPU activities,{100 * count / calls},{10 * count},{count},10,8,12,"{kernel}"'
        )
    lines += ["API calls,100,7,1,7,7,7,cudaFree", "", ",Device,Count,Avg,Min,Max"]
    lines += [f"Power (mW),T4 ({gpu}),1,{mw},{mw},{mw}" for gpu, mw in enumerate(power)]
    tool.write(name, "\n".join(lines) + "\n" + ending)


@pytest.fixture
def models(tool):
    summary(tool, "runs/resnet18/run10.csv", {"conv<a, b>": 3, "relu": 1})
    summary(tool, "runs/resnet18/run9.csv", {"conv<a, b>": 1})
    summary(tool, "runs/vgg11/run1.csv", {"relu": 2}, power=(5, 6))
    tool.write("runs/arguments.json", '{"models": 2}')
    tool.write("runs/vgg11/notes.txt", "ran on Tuesday\n")
    return tool


def table(tool, *arguments):
    done = tool.run("features", *arguments, "--format=csv")
    return list(csv.DictReader(io.StringIO(done.stdout)))


def column(rows, name):
    return [row[name] for row in rows]


def test_names_units_and_order(models):
    rows = table(models, "runs")
    names = ["conv<a, b>", "cudaFree", "relu"]
    statistics = ["avg_us", "max_ms", "min_us", "num_calls", "time_ms", "time_percent"]
    assert list(rows[0]) == [
        *["file", "model"],
        *(f"{statistic}_{name}" for statistic in statistics for name in names),
        *["avg_power_(mw)", "max_power_(mw)", "min_power_(mw)", "model_family"],
    ]
    assert column(rows, "file") == ["run9.csv", "run10.csv", "run1.csv"]
    assert column(rows, "model_family") == ["resnet", "resnet", "vgg"]
    assert [rows[1][f"{s}_conv<a, b>"] for s in statistics] == [
        "10",
        "0.012",
        "8",
        "3",
        "0.03",
        "75",
    ]
    assert column(rows, "num_calls_relu") == ["", "1", "2"]


def test_only_one_kind_keeps_the_signals(models):
    gpu, api = (table(models, "runs", "--only", kind)[0] for kind in ("gpu", "api"))
    assert "time_ms_relu" in gpu and "time_ms_cudaFree" not in gpu
    assert "time_ms_relu" not in api and "time_ms_cudaFree" in api
    assert gpu["avg_power_(mw)"] == api["avg_power_(mw)"] == "1000"


def test_an_absent_kernel_has_no_calls_and_no_average(models):
    mean, least = (table(models, "runs", "--reduce", how)[0] for how in ("mean", "min"))
    figures = [f"{s}_relu" for s in ("num_calls", "time_ms", "time_percent", "avg_us", "min_us")]
    assert [mean[figure] for figure in figures] == ["0.5", "0.005", "12.5", "10", "8"]
    assert [least[figure] for figure in figures] == ["0", "0", "0", "10", "8"]


def test_a_trace_fits_the_columns_of_a_trained_classifier(models):
    models.run("features", "runs", "-o", "trained.csv")
    events = "kernel relu 0..2\nkernel relu 5..9\nkernel new 9..11"
    write_timeline(models.folder / "new/mine/trace.json", events)
    result = models.json("features", "new/mine/trace.json", "--columns-from", "trained.csv")
    (row,) = result["rows"]
    assert list(row) == list(table(models, "runs")[0])
    assert (row["model"], row["model_family"], row["time_ms_cudaFree"]) == ("mine", None, None)
    assert (row["avg_us_relu"], row["max_ms_relu"], row["time_percent_relu"]) == (3, 0.004, 75)
    assert note_kinds(result) == ["unknown_model", "dropped_columns"]


def test_own_families_come_first(models):
    models.write("families.csv", "Model;Model_Family\r\nvgg11;plain\r\n")
    rows = table(models, "runs", "--families", "families.csv")
    assert column(rows, "model_family") == ["resnet", "resnet", "plain"]


def test_folders_are_joined_each_with_its_device(models):
    summary(models, "more/vgg11/run2.csv", {"relu": 2}, power=(7, 8))
    rows = table(models, "runs", "more", "--device", "0,1")
    assert column(rows, "avg_power_(mw)") == ["1000", "1000", "5", "8"]
    assert "one for each" in models.run("features", "runs", "--device", "0,1", status=2).stderr


def test_balance_takes_the_first_of_each(models):
    assert column(table(models, "runs", "--balance"), "file") == ["run9.csv", "run1.csv"]


def test_earlier_output_is_neither_read_nor_reused(models):
    for output in ("runs/aggregated.csv", "runs/vgg11/table.csv", "runs/aggregated.csv"):
        models.run("features", "runs", "-o", output)
    summary(models, "runs/vgg11/run2.csv", {"relu": 2})
    models.run("features", "runs", "-o", "runs/aggregated.csv")
    assert len((models.folder / "runs/aggregated.csv").read_text().splitlines()) == 5


def add_bad_profiles(tool):
    tool.write("runs/vgg11/signal.csv", "======== Error: Application received signal 2\n")
    tool.write("runs/vgg11/none.csv", "==1== Profiling result:\nNo kernels were profiled.\n")
    tool.write("runs/vgg11/blank.csv", "")
    lost = "==1== Warning: Found 3 invalid records in the result.\n"
    summary(tool, "runs/vgg11/lost.csv", {"relu": 2}, ending=lost)
    return ["blank.csv", "lost.csv", "none.csv", "signal.csv"]


def test_bad_profiles_are_all_named_and_never_deleted(models):
    bad = add_bad_profiles(models)
    error = models.run("features", "runs", "-o", "out.csv", status=1).stderr
    assert all(name in error and (models.folder / "runs/vgg11" / name).exists() for name in bad)
    assert not (models.folder / "out.csv").exists()
    assert table(models, "runs", "--skip-bad")[2]["file"] == "run1.csv"
    assert len(table(models, "runs", "--skip-bad")) == 3


def test_check_judges_files_and_counts_classes(models):
    assert set(column(models.rows("check", "runs"), "status")) == {"ok"}
    bad = add_bad_profiles(models)
    warning = "==1== Warning: Some profiling data are not recorded.\n"
    summary(models, "runs/resnet18/run9.csv", {"relu": 1}, ending=warning)
    result = models.json("check", "runs", status=3)
    assert {row["file"].split("/")[1]: row["status"] for row in result["rows"]} == {
        "run9.csv": "warning",
        "run10.csv": "ok",
        "run1.csv": "ok",
        **dict.fromkeys(bad, "bad"),
    }
    assert [list(row.values()) for row in result["classes"]] == [
        ["resnet18", 2, 2, 0],
        ["vgg11", 5, 1, 4],
    ]
    assert "unbalanced" in note_kinds(result)


def test_threads_and_the_order_of_inputs_do_not_matter(models):
    for number in range(30):
        summary(models, f"runs/vgg11/{number}.csv", {f"k{number % 7}": number + 1, "relu": 3})
    folders = ["runs/vgg11", "runs/resnet18"]
    for options in ([], ["--reduce", "mean"]):
        one = table(models, *folders, "--threads", 1, *options)
        many = table(models, *reversed(folders), "--threads", 5, *options)
        assert [list(row.items()) for row in one] == [list(row.items()) for row in many]


def test_two_runs_in_one_file_are_not_twice_the_power(tool):
    summary(tool, "one.csv", {"relu": 1}, power=(30,))
    summary(
        tool, "m/two.csv", {"relu": 1}, power=(10,), ending=(tool.folder / "one.csv").read_text()
    )
    (row,) = table(tool, "m")
    names = ["num_calls_relu", "time_percent_relu", "time_percent_cudaFree", "avg_power_(mw)"]
    assert [row[name] for name in names] == ["2", "100", "100", "20"]


def test_a_profile_after_much_program_output(models):
    path = models.folder / "runs/vgg11/run1.csv"
    path.write_text("step done, and the loss is falling\n" * 9000 + path.read_text())
    assert column(table(models, "runs"), "num_calls_relu") == ["", "1", "2"]


def test_a_model_whose_only_run_crashed_is_reported_as_lost(models):
    models.write("runs/alexnet/run.csv", "Segmentation fault\n")
    assert models.rows("check", "runs", status=3)[0]["status"] == "bad"
    assert "lost_model" in note_kinds(models.json("features", "runs", "--skip-bad", "--balance"))
