"""Running the built programs in a scratch folder, away from the user's own settings."""

import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
JOB = ROOT / "examples" / "training"  # four ranks
PAIRS = ROOT / "tests" / "captures" / "pairs"  # real runs before and after a fix
SANITISER_STATUS = 99
SUPPRESSIONS = ROOT / "tests" / "thread_suppressions.txt"


class Tool:
    def __init__(self, build, scratch):
        self.build = build
        self.folder = scratch / "work"
        self.home = scratch / "home"
        self.folder.mkdir()
        self.home.mkdir()
        self.program = build / "gputally"
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(self.home),
            "PATH": str(self.home / "bin"),
            "TZ": "UTC",
            "ASAN_OPTIONS": f"exitcode={SANITISER_STATUS} handle_sigill=1",
            "UBSAN_OPTIONS": f"exitcode={SANITISER_STATUS}",
            "TSAN_OPTIONS": f"exitcode={SANITISER_STATUS} suppressions={SUPPRESSIONS}",
        }

    @property
    def is_sanitised(self):
        return "GPUTALLY_SANITIZE:STRING=\n" not in (self.build / "CMakeCache.txt").read_text()

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def run(self, *arguments, status=0, program=None, env=None, **options):
        """`status` is the exit status to expect, or a tuple of those allowed."""
        options.setdefault("stdout", subprocess.PIPE)
        done = subprocess.run(
            [self.build / "tests" / program if program else self.program, *map(str, arguments)],
            cwd=self.folder,
            env={**self.env, **(env or {})},
            stderr=subprocess.PIPE,
            encoding="utf-8",
            timeout=120,
            **options,
        )
        assert done.returncode in (status if isinstance(status, tuple) else (status,)), done.stderr
        return done

    def json(self, *arguments, **options):
        done = self.run(*arguments, "--format", "json", **options)
        assert done.returncode or not done.stderr
        return json.loads(done.stdout)

    def rows(self, *arguments, **options):
        return self.json(*arguments, **options)["rows"]


def note_kinds(result):
    return [note["kind"] for note in result["notes"]]


def pick(row, names):
    return [row[name] for name in names.split()]
