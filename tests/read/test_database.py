"""Seeded comparisons of the page walk with libsqlite3, and databases in a bad way."""

import json
import random
import shutil
import sqlite3
import struct

import pytest
from support.timeline import write_timeline
from support.tool import note_kinds


def random_value(rng, page_size):
    bits = rng.choice([0, 1, 7, 8, 15, 16, 23, 24, 31, 32, 47, 48, 63])
    length = rng.choice([0, 3, 60, 200, page_size - rng.randrange(60), 3 * page_size + 17])
    integer = rng.choice([1, -1]) * rng.randrange(1 << bits)
    long_value = rng.random() < 0.05
    text = rng.randbytes(length if long_value else min(length, 60))
    return rng.choice([None, integer, integer, rng.random(), 3.0, text.hex()[:length], text])


def spelled(value):
    if isinstance(value, str):
        value = value.encode()
    if isinstance(value, bytes):
        return "x" + value.hex()
    return "-" if value is None else f"{value:.17g}" if isinstance(value, float) else str(value)


def fill(db, rng, page_size, rows):
    width = len(db.execute("PRAGMA table_info(t)").fetchall())
    for _ in range(rows):
        row = [random_value(rng, page_size) for _ in range(width - 1)]
        row.insert(1, rng.randrange(-(1 << 40), 1 << 40))
        db.execute(f"INSERT INTO t VALUES ({','.join('?' * width)})", row)


def dump(tool, path, columns, mode="walk", threads=3):
    return tool.run(path, mode, threads, "t", *columns, program="dump_table").stdout.splitlines()


def by_library(db, columns):
    rows = db.execute(f"SELECT {', '.join(columns)} FROM t")
    return [" ".join(map(spelled, row)) for row in rows]


