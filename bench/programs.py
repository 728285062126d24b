#!/usr/bin/env python3
"""Run whole programs on Open MPI alone and with Fairlead, in turn. Print their times, and whether the results agree.

The ratio is the median over rounds of (the host's time / Fairlead's): above 1, Fairlead wins. The exit status is 1 if
any two runs of a program differ in a bit of their results.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from mpis import open_mpi, tuning
from workloads import WORKLOADS, Folder, Outcome, Workload


def run(workload: Workload, build: Path, launcher: list[str]) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch:
        return workload.run(Folder(Path(scratch), build, launcher))


def print_routes(workload: Workload, build: Path, launcher: list[str]) -> Outcome:
    """From a run of its own, as reporting takes a little time."""
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.json"
        outcome = run(workload, build, [*launcher, f"FAIRLEAD_REPORT={report}"])
        for route in json.loads(report.read_text())["routes"]:
            name = f"{route['transport']}/{route['protocol']}"
            print(f"  {'by ' + name:18}{route['messages']:,} messages, {route['bytes'] / 1e6:.1f} MB")
    return outcome


def speed_up(without: list[float], with_it: list[float]) -> str:
    ratios = [slow / fast for slow, fast in zip(without, with_it, strict=True)]
    return f"{median(ratios):.2f} times as fast ({min(ratios):.2f} to {max(ratios):.2f} in {len(ratios)} rounds)"


def compare(name: str, args: argparse.Namespace) -> bool:
    """Returns whether the results agree."""
    workload, build = WORKLOADS[name], args.build.resolve()
    # From three ranks on, the last bits of a sum depend on who adds it up.
    sums = ["FAIRLEAD_SUMS=host"] if args.ranks > 2 else []
    host = [*open_mpi(), "-np", str(args.ranks)]
    fairlead = [*host, "env", f"LD_PRELOAD={build}/lib/interpose/libfairlead.so", *sums]
    print(f"{name}: {workload.title}, {args.ranks} ranks", flush=True)
    launchers = [fairlead, host, host + tuning()] if args.tuned else [fairlead, host]
    rounds = []
    for turn in range(args.rounds):
        order = 1 if turn % 2 == 0 else -1  # None always goes first.
        rounds.append([run(workload, build, launcher) for launcher in launchers[::order]][::order])
    seconds = [[outcomes[place].seconds for outcomes in rounds] for place in range(len(launchers))]
    print(f"  without Fairlead  {median(seconds[1]):.2f} s")
    print(f"  with Fairlead     {median(seconds[0]):.2f} s, {speed_up(seconds[1], seconds[0])}")
    if args.tuned:
        print(f"  the tuned host    {median(seconds[2]):.2f} s; Fairlead is {speed_up(seconds[2], seconds[0])}")
    results = {outcome.results for outcomes in rounds for outcome in outcomes}
    if args.routes:
        results.add(print_routes(workload, build, fairlead).results)
    if len(results) == 1:
        print("  The results agree, bit for bit.", flush=True)
    else:
        print("  The results DIFFER:", *results, sep="\n", flush=True)
    return len(results) == 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path, help="Fairlead's build folder")
    parser.add_argument("programs", nargs="*", help=f"of {', '.join(WORKLOADS)} (default: all)")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tuned", action="store_true", help="also run the host with its best flags")
    parser.add_argument("--routes", action="store_true", help="also show which routes Fairlead used")
    args = parser.parse_intermixed_args()
    names = args.programs or list(WORKLOADS)
    if not (args.build / "lib/interpose/libfairlead.so").is_file():
        parser.error(f"{args.build} has no lib/interpose/libfairlead.so; name a folder that Fairlead was built in")
    if args.rounds < 1 or args.ranks < 2:
        parser.error("it takes at least 1 round and 2 ranks")
    if unknown := [name for name in names if name not in WORKLOADS]:
        parser.error(f"there is no program {unknown[0]}; there are {', '.join(WORKLOADS)}")
    if not shutil.which(open_mpi()[0]):
        parser.error("Open MPI's mpirun is not in PATH")
    if missing := [package for name in names for package in WORKLOADS[name].missing_packages()]:
        parser.error(f"first run: apt-get install {' '.join(missing)}")
    if len(os.sched_getaffinity(0)) < args.ranks:
        print("The ranks have to share cores here, so the times say little.")
    agreements = [compare(name, args) for name in names]
    return int(not all(agreements))


if __name__ == "__main__":
    sys.exit(main())
