"""This module records the running process, and gives the statistics of its ranges."""

from __future__ import annotations

import errno
import os
from typing import Any

from . import _instrument
from ._errors import ReadError, RecordError, UsageError
from ._files import Path, write_whole


def start(folder: Path, *, samples: bool = True, gpu: bool = True, level: str | None = None) -> str:
    """Records ranges, samples and GPU work into a new folder, and returns the folder in use.

    All ranks of a job may name the same folder. If the process is being recorded already, as
    under `gputally record`, that recording continues instead.
    """
    if level is not None:
        _instrument.set_level(level)
    fault = _instrument.start(os.fsencode(folder), samples, gpu)
    if fault == errno.EALREADY:
        _instrument.flush(False)
    elif fault:
        cause = (
            "it holds another run or other files" if fault == errno.EEXIST else os.strerror(fault)
        )
        raise RecordError(f"cannot record to {os.fspath(folder)}: {cause}")
    return os.path.dirname(_instrument.path() or os.path.abspath(folder))


def stop() -> None:
    """Waits for the current GPU's work and ends the recording, unless a launcher started it."""
    _instrument.flush("GPUTALLY_RUN" not in os.environ)


def files_of_host(kind: str, rest: str) -> list[str]:
    """Finds this host's files in the recording. The patterns match their names, KIND-HOST-REST."""
    import glob

    path = _instrument.path()
    if not path:
        return []
    folder, name = os.path.split(path)
    return glob.glob(f"{glob.escape(folder)}/{kind}-{name.split('-')[1]}-{rest}.gtl")


def device_times() -> bytes:
    """Reads this process's recording, and packs its ranges' GPU times for `_instrument.merge`."""
    _instrument.flush(False)
    # A process has several files after a restart, or if a launcher injected a second recorder.
    files = files_of_host("[pr]*", str(os.getpid())) + files_of_host("[pr]*", f"{os.getpid()}-*")
    if not files:
        return b""
    from . import _analyse

    inputs = [os.fsencode(file) for file in files]

    def table(analysis: str, *flags: str) -> _analyse.Table:
        query = _analyse.Query(inputs, analysis, [(flag, None) for flag in flags])
        query.execute()
        return query.tables()[1]

    try:
        if not (table("kernels") or table("copies")):
            return b""
        return _analyse.device_time_pack(table("ranges"), table("ranges", "each"))
    except ReadError:  # after a full disk, this rank must still join the others in stats()
        return b""


def stats(comm: Any = None) -> dict[str, dict[str, float]]:
    """Returns the statistics so far of each range name, with times in seconds.

    With an mpi4py communicator, every rank must call this, and each gets those of all ranks.
    """
    pack = _instrument.pack() + device_times()
    if comm is None:
        return _instrument.merge(pack)
    packs = comm.gather(pack, root=0)
    merged: dict[str, dict[str, float]] = comm.bcast(
        packs and _instrument.merge(b"".join(packs)), root=0
    )
    return merged


def dump_stats(path: Path, format: str | None = None, comm: Any = None) -> str:
    """Writes `stats(comm)` as "json" or "pickle", on rank 0, and returns the file's path.

    The default is JSON, unless the path ends in .pkl or .pickle. A path without an extension
    gets .json or .pkl added.
    """
    import json
    import pickle

    path = os.fspath(path)
    extension = os.path.splitext(path)[1].lower()
    format = format or ("pickle" if extension in (".pkl", ".pickle") else "json")
    if format not in ("json", "pickle"):
        raise UsageError(f"the format is 'json' or 'pickle', not {format!r}")
    if not os.path.basename(path):
        raise UsageError(f"{path} is a folder; name a file in it")
    if not extension[1:].isalpha():  # the ".1" of "lr0.1" is not an extension
        path += ".json" if format == "json" else ".pkl"
    figures = stats(comm)
    if comm is None or comm.Get_rank() == 0:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        text = json.dumps(figures, indent=2) + "\n"
        write_whole(path, text.encode() if format == "json" else pickle.dumps(figures))
    return path
