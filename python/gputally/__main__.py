"""`python -m gputally` runs the program that was installed with this package."""

import os
import signal
import sys

# The ways from the package to the installation's root: with pip's --target, and otherwise.
ROOTS = ("..", "../../../..")


def main() -> None:
    # Python ignores these signals, and the executed program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    for root in ROOTS:
        program = os.path.join(os.path.dirname(__file__), root, "bin", "gputally")
        if os.path.isfile(program):
            os.execv(program, [program, *sys.argv[1:]])
    sys.exit("gputally: the program is not beside this package; install the package again")


if __name__ == "__main__":
    main()
