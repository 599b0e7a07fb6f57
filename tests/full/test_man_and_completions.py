"""The man page in `man`, and the completions in the shells themselves."""

import os
import pty
import re
import select
import subprocess

import pytest

SHELLS = {
    "bash": (["bash", "--norc", "-i"], "source ./_gputally"),
    "zsh": (["zsh", "-f", "-i"], "autoload compinit; compinit -uD; source ./_gputally"),
    "zsh-fpath": (["zsh", "-f", "-i"], "fpath=($PWD $fpath); autoload compinit; compinit -uD"),
}
# What is typed before the tab key, and what the line becomes.
COMPLETIONS = {
    "kern": "kernels",
    "--vers": "--version",
    "help publ": "help publish",
    "trace.j": "trace.json",
    "trace.json --same": "trace.json --same-thread",
    "kernels trace.j": "kernels trace.json",
    "kernels --exclude-c": "kernels --exclude-category",
    "kernels --format c": "kernels --format csv",
    "kernels --format=m": "kernels --format=md",
    "export --format s": "export --format sqlite",
    "kernels -o trace.j": "kernels -o trace.json",
    "kernels --rules trace.j": "kernels --rules trace.json",
    "kernels --top trace.j": "kernels --top trace.j",
    "kernels --fail": "kernels --fail",
    "diff --fail": "diff --fail-above",
    "record --no-c": "record --no-cupti",
    "record -o run -- printen": "record -o run -- printenv",
    "record -- true --no-c": "record -- true --no-c",
    "publish --dry": "publish --dry-run",
    "publish --log-t": "publish --log-timezone",
    "publish --mode of": "publish --mode offline",
    "manual z": "manual zsh",
}


def type_into(tool, shell, lines):
    terminal, end = pty.openpty()
    env = {**tool.env, "PATH": "/usr/bin:/bin", "TERM": "dumb"}
    with subprocess.Popen(
        ["setsid", "--ctty", *shell], stdin=end, stdout=end, stderr=end, cwd=tool.folder, env=env
    ) as process:
        os.close(end)
        os.write(terminal, "".join(f"{line}\n" for line in [*lines, "exit"]).encode())
        try:
            while select.select([terminal], [], [], 60)[0] and os.read(terminal, 4096):
                pass
        except OSError:  # the shell has closed its end
            pass
        process.kill()
    os.close(terminal)


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key(tool, shell):
    tool.write("trace.json", "")
    command, setup = SHELLS[shell]
    tool.write("_gputally", tool.run("manual", command[0]).stdout)
    stand_in = 'gputally() { echo "$*" >> completed; }'
    type_into(tool, command, [setup, stand_in, *(f"gputally {line}\t" for line in COMPLETIONS)])
    # zsh ends an option that takes a value with "=".
    lines = [line.rstrip("=") for line in (tool.folder / "completed").read_text().splitlines()]
    assert lines == list(COMPLETIONS.values())


def test_fish(tool):
    tool.write("trace.json", "")
    tool.write("script", tool.run("manual", "fish").stdout)
    for line, expected in COMPLETIONS.items():
        script = "function gputally; end; source script; complete -C $argv[1]"
        offers = subprocess.check_output(
            ["fish", "--no-config", "-c", script, f"gputally {line}"],
            cwd=tool.folder,
            env={**tool.env, "PATH": "/usr/bin:/bin"},
            text=True,
        ).splitlines()
        word = line.split()[-1]
        # It also offers words that merely resemble the typed one.
        offers = {offer.split("\t")[0] for offer in offers if offer.startswith(word)}
        assert (offers or {word}) == {expected.split()[-1]}, line


def test_the_man_page_has_every_commands_help(python):
    def squeezed(text):
        return " ".join(text.split())

    page = subprocess.run(
        ["man", "--warnings=w", "-l", python.write("page.1", python.run("manual", "man").stdout)],
        env={"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "MANWIDTH": "1000"},
        capture_output=True,
        encoding="utf-8",
    )
    assert (page.returncode, page.stderr) == (0, "")
    own, common = page.stdout.split("\nCOMMON OPTIONS\n")
    sections = {part.split()[0]: part for part in own.split("\n   gputally ")[1:]}
    assert list(sections) == re.findall(r"^  (\w+)  ", python.run("--help").stdout, re.M)
    for command, section in sections.items():
        help_text = python.run(command, "--help").stdout
        options = dict(re.findall(r"^  (--[\w-]+)(.*(?:\n   .*)*)", help_text, re.M))
        named = re.findall(r"^ +(--[\w-]+)", section, re.M)
        named += re.findall(r"--[\w-]+", section.partition("Common options:")[2])
        assert sorted(named) == sorted(options), command
        for option, words in options.items():
            assert squeezed(option + words) in squeezed(section + common)
        description = help_text.split("\n\n")[1]
        for words in [description, *re.findall(r"^  (.*gputally .*)", help_text, re.M)]:
            assert squeezed(words) in squeezed(section)
