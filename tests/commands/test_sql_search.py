"""Whichever way `sql` finds its rows, it answers as SQLite does on ordinary tables."""

import random
import sqlite3

import pytest
from support.timeline import write_timeline

NUMBERS = {
    "gpu_ops": ["start_ns", "end_ns", "duration_ns", "launch_start_ns", "stream", "bytes"],
    "calls": ["start_ns", "end_ns", "duration_ns", "correlation", "gpu_start_ns", "rowid"],
    "ranges": ["start_ns", "end_ns", "depth", "id", "parent_id", "gpu_ns"],
    "samples": ["time_ns", "value", "device"],
}
TEXTS = {
    "gpu_ops": ["name", "kind", "range"],
    "calls": ["name", "gpu_name"],
    "ranges": ["name", "kind"],
    "samples": ["metric"],
}
NAMES = ["gemm", "Gemm", "5", "5.0", "é", "z10", "z9"]
LITERALS = ["2 * 1e5", "'GEMM' COLLATE NOCASE"]
LITERALS += ["NULL", "0", "7", "2.5", "-1e30", "1e30", "'7'", "'5'", "5", "'gemm'", "x'35'", "''"]


def write_events(path, count, seed):
    dice = random.Random(seed)
    lines = []
    for i in range(count):
        at = 10 * i
        kind = dice.choice([f"kernel {dice.choice(NAMES)}"] * 3 + ["copy HtoD"])
        extra = f"bytes={dice.choice([0, 7, 2**40])}" if kind.startswith("copy") else ""
        if dice.random() < 0.9:
            lines.append(f"call cudaLaunchKernel {at + 1}..{at + 2} id={i + 1}")
        end = at + dice.choice([4, 5, 40])
        lines.append(f"{kind} {at + 3}..{end} id={i + 1} stream={dice.randrange(5, 9)} {extra}")
        for span in (1, 5, 50):
            if i % span == 0 and dice.random() < 0.8:
                lines.append(f"range {dice.choice(NAMES)} {at}..{at + 10 * span}")
        lines.append(f"sample sm_active_pct {at}..{at} value={dice.choice([0, 2, 7, 99])}")
    return write_timeline(path, "\n".join(lines))


def comparison(dice, tables, left, right):
    """Compares a column of the alias `left` with one of `right`, or with a literal."""
    kinds = dice.choice([NUMBERS] * 3 + [TEXTS])
    column = f"{left}.{dice.choice(kinds[tables[left]])}"

    def other():
        if not right:
            return dice.choice([*LITERALS, str(dice.randrange(800) * 1000)])
        own = kinds if dice.random() < 0.9 else dice.choice([NUMBERS, TEXTS])
        suffix = dice.choice([""] * 6 + [" + 0.5", " - 1000", " || ''", " COLLATE NOCASE"])
        return f"{right}.{dice.choice(own[tables[right]])}{suffix}"

    forms = [f"{column} {op} {other()}" for op in ("=", "=", "IS", "<", "<=", ">", ">=")]
    forms += [f"{column} BETWEEN {other()} AND {other()}", f"{column} IN ({other()}, {other()})"]
    if right and "samples" not in (tables[left], tables[right]):
        forms += [
            f"{left}.start_ns BETWEEN {right}.start_ns AND {right}.end_ns",
            f"{left}.start_ns < {right}.end_ns AND {left}.end_ns > {right}.start_ns",
            f"{left}.start_ns <= {right}.start_ns AND {left}.end_ns >= {right}.end_ns",
        ]
    return dice.choice(forms)


