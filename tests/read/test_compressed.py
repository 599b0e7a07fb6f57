"""zstd, compressed files beside their unpacked twins, and those that are refused."""

import bz2
import gzip
import io
import lzma
import struct
import tarfile

import pytest
from support.timeline import trace_text
from support.tool import ROOT, note_kinds

TRACE = gzip.decompress((ROOT / "tests" / "captures" / "oom.json.gz").read_bytes())
LOG = b"index, power.draw [W]\n0, 100.00 W\n0, 200.00 W\n"
MAGIC = b"\x28\xb5\x2f\xfd"
BLOCK = 1 << 17


def block(kind, size, content, is_last):
    return (size << 3 | kind << 1 | is_last).to_bytes(3, "little") + content


def frame(content, window=0x38):
    """A zstd frame of stored blocks that does not state its size, as one from a pipe does not."""
    parts = [content[at : at + BLOCK] for at in range(0, len(content), BLOCK)]
    blocks = b"".join(block(0, len(part), part, False) for part in parts)
    return MAGIC + bytes([0, window]) + blocks + block(0, 0, b"", True)


def test_frames_in_a_row_are_one_file_with_or_without_a_pipe(tool):
    skipped = struct.pack("<II", 0x184D2A50, 4) + b"size"
    packed = skipped + frame(TRACE[:1001]) + skipped + frame(TRACE[1001:]) + bytes(100)
    expected = tool.rows("kernels", tool.write("t.json", TRACE))
    path = tool.write("t.json.zst", packed)
    assert tool.rows("kernels", path) == expected
    with path.open("rb") as pipe:
        assert tool.rows("kernels", "-", stdin=pipe) == expected


def test_an_unpacked_twin_counts_once_but_a_longer_file_is_no_twin(tool):
    log = LOG + b"0, 150.00 W\n" * 6000
    tool.write("d/log.csv.zst", frame(log))
    tool.write("d/log.csv", log)
    result = tool.json("devices", "d")
    assert [row["file"] for row in result["rows"]] == ["log.csv"]
    assert "derived" in note_kinds(result)
    tool.write("d/log.csv", log + b"0, 1.00 W\n")
    assert len(tool.rows("devices", "d")) == 2


def test_a_gzip_twin_counts_once_but_other_content_is_no_twin(tool):
    text = trace_text("kernel k 1..2").encode()
    tool.write("run/a.json", text)
    tool.write("run/a.json.gz", gzip.compress(text))
    tool.write("run/b.json", text)
    tool.write("run/b.json.gz", gzip.compress(text.replace(b'"k"', b'"j"')))
    assert [row["file"] for row in tool.rows("run")] == ["a.json", "b.json.gz"]


def test_a_cut_file_gives_what_it_holds(tool):
    result = tool.json("devices", tool.write("log.zst", frame(LOG)[:-3]))
    assert result["rows"][0]["power_mean_w"] == 150
    assert note_kinds(result) == ["cut"]


def tar_of(content):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        member = tarfile.TarInfo("log.csv")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


BOMB = frame(b'{"traceEvents":[') + MAGIC + b"\0\x38" + block(1, BLOCK, b" ", False) * 3000
REFUSED = {
    "zstd file is cut short before any content": frame(LOG)[:7],
    "zstd data is corrupt": frame(LOG) + b"more than padding",
    "window is over the limit of 128 MiB": frame(LOG, window=0xA0),
    "limit of 500 to 1": BOMB,
    "unzstd it first": frame(b"SQLite format 3\0"),
    "tar -xf f": frame(tar_of(LOG)),
    "compressed twice": frame(gzip.compress(LOG)),
    "bunzip2 -k f": bz2.compress(LOG, 1),
    "unxz -k f": lzma.compress(LOG),
    "unlzma -k f": lzma.compress(LOG, lzma.FORMAT_ALONE),
    "lz4 -dm f": b"\x04\x22\x4d\x18\x64\x40",
    "uncompress f": b"\x1f\x9d\x90",
}


@pytest.mark.parametrize("reason", REFUSED)
def test_refusals_give_their_reason(tool, reason):
    tool.write("f", REFUSED[reason])
    assert reason in tool.run("summary", "f", status=1).stderr
