"""An input that is cut anywhere is refused, or gives part of its work and notes the loss."""

import json
import random
import re

import pytest
from support.timeline import write_timeline
from support.tool import ROOT

CUTS = 12
TIMELINE = "\n".join(
    f"range r {i}0..{i}9\ncall c {i}1..{i}2 id={i}\nkernel k{i % 3} {i}3..{i}8 id={i}"
    for i in range(1, 400)
)


def text_inputs():
    """The six largest inputs of each file of cases, from the cases that expect no refusal."""
    for name in ("logs", "nvprof", "trace"):
        cases = (ROOT / "tests" / "cases" / f"{name}.txt").read_text().split("\n== ")
        accepted = "".join(f"{case}\n== " for case in cases if "\n-- fails " not in case)
        bodies = re.findall(r"^-- file \S+\n(.*?)\n+(?=^-- |^== )", accepted, re.M | re.S)
        for number, body in enumerate(sorted(set(bodies), key=lambda text: (-len(text), text))[:6]):
            yield pytest.param(f"{body}\n".encode(), id=f"{name}{number}")


def work_in(tool, content):
    """None if it is refused; else the amounts, and whether a loss is noted."""
    tool.write("input", content)
    done = tool.run("input", "--format=json", status=(0, 1))
    if done.returncode:
        return None
    result = json.loads(done.stdout)
    amounts = [
        sum(row[column] or 0 for row in result[table])
        for table, column in (
            ("categories", "count"),
            ("categories", "total_ns"),
            ("devices", "samples"),
        )
    ]
    return amounts, bool(result["notes"])


def check_cuts(tool, content, is_text):
    whole = work_in(tool, content)
    assert whole
    dice = random.Random(len(content))
    for size in dice.sample(range(1, len(content)), CUTS):
        part = work_in(tool, content[:size])
        if not part:
            continue
        assert all(ours <= theirs for ours, theirs in zip(part[0], whole[0])), size
        # Text that ends with a whole line cannot be told from a shorter run.
        rest_of_line = content[size - 1 :].split(b"\n")[0][1:]
        looks_whole = is_text and (content[size - 1 : size] == b"\n" or not rest_of_line.strip())
        assert part[1] or part[0] == whole[0] or looks_whole, content[:size][-200:]


@pytest.mark.parametrize("content", list(text_inputs()))
def test_text(tool, content):
    check_cuts(tool, content, is_text=True)


@pytest.mark.parametrize("name", ["a.json", "a.sqlite"])
def test_a_timeline(tool, name):
    write_timeline(tool.folder / name, TIMELINE)
    check_cuts(tool, (tool.folder / name).read_bytes(), is_text=False)


def summary_rows(kind, times):
    share = 100 / sum(times)
    return [f'"{kind}",{t * share:.6f},{t},1,{t},{t},{t},"cuda{t}"' for t in times]


def signal_rows(gpu):
    signals = ["SM Clock (MHz)", "Memory Clock (MHz)", "Temperature (C)", "Power (mW)", "Fan (%)"]
    return [f'"{signal}","T4 ({gpu})",4,30,30,30' for signal in signals]


HEADER = ['"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"', ",%,ns,,ns,ns,ns,"]
# A "#" marks each place at which a whole file can end.
WHOLE_FILES = {
    "summary": [
        "==1== Profiling result:",
        *HEADER,
        *summary_rows("GPU activities", [900_000_000, 5000, 300, 100]),
        "#",
        *summary_rows("API calls", [2_000_000_000, 7000, 400, 200]),
        "#",
        "==1== NVTX result:",
        '==1==   Thread "<unnamed>" (id = 5)',
        '==1==     Domain "net"',
        '==1==       Range "forward"',
        *HEADER,
        '"Range:",100,90,1,90,90,90,"forward"',
        "#",
        *summary_rows("GPU activities", [5000, 300]),
        "#",
        "==1== System profiling result:",
        '"","Device","Count","Avg","Min","Max"',
        *signal_rows(0)[:2],
        *(line for row in signal_rows(0)[2:] for line in (row, "#")),
        *signal_rows(1),
        "#",
    ],
    "metrics": [
        "==1== Profiling result:",
        "==1== Metric result:",
        "Invocations  Metric Name  Metric Description  Min  Max  Avg",
        'Device "T4 (0)"',
        "    Kernel: a(int)",
        "          1          ipc        Executed IPC    1    1    1",
        "#",
        "          1    inst_fp_32    FP Instructions    1    1    1",
        "#",
        "    Kernel: b(int)",
        "          1          ipc        Executed IPC    1    1    1",
        "          1    inst_fp_32    FP Instructions    1    1    1",
        "#",
    ],
}


@pytest.mark.parametrize("name", WHOLE_FILES)
def test_nvprof_output_is_bad_wherever_a_whole_file_cannot_end(tool, name):
    lines = WHOLE_FILES[name]
    for end, line in enumerate(lines, 1):
        if line != "#":
            tool.write("input", "".join(f"{text}\n" for text in lines[:end] if text != "#"))
            tool.run("check", "input", status=0 if lines[end] == "#" else 3)
