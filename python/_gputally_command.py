"""This module is the `gputally` command.

It is outside the package, because importing that starts a recording if GPUTALLY_OUTPUT is set.
"""

import os
import signal
import sys


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["publish"]:
        os.environ.pop("GPUTALLY_OUTPUT", None)
        from gputally._publish.command import main as publish

        sys.exit(publish(arguments[1:]))
    # Python ignores these signals, and the executed program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "gputally", "bin", "gputally")
    os.execv(program, [program, *arguments])
