"""Precompiles the usual headers with clang, for the checks in which the speed of the code does not count."""

import fcntl
import hashlib
import subprocess
from collections.abc import Sequence
from pathlib import Path

HEADER = Path(__file__).resolve().parent.parent / "pch" / "standard.h"
# These override a target's own, so that few forms of the header are needed. Optimising costs more than it saves.
COMMON_FLAGS = ["-O0", "-fPIC", "-pthread"]
SHAPES_THE_HEADER = ("-std", "-f", "-m", "-DNDEBUG", "-DGTEST")


def precompiled_flags(clang: str | Path, flags: Sequence[str], folder: Path) -> list[str]:
    """What to add to `flags`. Makes the header in the form that suits them, unless another job has."""
    shaping = sorted({*COMMON_FLAGS, *(flag for flag in flags if flag.startswith(SHAPES_THE_HEADER))})
    made = folder / f"{hashlib.sha256(' '.join(shaping).encode()).hexdigest()[:8]}.pch"
    with made.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not made.exists():
            options = ["-w", "-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp", "-x", "c++-header"]
            subprocess.run([clang, *shaping, *options, HEADER, "-o", made], check=True)
    return [*COMMON_FLAGS, "-include-pch", str(made)]