@pytest.mark.parametrize("page_size", [512 << n for n in range(8)])
def test_the_page_walk_equals_the_library(tool, page_size):
    rng = random.Random(page_size)
    path = tool.folder / "a.db"
    db = sqlite3.connect(path)
    db.execute(f"PRAGMA page_size = {page_size}")
    db.execute(f"PRAGMA auto_vacuum = {rng.randrange(2)}")
    db.execute("CREATE TABLE t (a, id INTEGER PRIMARY KEY, b TEXT, c REAL)")
    fill(db, rng, page_size, 3000)
    db.execute("DELETE FROM t WHERE id % 5 = 0")
    for extra in range(70):
        db.execute(f"ALTER TABLE t ADD COLUMN added{extra}")
    fill(db, rng, page_size // 8, 100)
    db.commit()
    columns = ["added69", "b", "id", "a", "added0"]
    assert dump(tool, path, columns) == by_library(db, columns)
    assert dump(tool, path, columns, mode="library") == by_library(db, columns)
    assert dump(tool, path, ["id", "absent"]) == by_library(db, ["id", "NULL"])


@pytest.mark.parametrize("width", [1, 7, 8, 23, 24, 31, 63, 64, 130])
def test_rows_of_one_size_with_different_headers(tool, width):
    """Layouts are remembered by their headers, which differ here in a byte or two."""
    rng = random.Random(width)
    db = sqlite3.connect(tool.folder / "a.db")
    names = [f"c{i}" for i in range(width)]
    db.execute(f"CREATE TABLE t ({', '.join(names)})")
    for _ in range(3000):
        row = [1] * width
        row[rng.choice([0, -1, width // 2])] = rng.choice([None, 0, "", -5, "x"])
        db.execute(f"INSERT INTO t VALUES ({','.join('?' * width)})", row)
    db.commit()
    columns = [names[-1], names[0], names[width // 2]]
    assert dump(tool, tool.folder / "a.db", columns) == by_library(db, columns)


@pytest.mark.parametrize(
    "script",
    [
        "CREATE TABLE t (a); INSERT INTO t VALUES (1); ALTER TABLE t ADD COLUMN b DEFAULT 7",
        "CREATE TABLE t (a PRIMARY KEY, b) WITHOUT ROWID; INSERT INTO t VALUES (2, 3), (1, 4)",
        "PRAGMA encoding = 'UTF-16'; CREATE TABLE t (a, b); INSERT INTO t VALUES ('é', 1)",
        "CREATE TABLE t (c, d AS (c), a AS (c + 1) STORED, b); INSERT INTO t VALUES (1, 5)",
        "CREATE TABLE t (a INTEGER, b, PRIMARY KEY (a, b)); INSERT INTO t VALUES (NULL, 5)",
        "PRAGMA journal_mode = WAL; CREATE TABLE t (a, b); INSERT INTO t VALUES (1, 2)",
    ],
)
def test_unusual_tables(tool, script):
    path = tool.folder / "odd ?#%name.db"
    db = sqlite3.connect(path)
    db.executescript(script)
    expected = by_library(db, "ab")
    db.close()
    assert dump(tool, path, "ab") == expected
    assert list(tool.folder.iterdir()) == [path]


def test_a_computed_column_is_not_run(tool):
    db = sqlite3.connect(tool.folder / "a.db")
    db.executescript("CREATE TABLE t (a AS (b + 1), b); INSERT INTO t VALUES (5)")
    assert dump(tool, tool.folder / "a.db", "ab") == by_library(db, ["NULL", "b"])


def kernels(tool, count=3000):
    lines = "\n".join(f"kernel k {i + 1}..{i + 2}" for i in range(count))
    return write_timeline(tool.folder / "a.sqlite", lines)


@pytest.mark.parametrize(
    ("mode", "suffix", "count"), [("WAL", "-wal", 10), ("DELETE", "-journal", 3000)]
)
def test_a_pending_journal_is_applied_to_a_copy(tool, mode, suffix, count):
    """What a log committed counts; what a journal would roll back does not."""
    db = sqlite3.connect(kernels(tool))
    db.executescript(f"PRAGMA journal_mode = {mode}; PRAGMA cache_size = 1")
    db.execute("DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE rowid > 10")
    if mode == "WAL":
        db.commit()
    crashed = tool.folder / "crashed"
    crashed.mkdir()
    for name in ("a.sqlite", "a.sqlite" + suffix):
        shutil.copy(tool.folder / name, crashed)
    before = {path: path.read_bytes() for path in crashed.iterdir()}
    assert tool.rows("kernels", "crashed/a.sqlite")[0]["count"] == count
    assert {path: path.read_bytes() for path in crashed.iterdir()} == before
    assert not list(tool.home.iterdir())
    (tool.folder / "link.sqlite").symlink_to("crashed/a.sqlite")
    assert tool.rows("kernels", "link.sqlite")[0]["count"] == count


def test_a_journal_that_names_another_file_leaves_it_alone(tool):
    magic, other = bytes.fromhex("d9d505f920a163d7"), bytes(tool.write("other", "kept"))
    pages = kernels(tool).stat().st_size // 4096
    header = magic + struct.pack(">5I", 0, 0, pages, 512, 4096)
    trailer = struct.pack(">I", 262145) + other + struct.pack(">2I", len(other), sum(other))
    tool.write("a.sqlite-journal", header.ljust(512, b"\0") + trailer + magic)
    assert "several databases" in tool.run("kernels", "a.sqlite", status=1).stderr
    assert (tool.folder / "other").read_text() == "kept"


def test_a_spent_journal_does_not_hinder_reading_a_cut_database(tool):
    tool.write("a.sqlite", kernels(tool).read_bytes()[:-8192])
    alone = tool.rows("kernels", "a.sqlite")
    tool.write("a.sqlite-journal", bytes(1024))
    assert tool.rows("kernels", "a.sqlite") == alone != []


def test_the_library_stops_on_pages_that_share_a_child(tool):
    db = sqlite3.connect(tool.folder / "a.db")
    db.executescript("CREATE TABLE t (a DEFAULT 0); INSERT INTO t VALUES (1)")
    db.close()
    content = bytearray((tool.folder / "a.db").read_bytes())
    leaf, cells = content[4096:], 500
    del content[4096:]
    for child in range(3, 8):
        page = struct.pack(">BHHHBI", 5, 0, cells, 4096 - 5 * cells, 0, child)
        page += b"".join(struct.pack(">H", 4096 - 5 * (i + 1)) for i in range(cells))
        content += page.ljust(4096 - 5 * cells, b"\0") + struct.pack(">IB", child, 1) * cells
    struct.pack_into(">I", content, 28, 7)
    path = tool.write("a.db", bytes(content + leaf))
    assert "more rows than the file can hold" in dump(tool, path, "a")[-1]


def check_noted_or_whole(tool, content, kinds):
    tool.write("bad.sqlite", bytes(content))
    done = tool.run("kernels", "bad.sqlite", "--format", "json", status=(0, 1))
    if done.returncode:
        assert "bad.sqlite: " in done.stderr
        return False
    result = json.loads(done.stdout)
    total = sum(row["total_ns"] for row in result["rows"])
    noted = bool(kinds & set(note_kinds(result)))
    assert total <= 3000 * 1000 if noted else total == 3000 * 1000
    return noted


def test_a_corrupt_page_is_never_silent(tool):
    rng = random.Random(0)
    content = kernels(tool).read_bytes()
    noted = 0
    for start in range(0, len(content), 4096):
        for filler in (
            bytes(4096),
            rng.randbytes(4096),
            content[start : start + 2000] + bytes(2096),
        ):
            damaged = content[:start] + filler + content[start + 4096 :]
            noted += check_noted_or_whole(tool, damaged, {"damaged_page"})
    assert noted > 20


def test_a_cut_database_gives_what_it_holds(tool):
    content = kernels(tool).read_bytes()
    lengths = [20, 100, 4096, *range(20000, len(content), 9001)]
    assert sum(check_noted_or_whole(tool, content[:n], {"cut"}) for n in lengths) > 5


def test_a_page_that_is_its_own_child_ends(tool):
    path = kernels(tool)
    query = "SELECT rootpage FROM sqlite_master WHERE name LIKE '%KERNEL'"
    (root,) = sqlite3.connect(path).execute(query).fetchone()
    content = bytearray(path.read_bytes())
    rightmost = (root - 1) * 4096 + 8
    content[rightmost : rightmost + 4] = root.to_bytes(4, "big")
    assert check_noted_or_whole(tool, content, {"damaged_page"})
