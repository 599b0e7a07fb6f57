"""sql beyond the cases: what it may not do, large inputs, and the manual's schema."""

import gzip
import re
import shutil
import sqlite3

import pytest
from support.timeline import write_timeline
from support.tool import JOB, ROOT

MANUAL = (ROOT / "docs" / "sql.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM gpu_ops RETURNING name",
        "WITH x AS (SELECT 1) INSERT INTO devices (device) SELECT * FROM x",
        "CREATE TEMP TABLE t (a)",
        "ATTACH 'made.db' AS other",
        "VACUUM INTO 'made.db'",
        "PRAGMA temp_store_directory = '.'",
        "SELECT load_extension('made')",
        "SELECT 1; DROP TABLE calls",
        " ",
    ],
)
def test_a_query_may_only_read(tool, query):
    assert tool.run("sql", query, JOB, status=2).stdout == ""
    assert not list(tool.folder.iterdir())


def test_the_manual_lists_every_column(tool):
    documented = {
        table: sorted(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", columns))))
        for table, columns in re.findall(r"^\| `(\w+)` \|.*?\| (.*) \|$", MANUAL, re.M)
    }
    query = "SELECT t.name t, c.name c FROM sqlite_schema t, pragma_table_info(t.name) c"
    actual = {}
    for row in tool.rows("sql", query + " ORDER BY 2", JOB):
        actual.setdefault(row["t"], []).append(row["c"])
    assert documented == actual


def test_sums_equal_those_of_the_commands(tool):
    query = "SELECT name, count(*) count, sum(duration_ns) total_ns FROM {} GROUP BY 1"
    for command, source in [
        ("kernels", "gpu_ops WHERE kind = 'kernel'"),
        ("calls", "calls"),
        ("ranges", "ranges WHERE kind = 'range'"),
    ]:
        expected = tool.rows(command, JOB, "--show", "name,count,total_ns", "--sort", "name")
        assert tool.rows("sql", query.format(source), JOB, "--sort", "name") == expected


def test_an_exported_database_keeps_its_notes(tool):
    whole = write_timeline(tool.folder / "a.json", "kernel k 0..1\nkernel k 2..3").read_bytes()
    tool.write("a.json", whole[:-30])
    tool.run("export", "a.json", "-o", "a.sqlite")
    notes = sqlite3.connect(tool.folder / "a.sqlite").execute("SELECT file, kind FROM notes")
    assert ("a.json", "cut") in notes.fetchall()


def test_an_exported_database_holds_the_same_tables(tool):
    tool.run("export", JOB, "-o", "job.sqlite")
    database = sqlite3.connect(tool.folder / "job.sqlite")
    assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master")]
    assert tables == ["gpu_ops", "calls", "ranges", "memory_events", "samples", "devices", "notes"]
    for table in tables[:-1]:
        rows = tool.rows("sql", f"SELECT * FROM {table}", JOB)
        stored = database.execute(f"SELECT * FROM {table}").fetchall()
        assert stored == [tuple(row.values()) for row in rows]
    assert not list(tool.home.iterdir())


def test_a_sort_larger_than_the_cache_leaves_no_file(tool):
    name = "k" * 20000
    lines = [f"kernel {i % 2} {i + 1}..{i + 2}" for i in range(2500)]
    path = write_timeline(tool.folder / "a.sqlite", "\n".join(lines))
    with sqlite3.connect(path) as database:
        database.execute("UPDATE StringIds SET value = ? || value", [name])
    query = """SELECT sum(length(names)) size FROM (
        SELECT name || short_name AS names FROM gpu_ops GROUP BY start_ns || names)"""
    assert tool.rows("sql", query, path) == [{"size": 2500 * 2 * 20001}]
    assert not list(tool.home.iterdir())


def test_statistics_are_those_of_the_commands(tool):
    query = """SELECT name, median(duration_ns) AS median_ns, stddev(duration_ns) AS stddev_ns,
        percentile(duration_ns, 100) AS max_ns FROM gpu_ops WHERE kind = 'kernel' GROUP BY 1"""
    kernels = {row["name"]: row for row in tool.rows("kernels", JOB)}
    rows = tool.rows("sql", query, JOB)
    assert len(rows) == len(kernels)
    for row in rows:
        assert row == pytest.approx({key: kernels[row["name"]][key] for key in row})
    query = """SELECT percentile(column1, 25) AS p, median(column2) AS m, stddev(column3) AS s
        FROM (VALUES (10, NULL, 1), (NULL, NULL, NULL), (2, NULL, NULL))"""
    assert tool.rows("sql", query, JOB) == [{"p": 4, "m": None, "s": None}]
    assert "0 to 100" in tool.run("sql", "SELECT percentile(1, 101)", JOB, status=1).stderr


@pytest.mark.parametrize(
    ("table", "listing"), [("gpu_ops", ["events"]), ("calls", ["events", "--calls"])]
)
def test_tables_are_the_listings_of_events(tool, table, listing):
    trace = ROOT / "examples" / "transformer.json.gz"
    assert tool.rows("sql", f"SELECT * FROM {table}", trace) == tool.rows(*listing, trace)


def test_a_column_with_a_long_name_can_be_chosen(tool):
    name = "é" * 100
    assert tool.rows("sql", f"SELECT 1 a, 2 {name}", JOB, "--show", name) == [{name: 2}]


@pytest.mark.parametrize("columns", ["rank, id, name", "rank, id, start_ns"])
def test_a_copy_of_a_file_adds_no_rows(tool, columns):
    shutil.copytree(JOB, tool.folder / "job")
    query = f"SELECT {columns} FROM ranges"
    expected = tool.rows("sql", query, "job")
    tool.write("job/z.json", gzip.decompress((JOB / "synthetic_rank3.json.gz").read_bytes()))
    assert tool.rows("sql", query, "job") == expected
