"""These tests cover the file format: kept recordings, files made by its rules, and damage."""

import gzip
import json
import random
import shutil
import struct

import pytest
from support.tool import ROOT, note_kinds

KEPT = ROOT / "tests" / "recordings"
STAND_INS = KEPT / "version1_stand_ins"
UNKNOWN = -(2**63)
SECOND = 10**9


@pytest.mark.parametrize("answers", sorted(KEPT.glob("*.json")), ids=lambda path: path.stem)
def test_a_kept_recording_opens_whole(tool, answers):
    """Never change a recording. Change an answer only with its definition, in the changelog too."""
    expected = json.loads(answers.read_text())
    for question, rows in expected["answers"].items():
        found = tool.rows(*question.split(), ROOT / expected["folder"])
        assert len(found) == len(rows)
        for ours, theirs in zip(found, rows):
            for key, value in theirs.items():
                is_real = isinstance(value, float)
                assert ours[key] == (pytest.approx(value, rel=1e-12) if is_real else value), key


def word(tag, argument, step):
    return struct.pack("<Q", tag << 60 | argument << 36 | step)


def record(kind, layout, *members, text=""):
    body = struct.pack("<" + layout, *members) + text.encode()
    return word(15, kind, len(body)) + body + bytes(-len(body) % 8)


def chunk(stream, sequence, time, *words, starts=0):
    head = struct.pack("<4s3IqQ", b"CHNK", 4096, stream, sequence, time, starts)
    return (head + b"".join(words)).ljust(4096, b"\0")


def file_of(*chunks, role=1, pid=10, host=2, version=1, ended=100 * SECOND, page=4096):
    head = struct.pack("<8s2I2Q4q", b"\x89GTL\r\n\x1a\n", version, role, 1, host, pid, 0, 5, 8)
    head += struct.pack("<2qQ3q", 17 * 10**17, pid, page + 4096 * len(chunks), 0, ended, 0)
    return head.ljust(page, b"\0") + b"".join(chunks)


def opening(name):
    return record(3, "q", 10, text="main") + record(2, "2I", 7, 0, text=name)


@pytest.mark.parametrize("page", [4096, 65536])
def test_a_file_written_from_the_specification(tool, page):
    first = chunk(1, 0, 1000, opening("a"), word(3, 7, 0), record(999, "q", 1), word(1, 7, 5))
    other = chunk(2, 0, 0, record(3, "q", 11), record(5, "qQq", 90 * SECOND, (1 << 40) + 1, -1))
    last = chunk(1, 1, 1005, record(1, "q", 80 * SECOND), word(2, 0, 5), starts=1)
    tool.write("a.gtl", file_of(first, bytes(4096), other, last, page=page))
    result = tool.json("ranges", "a.gtl", "--each", "--show", "rank,start_ns,duration_ns")
    assert [list(row.values()) for row in result["rows"]] == [
        [5, 0, 90 * SECOND - 1000],
        [5, 5, 80 * SECOND - 1000],
    ]
    assert not result["notes"]


def test_a_lost_chunk_makes_no_false_range(tool):
    first = chunk(1, 0, 1000, opening("a"), word(1, 7, 0), word(2, 0, 9), word(1, 7, 1))
    third = chunk(1, 2, 5000, word(2, 0, 1), word(1, 7, 1), word(2, 0, 1))
    tool.write("a.gtl", file_of(first, b"\xff" * 4096, third))
    result = tool.json("ranges", "a.gtl")
    assert [(row["count"], row["total_ns"]) for row in result["rows"]] == [(1, 9)]
    assert note_kinds(result) == ["damaged_event"]


def samples(cores, *seconds, **header):
    rows = [
        record(11, "8q", s * SECOND, s * SECOND * cores, 1000 + s, *[UNKNOWN] * 5) for s in seconds
    ]
    return file_of(chunk(1, 0, 0, *rows), role=2, **header)


def test_samples_are_those_of_the_ranges_own_host_whoever_took_them(tool):
    ranges = chunk(1, 0, SECOND, opening("a"), word(3, 7, 0), word(5, 0, 4 * SECOND))
    tool.write("run/process.gtl", file_of(ranges))
    tool.write("run/z_first.gtl", samples(1, 0, 1, 2, 3, pid=1))
    tool.write("run/second.gtl", samples(3, 2, 4, 5, 6, pid=2))
    tool.write("run/elsewhere.gtl", samples(9, 0, 1, 2, 3, 4, 5, 6, host=4))
    (row,) = tool.rows("ranges", "run")
    assert [row[key] for key in ("cpu_max_pct", "rss_max_bytes", "approximate")] == [
        300,
        1004,
        True,
    ]
    assert row["cpu_mean_pct"] == pytest.approx(500 / 3)


def test_a_newer_version_and_an_empty_file_say_so(tool):
    assert (
        "needs a newer gputally" in tool.run(tool.write("a", file_of(version=2)), status=1).stderr
    )
    shutil.copytree(STAND_INS, tool.folder / "run")
    tool.write("run/rank0.gtl", "")
    assert "unreadable" in note_kinds(tool.json("ranges", "run"))


def test_names_and_compression_do_not_matter(tool):
    for number, file in enumerate(sorted(STAND_INS.iterdir())):
        tool.write(f"run/{number}", gzip.compress(file.read_bytes()))
    assert tool.rows("ranges", "run") == tool.rows("ranges", STAND_INS)


def test_a_cut_file_gives_a_noted_part_of_the_truth(tool):
    whole = max((file.read_bytes() for file in STAND_INS.iterdir()), key=len)
    full = {row["name"]: row for row in tool.rows("ranges", tool.write("a.gtl", whole))}
    for size in range(1200, len(whole), 1777):
        result = tool.json("ranges", tool.write("a.gtl", whole[:size]))
        assert "cut" in note_kinds(result)
        for row in result["rows"]:
            assert row["count"] <= full[row["name"]]["count"]
            assert row["gpu_ns"] <= full[row["name"]]["gpu_ns"] or "open_range" in note_kinds(
                result
            )
    tool.run("ranges", tool.write("a.gtl", whole[:100]), status=1)


def test_damage_crashes_nothing(tool):
    dice = random.Random(1)
    for _ in range(60):
        for file in STAND_INS.iterdir():
            content = bytearray(file.read_bytes())
            for _ in range(dice.choice([1, 5, 50])):
                # The header before and after its list of UUIDs, and the chunks.
                start, end = dice.choice([(8, 140), (1160, 1192), (4096, len(content))])
                byte = dice.choice([0, 127, 128, 255, dice.randrange(256)])
                content[dice.randrange(start, end)] = byte
            tool.write(f"run/{file.name}", content)
        tool.run("report", "run", "-o", "report.html", status=(0, 1))


def test_an_export_of_a_recording_gives_the_same_ranges(tool):
    tool.run("export", STAND_INS, "-o", "out.json")
    for question in ("kernels", "ranges --show name,count,total_ns,gpu_ns"):
        assert tool.rows(*question.split(), "out.json") == tool.rows(*question.split(), STAND_INS)
