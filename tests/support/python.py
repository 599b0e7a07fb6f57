"""Running scripts, and the package's own command, in a scratch folder."""

import json
import os
import subprocess
import sys
import textwrap

from support.tool import Tool


class Python(Tool):
    def __init__(self, build, scratch):
        super().__init__(build, scratch)
        self.env["PATH"] = f"{os.path.dirname(sys.executable)}:/usr/bin:/bin"
        self.env["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
        # `make test-extensions` loads AddressSanitizer into Python with these.
        for name in {"LD_PRELOAD", "ASAN_OPTIONS", "PYTHONMALLOC"} & os.environ.keys():
            self.env[name] = os.environ[name]
        # Whatever GPU this machine has stays out of the results.
        self.env.update(LD_LIBRARY_PATH=str(build / "tests" / "nvml"), STAND_IN="no-driver")

    def script(self, source, *before, status=0, env=None):
        """`before` is a launcher, such as mpirun."""
        path = self.write("script.py", "import gputally, json, time\n" + textwrap.dedent(source))
        done = subprocess.run(
            [*map(str, before), sys.executable, path],
            cwd=self.folder,
            env={**self.env, **(env or {})},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == status, done.stderr
        return done

    def result(self, source, *before, **options):
        """What the script prints last, as JSON."""
        return json.loads(self.script(source, *before, **options).stdout.splitlines()[-1])

    def stats(self, source, **options):
        return self.result(
            textwrap.dedent(source) + "\nprint(json.dumps(gputally.stats()))", **options
        )
