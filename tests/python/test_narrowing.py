"""A question's selection narrows that of `load`."""

import concurrent.futures
import shlex

import gputally
import pytest
from support.timeline import write_timeline
from support.tool import JOB

STEP = "ProfilerStep"

# The options of `load`, those of the question, and one selection that equals both together.
NARROWINGS = [
    ({"rank": [0, 1]}, {"rank": 0}, {"rank": 0}),
    ({"rank": "0-2"}, {"rank": "1-3"}, {"rank": [1, 2]}),
    ({"device": [0, 1]}, {"device": [1, 2]}, {"device": 1}),
    ({"category": ["gemm", "attention"]}, {"category": "gemm"}, {"category": "gemm"}),
    ({"category": "gemm"}, {"category": "compute"}, {"category": "gemm"}),
    ({"match": "*gemm*"}, {"match": ["*gemm*", "flash*"]}, {"match": "*gemm*"}),
    ({"exclude": "*gemm*"}, {"exclude": "flash*"}, {"exclude": ["*gemm*", "flash*"]}),
    ({"from_": "50ms"}, {"from_": "10ms", "to": "0.2s"}, {"from_": "50ms", "to": "0.2s"}),
    ({"to": "0.1s"}, {"to": "0.2s"}, {"to": "0.1s"}),
    ({"range": STEP}, {"range": STEP}, {"range": STEP}),
    ({"range": STEP}, {"range": "Profiler*"}, {"range": STEP}),
    ({"range": STEP}, {"occurrence": 2}, {"range": STEP, "occurrence": 2}),
    (
        {"range": STEP, "occurrence": "1:"},
        {"occurrence": [0, 2]},
        {"range": STEP, "occurrence": 2},
    ),
    (
        {"range": STEP, "occurrence": 1},
        {"range": "forward"},
        {"range": "forward", "occurrence": 1},
    ),
    (
        {"range": "forward"},
        {"range": STEP, "occurrence": 1},
        {"range": "forward", "occurrence": 1},
    ),
]


@pytest.mark.parametrize(("of_run", "of_question", "of_both"), NARROWINGS)
def test_a_question_narrows_the_run(of_run, of_question, of_both):
    run, whole = gputally.load(JOB, **of_run), gputally.load(JOB)
    assert run.events(**of_question).rows == whole.events(**of_both).rows
    assert run.diff(JOB, **of_question).rows == whole.diff(JOB, **of_both).rows


def test_streams_narrow_and_cannot_widen(tmp_path):
    write_timeline(tmp_path / "a.json", "\n".join(f"kernel k{i} 1..2 stream={i}" for i in range(3)))
    run = gputally.load(tmp_path / "a.json", stream=[0, 1])
    assert run.kernels(stream=[1, 2])["name"] == ["k1"]
    with pytest.raises(gputally.NoMatchError):
        run.kernels(stream=2)


def test_workers_narrow_alike():
    with concurrent.futures.ThreadPoolExecutor(2) as executor:
        run = gputally.load(JOB, rank=[0, 1], executor=executor)
        assert run.summary(rank=[1, 2])["rank"] == [1]


def test_a_suggested_command_has_the_narrowed_selection():
    run = gputally.load(JOB, category=["gemm", "collective"], device="0-2", from_="20ms")
    commands = run.findings(category=["collective", "copy"], device="1-3", from_="1ms")["command"]
    words = shlex.split(next(command for command in commands if " ranks " in command))
    assert " ".join(words).endswith("--device 1-2 --from 20ms --category collective")


@pytest.mark.parametrize(
    ("of_run", "of_question", "ending"),
    [
        ("1:4", {"occurrence": "2:"}, "--occurrence 2:4"),
        ("1:", {"occurrence": ":-1"}, "--occurrence 1:-1"),
        ("0,2:", {"occurrence": "1:3"}, f"{STEP} --occurrence 2:3"),
        ("1:", {"occurrence": "last"}, "--occurrence last # may select more than was asked for"),
        (
            "1:4",
            {"range": "aten::copy_"},
            "--range aten::copy_ # may select more than was asked for",
        ),
    ],
)
def test_a_suggested_command_narrows_occurrences_or_says_so(of_run, of_question, ending):
    commands = gputally.load(JOB, range=STEP, occurrence=of_run).findings(**of_question)["command"]
    assert commands and all(command.endswith(ending) for command in commands)


def test_a_mistyped_category_of_the_run_is_an_error():
    with pytest.raises(gputally.NoMatchError, match="the nearest are 'comm'"):
        gputally.load(JOB, exclude_category="comms").kernels()


def test_only_a_questions_own_options_must_have_an_effect():
    run = gputally.load(JOB, same_thread=True, exclude="cudaLaunchKernel")
    assert run.kernels().rows == gputally.load(JOB).kernels().rows
    with pytest.raises(gputally.UsageError, match="no effect"):
        run.kernels(same_thread=True)
    with pytest.raises(gputally.UsageError, match="no option --rnak"):
        run.kernels(rnak=None)
