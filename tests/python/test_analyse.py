"""gputally.load: the command's answers, as tables."""

import concurrent.futures
import copy
import gc
import gzip
import inspect
import json
import os
import pickle
import shlex
import shutil
import time

import gputally
import pytest
from support.monitor import LOG
from support.tool import JOB, ROOT

EMPTY = "SELECT short_name FROM gpu_ops WHERE 0"
QUESTIONS = [
    ("summary", {}, ""),
    ("findings", {}, ""),
    ("kernels", {"by": ["category", "rank"], "rank": [0, 2]}, "--by category,rank --rank 0,2"),
    ("kernels", {"match": ["*gemm*", "flash*"], "top": 2}, "--match *gemm* --match flash* --top 2"),
    ("copies", {"sort": "bytes", "show": ["name", "bytes"]}, "--sort bytes --show name,bytes"),
    ("calls", {"from_": "50ms", "to": "0.1s"}, "--from 50ms --to 0.1s"),
    ("events", {"range": "ProfilerStep", "occurrence": 0}, "--range ProfilerStep --occurrence 0"),
    ("ranges", {"tree": True, "same_thread": True, "each": False}, "--tree --same-thread"),
    ("ranges", {"each": True, "operators": True}, "--each --operators"),
    ("kernels", {"fold": True, "by": ["range", "name"]}, "--fold --by range,name"),
    ("memory", {}, ""),
    ("gaps", {"by": "host_activity"}, "--by host_activity"),
    ("ranks", {}, ""),
    ("devices", {}, ""),
    ("metrics", {}, ""),
    ("check", {}, ""),
    ("features", {}, ""),
]


def as_json(table):
    further = {name: other.rows for name, other in table.tables.items()}
    return {"rows": table.rows, **further, "notes": table.notes}


@pytest.mark.parametrize("budget", [10**9, 100_000, 0])
def test_every_analysis_gives_what_the_command_does(python, monkeypatch, budget):
    monkeypatch.chdir(python.folder)
    run = gputally.load(JOB, memory_budget=budget)
    for _ in range(2):
        for name, options, words in QUESTIONS:
            table = getattr(run, name)(**options)
            printed = python.json(name, JOB, *words.split())
            assert json.loads(table.to_text("json")) == printed
            assert as_json(table).keys() == printed.keys()
            assert table.rows == [pytest.approx(row, abs=1e-6) for row in printed["rows"]]
    assert 0 < run.cached_bytes <= budget if budget else run.cached_bytes == 0


def test_kept_profiles_answer_as_fresh_ones_do_on_real_files(corpus):
    def answer(run, name, options):
        try:
            return getattr(run, name)(**options).to_text("csv")
        except gputally.Error as error:
            return str(error)

    compared = 0
    for path in sorted(corpus.glob("*/*")):
        if path.suffix not in (".gz", ".json", ".sqlite", ".nvvp", ".csv") or path.is_dir():
            continue
        try:
            kept, fresh = gputally.load(path), gputally.load(path, memory_budget=0)
        except gputally.ReadError:
            continue
        compared += 1
        # This reads every part, and that profile then serves the other questions.
        answer(kept, "path", {"by": "module,operator"})
        ids = ("ranges", {"each": True, "operators": True, "show": ["id", "parent_id"]})
        for name, options in [ids, *((name, {}) for name in {q[0] for q in QUESTIONS})]:
            assert answer(kept, name, options) == answer(fresh, name, options), (path.name, name)
    assert compared > 20


def test_each_command_is_a_method_with_its_options(python):
    listing = python.run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    assert all(hasattr(gputally.Run, line.split()[0]) for line in listing.splitlines())
    parameters = inspect.signature(gputally.load(JOB).kernels).parameters
    assert {"by", "from_", "same_thread", "top"} <= parameters.keys()
    assert "group by" in gputally.Run.kernels.__doc__


def test_sql_diff_report_and_export(tmp_path):
    run = gputally.load(sorted(JOB.iterdir()))
    assert run.sql("SELECT count(*) AS n FROM gpu_ops", rank=0).rows == [{"n": 225}]
    first, slow = (JOB / f"synthetic_rank{rank}.json.gz" for rank in (0, 2))
    assert set(gputally.diff(run, JOB)["verdict"]) == {"same"}
    assert gputally.diff(first, first, gate="compute", fail_above="5%").passed
    with pytest.raises(gputally.ReadError, match="different ranks"):
        gputally.diff(first, slow, fail_above="5%")
    run.report(tmp_path / "r.html", base=gputally.load(first))
    assert (tmp_path / "r.html").read_text().lower().startswith("<!doctype html>")
    assert run.export(tmp_path / "all.json.gz") == []
    assert gputally.load(tmp_path / "all.json.gz").kernels().rows == run.kernels().rows


