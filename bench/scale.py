#!/usr/bin/env python3
"""Measures how start-up time and shared memory grow with the ranks of one node.

Each round runs neighbours.c under Open MPI alone and under Fairlead, in alternating order. Start-up lasts from the
launch until every rank has heard from both its neighbours. Each job gets an empty /dev/shm, and the host another file
system for its own segments. The figures are medians over the rounds.
"""

import argparse
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from mpis import mca, open_mpi, output_of

BUILD = Path(__file__).resolve().parent.parent / "build"
MIB = 1 << 20
MOUNT = 'mount -t tmpfs tmpfs /dev/shm && mount -t tmpfs tmpfs "$0" && exec "$@"'


@dataclass(frozen=True)
class Run:
    start_up: float
    fairleads_bytes: int
    hosts_bytes: int


def run(program: Path, ranks: int, library: Path | None) -> Run:
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    preload = ["-x", f"LD_PRELOAD={library}"] if library else []
    with tempfile.TemporaryDirectory() as hosts_folder:
        launcher = [*open_mpi(), *mca(btl_vader_backing_directory=hosts_folder), *preload, "-np", str(ranks)]
        command = ["unshare", *as_root, "--mount", "sh", "-c", MOUNT, hosts_folder, *launcher]
        launched = time.monotonic()
        ready, fairleads, hosts = output_of([*command, program, "/dev/shm", hosts_folder]).split()
    if library and int(fairleads) == 0:
        raise SystemExit(f"{library} made no segment for {ranks} ranks, so there is nothing to measure")
    return Run(float(ready) - launched, int(fairleads), int(hosts))


def print_row(program: Path, ranks: int, library: Path, rounds: int) -> None:
    runs: dict[Path | None, list[Run]] = {None: [], library: []}
    for turn in range(rounds):
        for preload in (None, library) if turn % 2 == 0 else (library, None):
            runs[preload].append(run(program, ranks, preload))
    added = [1e3 * (ours.start_up - alone.start_up) for ours, alone in zip(runs[library], runs[None], strict=True)]
    shared = median(one.fairleads_bytes for one in runs[library]) / MIB
    print(
        f"{ranks:5}{1e3 * median(one.start_up for one in runs[None]):9.0f}"
        f"{median(added):10.0f}{f'{min(added):.0f} to {max(added):.0f}':>14}{median(added) / ranks:8.1f}"
        f"{median(one.hosts_bytes for one in runs[None]) / MIB:10.1f}{shared:14.1f}{shared / ranks:8.2f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ranks", type=int, nargs="*", default=[6, 16, 32, 64], help="default: %(default)s")
    parser.add_argument("--library", type=Path, default=BUILD / "lib/interpose/libfairlead.so")
    parser.add_argument("--program", type=Path, default=BUILD / "bench/neighbours")
    parser.add_argument("--rounds", type=int, default=25)
    args = parser.parse_args()
    for path in (args.library, args.program):
        if not path.is_file():
            parser.error(f"no such file: {path}; build with -Dbenchmarks=enabled")
    if args.rounds < 1 or min(args.ranks) < 2:
        parser.error("this takes at least 1 round and 2 ranks")
    print("ranks  host ms  added ms         range  a rank  host MiB  Fairlead MiB  a rank")
    for ranks in args.ranks:
        print_row(args.program.resolve(), ranks, args.library.resolve(), args.rounds)


if __name__ == "__main__":
    main()
