"""Removes the host's name, paths, GPU UUIDs and bus ids from a folder of captures, in place."""

from __future__ import annotations

import ctypes
import gzip
import os
import pickle
import re
import sys
from pathlib import Path
from typing import Any

from bundle import BUNDLE

NAMING_KEYS = re.compile(rb'("(?:host|host_name|traceName|trace_id|slurm_job_id)": *)"[^"]*"')
BUS_ID = re.compile(rb"\b[0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}\.[0-7]\b")


def list_uuids() -> list[str]:
    nvml = ctypes.CDLL("libnvidia-ml.so.1")
    gpu, text = ctypes.c_void_p(), ctypes.create_string_buffer(96)
    uuids: list[str] = []
    nvml.nvmlInit_v2()
    while nvml.nvmlDeviceGetHandleByIndex_v2(len(uuids), ctypes.byref(gpu)) == 0:
        nvml.nvmlDeviceGetUUID(gpu, text, len(text))
        uuids.append(text.value.decode().removeprefix("GPU-"))
    return uuids


def find_details() -> dict[bytes, bytes]:
    """Maps each detail to what replaces it, the longest first."""
    paths = {BUNDLE: "/bundle", Path.cwd().parent: "/run", sys.prefix: "/env"}
    details = {os.fsencode(path): name.encode() for path, name in paths.items()}
    details[os.uname().nodename.encode()] = b"host"
    for number, uuid in enumerate(list_uuids(), 1):
        details[uuid.encode()] = re.sub(r"\w\w", f"{number:02x}", uuid).encode()
        details[bytes.fromhex(uuid.replace("-", ""))] = bytes([number] * 16)
    # A shorter text would also occur by chance, and says little.
    return {old: details[old] for old in sorted(details, key=len, reverse=True) if len(old) >= 6}


def scrub_bytes(content: bytes, details: dict[bytes, bytes], keeps_length: bool) -> bytes:
    for old, new in details.items():
        content = content.replace(old, new.ljust(len(old), b"_") if keeps_length else new)
    content = BUS_ID.sub(lambda bus: re.sub(rb"\w", b"0", bus[0]), content)
    return content if keeps_length else NAMING_KEYS.sub(rb'\1"removed"', content)


def scrub_value(value: Any, details: dict[bytes, bytes]) -> Any:
    if isinstance(value, dict):
        return {key: scrub_value(item, details) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value)(scrub_value(item, details) for item in value)
    if isinstance(value, str):
        return sys.intern(scrub_bytes(value.encode(), details, False).decode())
    return value


def scrub(folder: Path) -> None:
    details = find_details()
    for path in sorted(folder.rglob("*")):
        if path.name.startswith("."):  # a recording's claims and notices
            path.unlink()
        elif path.suffix == ".gz":
            text = scrub_bytes(gzip.decompress(path.read_bytes()), details, False)
            path.write_bytes(gzip.compress(text, mtime=0))
        elif path.suffix == ".pickle":
            path.write_bytes(pickle.dumps(scrub_value(pickle.loads(path.read_bytes()), details)))
        elif path.is_file():
            path.write_bytes(
                scrub_bytes(path.read_bytes(), details, path.suffix in (".gtl", ".pb"))
            )
