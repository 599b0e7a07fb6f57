"""This module makes temporary folders, and writes files whole."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Union

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

Path = Union[str, "os.PathLike[str]"]


def scratch_folder() -> TemporaryDirectory[str]:
    """Its path has no links, so the library calls its files by the same paths as we do."""
    import tempfile

    return tempfile.TemporaryDirectory(
        prefix="gputally-", dir=os.path.realpath(tempfile.gettempdir())
    )


def write_whole(path: Path, content: bytes) -> None:
    """Replaces a file atomically. It follows symbolic links and keeps the file's permissions."""
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    draft = os.path.join(folder, f".{name}.{os.urandom(6).hex()}")
    try:
        with open(draft, "xb") as file:
            if os.path.exists(target):
                os.chmod(draft, os.stat(target).st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        if os.path.exists(draft):
            os.unlink(draft)
