"""The documentation against the product. UPDATE_DOCS=1 rewrites the output that it shows."""

import gzip
import os
import re
import shlex
import subprocess
import sys

import pytest
from support.tool import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
CONSOLE = re.compile(r"(?<=```console\n).*?(?=```)", re.S)
OPTION = r"--[\w-]+"


@pytest.fixture
def checkout(tool):
    for folder in ("examples", "tests"):
        (tool.folder / folder).symlink_to(ROOT / folder)
    return tool


def session(tool, block):
    commands = [line for line in block.splitlines() if line.startswith("$ ")]
    env = {"COLUMNS": "100", "LANG": "C.UTF-8"}
    return "".join(f"{c}\n{tool.run(*shlex.split(c)[2:], env=env).stdout}" for c in commands)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_shown_output_is_real(checkout, page):
    text = page.read_text(encoding="utf-8")
    current = CONSOLE.sub(lambda block: session(checkout, block[0]), text)
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(text := current, encoding="utf-8")
    assert text == current
    for command in re.findall(r"^    gputally (.* examples/.*)", text, re.M):
        assert checkout.rows(*shlex.split(command))
    for target in re.findall(r"\]\(([\w./-]+)[#)]", text):
        assert (page.parent / target).exists()


def commands(tool):
    listing = tool.run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def options_in(help_text):
    options = set(re.findall(f"^  ({OPTION})", help_text, re.M))
    assert options
    return options


def test_every_option_is_documented_and_every_example_is_valid(tool):
    manual = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    for command in commands(tool):
        help_text = tool.run(command, "--help").stdout
        assert re.search(rf"^## .*\b{command}\b", manual, re.M)
        assert options_in(help_text) - {"--output"} <= set(re.findall(OPTION, manual))
        examples = re.findall(r"^  gputally (.*)", help_text, re.M)
        assert examples
        # Options are checked before inputs are opened.
        for example in examples:
            assert "cannot open" in tool.run(*shlex.split(example), status=1).stderr


def test_the_example_is_what_the_generator_makes(tmp_path):
    for rank, shipped in enumerate(sorted((ROOT / "examples" / "training").iterdir())):
        fresh = tmp_path / "fresh.json"
        generator = [sys.executable, ROOT / "bench" / "synthetic.py"]
        subprocess.run([*generator, fresh, "--rank", str(rank)], check=True)
        assert gzip.decompress(shipped.read_bytes()) == fresh.read_bytes()


@pytest.mark.parametrize(("command", "page"), [("record", "recording"), ("publish", "publishing")])
def test_every_option_of_an_action_is_documented(python, command, page):
    manual = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    assert options_in(python.run("help", command).stdout) <= set(re.findall(f"`({OPTION})", manual))


def test_every_kind_of_note_has_a_row_of_its_own():
    kinds = re.findall(r'\{"(\w+)", SEVERITY', (ROOT / "src/model/notes.c").read_text())
    table = (ROOT / "docs/inputs.md").read_text().split("## Notes")[1]
    assert kinds and sorted(re.findall(r"^\| `(\w+)` \|", table, re.M)) == sorted(kinds)
