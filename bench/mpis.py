"""Starts jobs, on the system's Open MPI and on other MPIs from conda-forge."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

OPEN_MPI = ["--allow-run-as-root", "--oversubscribe"]
TIMEOUT_SECONDS = 300
# The two hwloc components look for displays and drivers.
ENVIRONMENT = {"OMP_NUM_THREADS": "1", "HWLOC_COMPONENTS": "-gl,-opencl"}


def mca(**settings: object) -> list[str]:
    return [word for name, value in settings.items() for word in ("--mca", name, str(value))]


def tuning() -> list[str]:
    """Open MPI's best flags for shared memory."""
    return mca(btl_vader_single_copy_mechanism="none", btl_vader_eager_limit=32768)


def open_mpi_tool(name: str) -> str:
    """Plain mpicc and mpirun may be MPICH's where both are installed."""
    return shutil.which(f"{name}.openmpi") or name


def open_mpi() -> list[str]:
    """The launcher, kept to shared memory and the loopback interface."""
    return [open_mpi_tool("mpirun"), *OPEN_MPI, *mca(pml="ob1", btl="self,vader", oob_tcp_if_include="lo")]


def output_of(command: Sequence[str | Path], env: dict[str, str] | None = None, folder: Path | None = None) -> str:
    """Ends the script if the command fails."""
    words = " ".join(map(str, command))
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | ENVIRONMENT | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
    except OSError as error:
        raise SystemExit(f"cannot run {command[0]}: {error.strerror}") from None
    try:
        out, err = process.communicate(timeout=TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        process.terminate()  # A launcher that is killed outright leaves its ranks spinning.
        raise SystemExit(f"this took over {TIMEOUT_SECONDS} s: {words}") from None
    if process.returncode != 0:
        raise SystemExit(f"{out[-2000:]}{err[-2000:]}this failed: {words}")
    return out


def from_conda_forge(name: str, *packages: str) -> Path:
    """The prefix of an MPI, which is installed on first use."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    prefix = cache / "fairlead" / "peers" / name
    if not (prefix / "bin/mpiexec").exists():
        print(f"Installing {' '.join(packages)} in {prefix}", flush=True)
        output_of(["micromamba", "create", "-yq", "-p", prefix, "--override-channels", "-c", "conda-forge", *packages])
    return prefix
