"""This module is the command line of `gputally publish`."""

from __future__ import annotations

import argparse
import signal
import sys
from typing import Any

from .._errors import Error, UsageError
from .._options import ANALYSES
from .publishing import DEFAULT_DEADLINE, MODES, Publication, publish

READING_OPTIONS = ("rules", "columns", "gpus", "log-timezone", "log-device")
EXAMPLES = """examples:
  gputally publish run1 --wandb https://wandb.ai/team/project/runs/abc123
  gputally publish bench/profiling --run-dir bench
  gputally publish run1 --mlflow 0123abcd --dry-run"""


class Once(argparse.Action):
    """A second run or name may be meant as a further one, so it must not replace the first."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: Any, value: Any, option: str | None = None
    ) -> None:
        if getattr(namespace, self.dest) not in (None, value):
            parser.error(f"{option} takes one value")
        setattr(namespace, self.dest, value)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "gputally publish",
        description="Attaches a folder's figures, tables, report, logs and recordings to an\n"
        "existing W&B or MLflow run. The server and key are those of the tracker's client.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("folder", metavar="DIR")
    add(
        "--run-dir",
        metavar="BENCH",
        action=Once,
        help="take wandb_run_url from BENCH/meta.json, and add the results to that file",
    )
    add("--wandb", metavar="URL", action=Once, help="the W&B run")
    add("--mlflow", metavar="RUN_ID", action=Once, help="the MLflow run")
    add("--artifact-name", metavar="NAME", action=Once, help="instead of profiling-RUNID")
    add(
        "--raw",
        action="store_true",
        help="also send other profilers' files, the command line and the host's name",
    )
    add("--dry-run", action="store_true", help="show all that would be sent, and change nothing")
    add(
        "--mode",
        choices=MODES,
        help="offline and disabled only write meta.json (default: WANDB_MODE, or online)",
    )
    add(
        "--deadline",
        metavar="SECONDS",
        type=float,
        default=DEFAULT_DEADLINE,
        help="for the upload (default: %(default)s)",
    )
    for name, kind, help in ANALYSES["summary"][1]:
        if name in READING_OPTIONS:
            add(f"--{name}", metavar=kind, help=help, action="append")
    return parser


def printable(line: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def describe(result: Publication, is_dry: bool) -> list[str]:
    run = result.run
    name = run and "/".join(run[key] for key in ("entity", "project", "id") if key in run)
    target = f"{run['tracker']} run {name}" if run else "no run, as meta.json has no wandb_run_url"
    verb = "Sent" if result.is_sent else "Would send"
    is_upload = result.is_sent or is_dry
    lines = [f"{verb} to {target}:" if is_upload else f"Nothing was sent ({target}). The results:"]
    lines += [f"  {key} = {value:.6g}" for key, value in result.summary.items()]
    lines += [f"  {key} = {value}" for key, value in result.config.items() if value]
    if is_upload:
        lines += ["In the artifact:"]
        lines += [f"  {name} ({size:,} bytes)" for name, size in result.files.items()]
        lines += ["Left behind:"] * bool(result.left_behind)
        lines += [f"  {name}: {reason}" for name, reason in result.left_behind.items()]
    return lines


def main() -> int:
    options = vars(make_parser().parse_args())
    for number in (signal.SIGTERM, signal.SIGHUP):  # exit cleanly, which kills the upload process
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    try:
        result = publish(options.pop("folder"), **options)
    except (Error, OSError) as error:
        print(*map(printable, f"gputally: {error}".splitlines()), sep="\n", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    print(*map(printable, describe(result, options["dry_run"])), sep="\n")
    notes = [": ".join(filter(None, ["note", n["file"], n["message"]])) for n in result.notes]
    for line in notes + result.warnings:
        print(printable(f"gputally: {line}"), file=sys.stderr)
    return 0
