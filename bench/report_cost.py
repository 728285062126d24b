#!/usr/bin/env python3
"""Measures what a report and a trace cost LAMMPS on apps/inputs/melt.lmp, on two ranks.

A machine's speed drifts by more than that cost from one job to the next. So a job of each kind is started at once, and
they take turns at the same short stretches of the run, each asleep while another works.
"""

import argparse
import contextlib
import ctypes
import ctypes.util
import itertools
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RANKS = 2
STRETCHES = 48
STEPS = 200


def be_a_rank(folder: Path) -> None:
    """Runs a stretch for each byte on this rank's pipe. Rank 0 prints the times."""
    lammps = ctypes.CDLL(ctypes.util.find_library("lammps"), ctypes.RTLD_GLOBAL)
    lammps.lammps_open_no_mpi.restype = ctypes.c_void_p
    words = [b"lmp", b"-log", b"none", b"-screen", b"none"]
    run = ctypes.c_void_p(lammps.lammps_open_no_mpi(len(words), (ctypes.c_char_p * len(words))(*words), None))
    setup = (ROOT / "apps/inputs/melt.lmp").read_text().split("\nrun ")[0]
    lammps.lammps_commands_string(run, f"{setup}\nrun {STEPS} post no".encode())
    rank = lammps.lammps_extract_setting(run, b"world_rank")
    with (folder / str(rank)).open("rb", buffering=0) as turns:
        while turns.read(1):
            lammps.lammps_command(run, b"run 10 pre no post no")  # The ranks wake at different moments.
            start = time.perf_counter()
            lammps.lammps_command(run, f"run {STEPS} pre no post no".encode())
            if rank == 0:
                print(time.perf_counter() - start, flush=True)
    lammps.lammps_close(run)
    lammps.lammps_mpi_finalize()


class Job:
    def __init__(self, stack: contextlib.ExitStack, launcher: str, settings: list[str]) -> None:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for rank in range(RANKS):
            os.mkfifo(folder / str(rank))
        command = [*shlex.split(launcher), "env", *settings, sys.executable, __file__, "--rank-in", str(folder)]
        self.process = stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True))
        # Opened for reading too, a pipe does not wait for a rank that failed to start.
        self.turns = [stack.enter_context((folder / str(rank)).open("r+b", buffering=0)) for rank in range(RANKS)]

    def time_stretch(self) -> float:
        for turn in self.turns:
            turn.write(b".")
        line = self.process.stdout.readline() if self.process.stdout else ""
        if not line:
            sys.exit("a job ended early; this needs LAMMPS's shared library, and a launcher that starts two ranks")
        return float(line)


def measure(launcher: str, kinds: dict[str, list[str]]) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {kind: [] for kind in kinds}
    with contextlib.ExitStack() as stack:
        jobs = {kind: Job(stack, launcher, settings) for kind, settings in kinds.items()}
        for job in jobs.values():
            job.time_stretch()
        for order in itertools.islice(itertools.cycle(itertools.permutations(jobs)), STRETCHES):
            for kind in order:
                times[kind].append(jobs[kind].time_stretch())
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, default=ROOT / "build/lib/interpose/libfairlead.so")
    parser.add_argument("--launcher", default=f"mpirun -np {RANKS}", help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=50, help="how long to measure; default: %(default)s")
    parser.add_argument("--also", type=Path, metavar="LIBRARY", help="another build to measure, with no observer")
    parser.add_argument("--rank-in", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.rank_in:
        be_a_rank(arguments.rank_in)
        return

    # Jobs that start together would spoil each other's measurements of routes.
    off = ["FAIRLEAD_MEASURE=off", f"LD_PRELOAD={arguments.library.resolve()}"]
    kinds = {"off": off, "report": [*off, "FAIRLEAD_REPORT=report.json"], "trace": [*off, "FAIRLEAD_TRACE=/dev/null"]}
    if arguments.also:
        kinds["other build"] = [*off, f"LD_PRELOAD={arguments.also.resolve()}"]
    sets: list[dict[str, list[float]]] = []
    end = time.monotonic() + arguments.seconds
    while time.monotonic() < end or len(sets) < 2:
        sets.append(measure(arguments.launcher, kinds))
    step = statistics.median(seconds for times in sets for seconds in times["off"]) / STEPS
    print(f"{len(sets)} sets of jobs, {STRETCHES} stretches each; a step takes {step * 1e6:.1f} us")
    for kind in list(kinds)[1:]:
        costs = [statistics.median(a / b - 1 for a, b in zip(times[kind], times["off"], strict=True)) for times in sets]
        error = statistics.stdev(costs) / len(costs) ** 0.5
        print(f"{kind}: {statistics.mean(costs):+.1%}, standard error {error:.1%}")


if __name__ == "__main__":
    main()
