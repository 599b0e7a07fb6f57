"""Tells scikit-build-core the licences of the package that it is making.

The source distribution holds only our code. Every wheel also carries the libraries below.
"""

from __future__ import annotations

from pathlib import Path

OWN = "MIT"
CARRIED = {
    "isa-l": "BSD-3-Clause",
    "json-c": "MIT",
    "libiberty": "GPL-2.0-or-later WITH GCC-exception-2.0",  # only its demangler is linked
    "lz4": "BSD-2-Clause",
    "nvtx": "Apache-2.0 WITH LLVM-exception",
    "sqlite": "blessing",  # SPDX's name for SQLite's dedication to the public domain
    "xxhash": "BSD-2-Clause",
    "zstd": "BSD-3-Clause",
}
# scripts/dist puts the texts of those licences here, in its own copy of the source.
TEXTS = Path("carried")


class Licences:
    def build_state(self, state: str) -> None:
        self.is_source = state == "sdist"

    def dynamic_metadata(self, settings: object, project: object) -> dict[str, object]:
        if self.is_source:
            return {"license": OWN, "license-files": ["LICENSE"]}
        return {
            "license": " AND ".join([OWN, *sorted({*CARRIED.values()} - {OWN})]),
            "license-files": ["LICENSE", *map(str, TEXTS.glob("*.txt"))],
        }

    def dynamic_wheel(self, settings: object) -> dict[str, bool]:
        """Has the source distribution declare that these fields differ in its wheels."""
        return {"license": True, "license-files": True}
