"""Recording tests/programs/actor.c, whose arguments (`words`) are the actions that it takes."""

import pytest

from support.tool import Tool

SYSTEM_PATH = "/usr/bin:/bin"


class Recorder(Tool):
    def __init__(self, build, scratch):
        super().__init__(build, scratch)
        self.actor = build / "tests" / "actor"
        if not self.actor.exists():
            pytest.skip("the build has none of NVIDIA's headers")
        self.env["PATH"] += f":{SYSTEM_PATH}"
        self.use_stand_ins("nvml", faults="no-driver")

    def use_stand_ins(self, *names, faults=""):
        self.env["LD_LIBRARY_PATH"] = ":".join(str(self.build / "tests" / name) for name in names)
        self.env["STAND_IN"] = faults
        self.env["CUDA_HOME"] = str(self.home)

    def command(self, words):
        return [self.actor, *words.split()]

    def act(self, words, **options):
        return self.run(*words.split(), program="actor", **options)

    def record(self, words, *flags, folder="run", **options):
        return self.run("record", "-o", folder, *flags, "--", *self.command(words), **options)

    def named(self, *arguments):
        return {row["name"]: row for row in self.rows(*arguments)}

    def counts(self, command="ranges", folder="run"):
        return {name: row["count"] for name, row in self.named(command, folder).items()}

    def notes(self, command="ranges", folder="run"):
        return {note["kind"]: note for note in self.json(command, folder)["notes"]}

    def files(self, pattern="*.gtl", folder="run"):
        return sorted((self.folder / folder).glob(pattern))