def test_a_kept_profile_is_not_read_again(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(LOG)
    kept, fresh = gputally.load(path), gputally.load(path, memory_budget=0)
    assert kept.devices()[0]["util_max_pct"] == fresh.devices()[0]["util_max_pct"] == 80
    before = path.stat()
    path.write_text(LOG.replace("80 %", "99 %"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (kept.devices()[0]["util_max_pct"], fresh.devices()[0]["util_max_pct"]) == (80, 99)


def test_a_kept_profiles_file_is_not_opened_again(tmp_path):
    path = tmp_path / "rank0.json.gz"
    shutil.copy(JOB / "synthetic_rank0.json.gz", path)
    run = gputally.load(path)
    expected, before = run.kernels().rows, path.stat()
    path.write_bytes(bytes(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run.kernels().rows == expected


@pytest.mark.parametrize("change", ["touch", "remove", "add"])
def test_a_changed_input_is_an_error(tmp_path, monkeypatch, change):
    shutil.copytree(JOB, tmp_path / "job")
    monkeypatch.chdir(tmp_path)
    run = gputally.load("job")
    monkeypatch.chdir("/")
    file = tmp_path / "job" / "synthetic_rank1.json.gz"
    run.report(tmp_path / "job" / "report.html")
    assert len(run.summary()) == 4
    if change == "add":
        shutil.copy(file, file.with_name("rank9.json.gz"))
    else:
        file.touch() if change == "touch" else file.unlink()
    with pytest.raises(gputally.ChangedError, match="rank"):
        run.summary()


def test_errors_are_typed(tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    run = gputally.load(JOB)
    for error, match, action in [
        (gputally.ReadError, "cannot open", lambda: gputally.load(tmp_path / "none")),
        (gputally.FormatError, "not from", lambda: gputally.load(tmp_path / "notes.txt")),
        (gputally.UsageError, "no input", lambda: gputally.load([])),
        (gputally.UsageError, "no option", lambda: gputally.load(JOB, by="name")),
        (gputally.UsageError, "nearest is --by", lambda: run.kernels(bye="name")),
        (gputally.UsageError, "needs a value", lambda: run.kernels(rank=[])),
        (gputally.UsageError, "one value", lambda: run.kernels(top=[1, 2])),
        (gputally.NoMatchError, "matches nothing", lambda: run.kernels(match="nope")),
        (gputally.UsageError, "both sides", lambda: run.diff(gputally.load(JOB, rank=0))),
        (ValueError, "null byte", lambda: run.kernels(match="a\0b")),
    ]:
        with pytest.raises(error, match=match):
            action()


def test_tables_print_as_text_and_outlive_their_run(python):
    name = "<img src=x onerror=alert(1)>$x$\x1b[2J"
    events = [
        {"ph": "X", "cat": "kernel", "name": f"{name}{i}", "ts": i, "dur": 1, "args": {"device": 0}}
        for i in range(1, 31)
    ]
    table = gputally.load(python.write("t.json", json.dumps({"traceEvents": events}))).events(
        show=["name", "duration"]
    )
    assert (len(table), table.columns, table[0]) == (
        30,
        ["name", "duration_ns"],
        {"name": f"{name}1", "duration_ns": 1000},
    )
    assert "10 more rows" in str(table) and "\x1b" not in str(table)
    page = table._repr_html_()
    assert page.count("<tr>") == 21 and "1.00 us" in page and "<img" not in page
    assert len(table.rows) == len(table["name"]) == 30
    assert ">short_name</th>" in gputally.load(JOB).sql(EMPTY)._repr_html_()
    assert "<pre>4 files" in gputally.load(JOB).summary()._repr_html_()


def test_rows_by_position_are_those_of_the_whole_table_without_making_it():
    table = gputally.load(JOB).events()
    rows = [dict(zip(table.columns, row)) for row in zip(*map(table.column, table.columns))]
    keys = [0, -1, True, 899, -900, slice(5), slice(-3, None), slice(None, None, -7), slice(9, 2)]
    assert [table[key] for key in keys] == [rows[key] for key in keys]
    assert list(table) == rows and str(table) and table._repr_html_()
    for key, error in [(900, IndexError), (-901, IndexError), (1.0, TypeError)]:
        with pytest.raises(error):
            table[key]
    assert "rows" not in vars(table)
    assert [list(row.items()) for row in table.rows] == [list(row.items()) for row in rows]
    table.rows.reverse()
    assert table[0] is next(iter(table)) is table.rows[0] == rows[-1]


def test_rows_keep_apart_cells_with_the_same_bits_and_columns_with_the_same_name():
    query = "SELECT 1 AS a, 0 AS b, 0.0 AS c, NULL AS d UNION ALL SELECT 2, 0, 0.0, 'x'"
    run = gputally.load(JOB)
    assert repr(run.sql(query).rows) == repr(
        [{"a": 1, "b": 0, "c": 0.0, "d": None}, {"a": 2, "b": 0, "c": 0.0, "d": "x"}]
    )
    table = run.sql("SELECT 1 AS a, 7 AS a UNION ALL SELECT 2, 7")
    assert table.rows == [dict(zip(table.columns, row)) for row in [(1, 7), (2, 7)]]


def looks(table):
    texts = [table.to_text(format) for format in ("text", "csv", "json", "md")]
    further = {name: looks(other) for name, other in table.tables.items()}
    return (
        table.columns,
        table[:],
        table.notes,
        table.passed,
        repr(table),
        table._repr_html_(),
        texts,
        further,
    )


def test_a_pickled_table_is_the_same_in_every_way_without_its_files(tmp_path):
    shutil.copytree(JOB, tmp_path / "job")
    (tmp_path / "smi.csv").write_text(LOG)
    (tmp_path / "job" / "notes.txt").write_text("not a profile")
    run = gputally.load(tmp_path / "job", rules={"mine": "*gemm*"})
    tables = [getattr(run, name)(**options) for name, options, _ in QUESTIONS]
    tables += [run.path(), run.steps(), run.efficiency(), run.whatif(), run.diff(run)]
    tables += [run.sql("SELECT name, stream FROM gpu_ops", show="stream", sort="name", top=30)]
    tables += [run.sql(EMPTY), run.kernels(rules={"x": "flash*"})]
    pair = [ROOT / "tests/captures/pairs" / f"tf32_{side}.json.gz" for side in ("after", "before")]
    tables += [gputally.diff(*pair, fail_above="5%"), gputally.load(pair[0]).efficiency()]
    tables += [run.path().tables["totals"], gputally.load(tmp_path / "smi.csv").devices()]
    assert any(table.notes for table in tables) and not all(table.passed for table in tables)
    pickled = pickle.dumps(tables)
    shutil.rmtree(tmp_path / "job")
    for table, restored in zip(tables, pickle.loads(pickled)):
        twins = restored, copy.copy(table), copy.deepcopy(restored)
        assert [looks(twin) for twin in twins] == [looks(table)] * 3
    other_release = pickled.replace(gputally.__version__.encode(), b"?" * len(gputally.__version__))
    with pytest.raises(gputally.ReadError, match="pickled by gputally"):
        pickle.loads(other_release)


@pytest.mark.parametrize("damage", ["length", "text", "type"])
def test_a_damaged_pickle_is_refused(damage):
    restore, arguments = gputally.load(JOB).kernels()._answer.__reduce__()
    (*_, columns), cells = arguments[1][2][1]
    names = [column[0] for column in columns]
    raw, texts = cells[names.index("name")]
    if damage == "length":
        del raw[-8:]
    elif damage == "text":
        texts.pop()
    else:
        columns[0] = (names[0], 9, *columns[0][2:])
    with pytest.raises(ValueError, match="damaged"):
        restore(*arguments)


def kernels_of(run):
    return run.kernels(by="category")


def test_runs_and_tables_travel_through_a_pool(tmp_path):
    shutil.copytree(JOB, tmp_path / "job")
    with concurrent.futures.ProcessPoolExecutor(1) as pool:
        options = {"rank": 1, "rules": {"mine": "*gemm*"}}
        run = pool.submit(gputally.load, tmp_path / "job", **options).result()
        spread = gputally.load(JOB, executor=pool, **options)
        tables = [pool.submit(kernels_of, given).result() for given in (run, spread)]
        tables += map(kernels_of, [run, spread, copy.copy(run), copy.deepcopy(spread)])
        assert [table.rows for table in tables] == [tables[0].rows] * 6
        assert tables[0][0]["category"] == "mine"
        (tmp_path / "job" / "synthetic_rank1.json.gz").touch()
        with pytest.raises(gputally.ChangedError):
            pool.submit(kernels_of, run).result()


def test_a_pickled_run_carries_the_trace_of_its_profiler():
    class Profiler:
        def export_chrome_trace(self, path):
            shutil.copy(JOB / "synthetic_rank0.json.gz", path)

    run = gputally.load([Profiler(), JOB / "synthetic_rank1.json.gz"])
    expected, pickled, trace = run.summary().rows, pickle.dumps(run), run.paths[0]
    del run
    gc.collect()
    assert not os.path.exists(trace)
    assert pickle.loads(pickle.dumps(pickle.loads(pickled))).summary().rows == expected


def test_load_takes_patterns(tmp_path, monkeypatch):
    monkeypatch.chdir(JOB.parent)
    assert gputally.load("training/*[02].json.gz").summary()["rank"] == [0, 2]
    assert gputally.load(["**/*rank3*", JOB / "*k1.*"]).summary()["rank"] == [1, 3]
    assert set(gputally.diff("training/*", JOB)["verdict"]) == {"same"}
    with pytest.raises(gputally.ReadError, match="no file matches"):
        gputally.load("training/*.sqlite")
    shutil.copy(JOB / "synthetic_rank0.json.gz", tmp_path / "a[1].gz")
    shutil.copy(JOB / "synthetic_rank1.json.gz", tmp_path / "a1.gz")
    assert gputally.load(tmp_path / "a[1].gz").summary()["rank"] == [0]
    (tmp_path / "train.py").write_text("print('hello')")
    table = pickle.loads(pickle.dumps(gputally.load(tmp_path / "*"))).kernels(by="rank")
    assert sorted(table["rank"]) == [0, 1]
    assert [(note["kind"], note["file"]) for note in table.notes] == [("passed_over", "train.py")]
    assert set(gputally.diff(tmp_path / "*", tmp_path / "a*")["verdict"]) == {"same"}


def test_rules_as_a_dict_act_as_a_file_of_them_does(python):
    path = python.write("rules", "first = flash*\nhalo (comm) = *gemm*\nhalo (comm) = *norm*\n")
    rules = {"first": "flash*", "halo (comm)": ["*gemm*", "*norm*"]}
    run = gputally.load(JOB)
    expected = run.kernels(by=["category", "class"], rules=path).rows
    assert {"first", "halo"} <= {row["category"] for row in expected}
    assert run.kernels(by=["category", "class"], rules=rules).rows == expected
    assert run.kernels(rules={}).rows == run.kernels().rows
    for wrong in [
        {"a": "b\nc = d"},
        {"a = b": "c"},
        {"*gemm*": "mine"},
        {"a": 3},
        {"a": ""},
        {"a (b)": "c"},
    ]:
        with pytest.raises(gputally.UsageError):
            run.kernels(rules=wrong)
    with pytest.raises(gputally.UsageError, match=r'^a \(foo\) = "\*": the class'):
        run.kernels(rules={"a (foo)": "*"})


def test_a_methods_rules_come_first_and_suggested_commands_repeat_them(python):
    run = gputally.load(
        python.write("a.json.gz", (JOB / "synthetic_rank0.json.gz").read_bytes()), rules={"a": "*"}
    )
    rules = {"it's $b": "*gemm*"}
    expected = run.kernels(by="category", rules=rules).rows
    assert {row["category"] for row in expected} == {"a", "it's $b"}
    command = shlex.split(run.findings(rules=rules)[0]["command"])
    assert python.rows("kernels", "a.json.gz", "--by", "category", *command[-4:]) == expected


def test_a_dict_gives_pairs_and_hints_are_spelt_for_python():
    run = gputally.load(JOB)
    changes = run.whatif(change={"data_loading": 0, "copy": 0.5})
    assert changes.rows == run.whatif(change=["data_loading=0", "copy=0.5"]).rows
    assert run.efficiency(peak={"bf16": 989, "gb_per_s": 3350}).tables["peaks"]["bf16"] == [989]
    assert "more rows; top=0 shows all" in repr(run.events())


def test_threads_share_a_run_and_executors_give_the_same(python):
    expected = [
        as_json(getattr(gputally.load(JOB), name)(**options)) for name, options, _ in QUESTIONS
    ]
    with (
        concurrent.futures.ThreadPoolExecutor(4) as threads,
        concurrent.futures.ProcessPoolExecutor(2) as processes,
    ):
        for executor in (None, processes):
            run = gputally.load(JOB, executor=executor)
            answers = [
                threads.submit(getattr(run, name), **options) for name, options, _ in QUESTIONS
            ]
            assert [as_json(answer.result()) for answer in answers] == expected
        run = gputally.load(JOB, executor=threads)
        loaded = run.cached_bytes
        assert as_json(run.summary()) == expected[0]
        assert run.cached_bytes == loaded


def test_ctrl_c_stops_a_query_that_holds_no_gil(python):
    source = f"""
        import os, signal, threading
        run = gputally.load({str(JOB)!r})
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            run.sql("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
                    "SELECT max(i) FROM n")
        except KeyboardInterrupt:
            print(len(run.summary()))
    """
    assert python.result(source) == 4


@pytest.mark.parametrize("command", ["findings", "summary", "kernels", "devices"])
def test_chosen_columns_print_as_the_command_prints_them(python, monkeypatch, command):
    monkeypatch.chdir(python.folder)
    monkeypatch.setenv("COLUMNS", "100")  # a narrow terminal would shorten our cells
    source = python.write("smi.csv", LOG) if command == "devices" else JOB
    ask = getattr(gputally.load(source), command)
    show = ask().columns[1::2]
    printed = python.run(command, source, "--show", ",".join(show), env={"LANG": "C.UTF-8"})
    assert str(ask(show=show)).split() == printed.stdout.split()


def test_a_logs_zone_never_becomes_that_of_other_threads(python):
    log = python.write("smi.csv", LOG)
    hour = time.localtime(0).tm_hour
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        reading = pool.submit(
            lambda: [gputally.load(log, log_timezone="Asia/Tokyo").devices() for _ in range(200)]
        )
        while not reading.done():
            time.tzset()
            assert time.localtime(0).tm_hour == hour
    assert reading.result()[0].rows


def test_a_capture_beside_its_replay_with_the_cache_and_an_executor(corpus):
    files = [corpus / "verdicts" / f"vllm_decode_{name}.json.gz" for name in ("replay", "capture")]
    with concurrent.futures.ProcessPoolExecutor(2) as processes:
        for executor in (None, processes):
            run = gputally.load(files, executor=executor)
            for _ in range(2):
                assert run.kernels(by="operator")[0]["operator"] == "vllm::moe_forward"
                assert sum(run.kernels(range="GraphModule")["count"]) == 421


def test_a_second_query_takes_its_columns_and_notes_from_the_cache(tmp_path):
    path = tmp_path / "cut.json"
    path.write_bytes(gzip.decompress((JOB / "synthetic_rank0.json.gz").read_bytes())[:-9000])
    totals = "SELECT name, sum(duration_ns) FROM gpu_ops GROUP BY 1"
    joined = "SELECT g.name, r.name FROM gpu_ops g JOIN ranges r ON r.id = g.range_id"

    def answers(run, queries):
        tables = [run.sql(query, **options) for query, options in queries]
        return [(table.rows, table.notes) for table in tables]

    queries = [(totals, {}), (joined, {}), (totals, {"match": "*gemm*"}), (totals, {"top": 1})]
    expected = answers(gputally.load(path, memory_budget=0), queries)
    assert all(rows and notes for rows, notes in expected)
    # The profile does not fit this budget, so the old names can only come from the columns.
    run = gputally.load(path, memory_budget=80_000)
    assert answers(run, queries) == expected
    status = path.stat()
    path.write_bytes(path.read_bytes().replace(b"gemm", b"GEMM"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert answers(run, queries) == expected
    assert "GEMM" in str(run.kernels()["name"])


def test_the_tables_of_sql_come_whole():
    run = gputally.load(JOB)
    for name in ("gpu_ops", "calls", "ranges", "memory_events", "samples", "devices"):
        copied, queried = run.table(name), run.sql(f"SELECT * FROM {name} WHERE 1")
        assert (copied.rows, repr(copied)) == (queried.rows, repr(queried))
    chosen = run.table("gpu_ops", ["range", "duration_ns"], rank=0)
    assert chosen.rows == run.sql("SELECT range, duration_ns FROM gpu_ops WHERE rank = 0").rows
    with pytest.raises(gputally.UsageError, match="no such column: 1` FROM calls --"):
        run.table("gpu_ops", ["1` FROM calls --"])