def random_query(dice):
    tables = {alias: dice.choice(list(NUMBERS)) for alias in "ab"}
    a, b = (f"{table} {alias}" for alias, table in tables.items())

    def terms(left, right, counts):
        found = [comparison(dice, tables, left, right) for _ in range(dice.choice(counts))]
        return dice.choice([" AND "] * 5 + [" OR "]).join(found) or "1"

    def keys(alias):
        return [
            f"{alias}.{c}" for c in dice.sample(NUMBERS[tables[alias]] + TEXTS[tables[alias]], 2)
        ]

    def order(columns):
        return ", ".join(column + dice.choice(["", " DESC"]) for column in columns)

    own, link = terms("a", None, [0, 1, 2]), terms("b", "a", [1, 1, 2, 3])
    link = f"({link}) AND ({terms('b', None, [0, 0, 1])})"
    by, inner = keys("a"), keys("b")
    shown = ", ".join(f"quote({key})" for key in by)
    return dice.choice(
        [
            f"SELECT {shown} FROM {a} WHERE {own} ORDER BY {order(by)}",
            f"SELECT {shown}, sum(rowid) FROM {a} WHERE {own} GROUP BY {', '.join(by)} "
            f"ORDER BY {order(by)}",
            f"SELECT {shown}, count(*), sum(a.rowid * b.rowid) FROM {a} "
            f"{dice.choice(['', 'LEFT', 'CROSS'])} JOIN {b} ON {link} WHERE {own} "
            f"GROUP BY {', '.join(by)} ORDER BY {', '.join(by)}",
            f"SELECT quote((SELECT {inner[0]} FROM {b} WHERE {link} ORDER BY {order(inner)} "
            f"LIMIT 1)) FROM {a} WHERE {own} ORDER BY a.rowid",
            f"SELECT quote((SELECT max({inner[0]}) FROM {b} WHERE {link})) FROM {a} ORDER BY rowid",
        ]
    )


def check(tool, queries, count, seed):
    events = write_events(tool.folder / "a.sqlite", count, seed)
    tool.run("export", events, "-o", "tables.db")
    plain = sqlite3.connect(tool.folder / "tables.db")
    answered = 0
    for query in queries:
        expected = plain.execute(query).fetchall()
        assert [tuple(row.values()) for row in tool.rows("sql", query, events)] == expected, query
        answered += bool(expected)
    assert answered > len(queries) / 3


@pytest.mark.parametrize("seed", range(2))
def test_random_queries(tool, seed):
    dice = random.Random(seed)
    check(tool, [random_query(dice) for _ in range(60)], 80, seed)


def test_tables_of_several_chunks(tool):
    queries = [
        "SELECT name, bytes, start_ns, launch_start_ns FROM gpu_ops",
        "SELECT name, bytes, rowid FROM gpu_ops WHERE stream IN (8, 5) OR name = 'é'",
        "SELECT duration_ns FROM gpu_ops ORDER BY launch_start_ns DESC, rowid",
        "SELECT DISTINCT name, stream FROM gpu_ops ORDER BY 1 DESC, 2",
        "SELECT c.name, count(*) FROM calls c JOIN gpu_ops USING (pid, correlation) GROUP BY 1",
    ]
    check(tool, queries, 9000, 0)


WITHIN = "g.start_ns BETWEEN r.start_ns AND r.end_ns"
WINDOW = "g.end_ns BETWEEN 0 * 1e9 AND 100 * 1e9"


@pytest.mark.parametrize(
    "join",
    [
        f"ranges r CROSS JOIN gpu_ops g ON {WITHIN}",
        f"gpu_ops g CROSS JOIN ranges r ON {WITHIN}",
        f"ranges r CROSS JOIN gpu_ops g ON {WINDOW} AND {WITHIN}",
        f"ranges r JOIN gpu_ops g ON {WINDOW} AND g.end_ns BETWEEN r.end_ns - 8000 AND r.end_ns",
        f"gpu_ops g JOIN ranges r ON r.start_ns + 1000 = g.start_ns AND {WINDOW}",
        "gpu_ops g JOIN ranges r ON r.rowid = g.rowid",
    ],
)
@pytest.mark.slow
def test_a_join_does_not_try_every_pair(tool, join):
    """Nested loops would take 17 billion steps, and so would never end here."""
    events = write_timeline(tool.folder / "a.sqlite", "range r 10..19\nkernel k 11..12")
    count = 1
    with sqlite3.connect(events) as database:
        while count < 100_000:
            for table in ("NVTX_EVENTS", "CUPTI_ACTIVITY_KIND_KERNEL"):
                database.execute(f"INSERT INTO {table} SELECT * FROM {table}")
                later = f"start = start + {count}0000, end = end + {count}0000"
                database.execute(f"UPDATE {table} SET {later} WHERE rowid > {count}")
            count *= 2
    assert tool.rows("sql", f"SELECT count(*) n FROM {join}", events) == [{"n": count}]
