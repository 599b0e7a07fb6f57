"""Writes snapshots of PyTorch's allocator, with the stacks and the sharing that real ones have."""

from __future__ import annotations

import pickle
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

BASE = 0x7F00_0000_0000
SEGMENT = 1 << 26
BLOCKS = 400
STEPS = 440
Record = dict[str, Any]


def make_stacks(dice: random.Random) -> list[list[Record]]:
    """Each has C++ frames, then PyTorch's own Python, then the model."""
    native = [
        {"name": f"at::native::function_{i}(at::Tensor const&)", "filename": "??", "line": 0}
        for i in range(400)
    ]
    module = "/opt/lib/python3.12/site-packages/torch/nn/modules/module.py"
    calls = [{"name": "_call_impl", "filename": module, "line": 1700 + i} for i in range(4)]
    model = [{"name": "forward", "filename": "/src/model.py", "line": 10 + i} for i in range(120)]
    return [
        dice.sample(native, 30) + calls[:2] + dice.sample(model, 4) + calls[2:] for _ in range(300)
    ]


def make_history(dice: random.Random) -> list[Record]:
    stacks = make_stacks(dice)
    blocks = [(BASE + i * SEGMENT, 512 * dice.randrange(1, SEGMENT // 512)) for i in range(BLOCKS)]
    history: list[Record] = []

    def add(action: str, address: int, size: int, frames: list[Record]) -> None:
        history.append(
            {
                "action": action,
                "addr": address,
                "size": size,
                "stream": 0,
                "time_us": 1_800_000_000_000_000 + 9 * len(history),
                "compile_context": "".join(["N/", "A"]),  # a new string each time, as in PyTorch
                "user_metadata": "",
                "frames": frames,
            }
        )

    for step in range(STEPS):
        for i, (address, size) in enumerate(blocks):
            frames = list(stacks[i % len(stacks)])
            if not step:
                add("segment_alloc", address, SEGMENT, frames)
            add("alloc", address, size, frames)
        for i, (address, size) in enumerate(reversed(blocks)):
            frames = list(stacks[i % len(stacks)])
            add("free_requested", address, size, frames)
            add("free_completed", address, size, frames)
    return history


def inputs(folder: Path) -> Iterator[tuple[Path, str]]:
    segments = [
        {
            "device": 0,
            "address": BASE + i * SEGMENT,
            "total_size": SEGMENT,
            "blocks": [{"size": SEGMENT, "requested_size": 0, "state": "inactive"}],
        }
        for i in range(BLOCKS)
    ]
    snapshot = {"segments": segments, "device_traces": [make_history(random.Random(1))]}
    path = folder / "snapshot.pickle"
    path.write_bytes(pickle.dumps(snapshot, protocol=4))
    yield path, "memory"
    yield path, "memory --live"
