#!/usr/bin/env python3
"""Compare a transport with Open MPI between two hosts, over one cable of tests/rigs/netns.

"ucx" is FAIRLEAD_TRANSPORTS=ucx against Open MPI over UCX's TCP; "mpi" is FAIRLEAD_TRANSPORTS=mpi against the same
host alone over its own TCP. "cxl" gives Fairlead a file as its pool, and leaves the choice of routes to it, against
the host over TCP. Each round runs yardstick.c under both in turn. The ratio is the median over rounds of
(Fairlead's time / Open MPI's time): below 1, Fairlead wins.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from compare import FLAGS, SOURCE, Contender
from mpis import OPEN_MPI, mca

RIGS = Path(__file__).resolve().parent.parent / "tests" / "rigs"


def exported(**variables: object) -> list[str]:
    return [word for name, value in variables.items() for word in ("-x", f"{name}={value}")]


def contenders(transport: str, library: Path, program: Path) -> tuple[Contender, Contender]:
    """Fairlead, and what it is held against. Each host takes itself for the only one, so ranks are bound here."""
    launcher = ["mpirun.openmpi", *OPEN_MPI, "-H", "a,b", "--bind-to", "none"]
    launcher += mca(plm_rsh_agent=RIGS / "netns-rsh", oob_tcp_if_include="e0", btl_tcp_if_include="e0")
    launcher += exported(UCX_TLS="tcp,self", UCX_NET_DEVICES="e0")
    over_tcp = mca(pml="ob1", btl="self,tcp")
    over_ucx = mca(pml="ucx", btl="self", pml_ucx_tls="any", pml_ucx_devices="any")
    cores = sorted(os.sched_getaffinity(0))

    def contender(name: str, options: list[str], preload: str) -> Contender:
        script = program.with_name(name)
        script.write_text(
            f'#!/bin/sh\ncore={cores[0]}\n[ "$OMPI_COMM_WORLD_RANK" = 0 ] || core={cores[-1]}\n'
            f'exec taskset -c $core env {preload} "{program}" "$@"\n'
        )
        script.chmod(0o755)
        return Contender(launcher + options, script)

    setting = f"FAIRLEAD_TRANSPORTS={transport}"
    if transport == "cxl":
        pool = program.with_name("pool")
        pool.write_bytes(bytes(16 << 20))
        setting = f'FAIRLEAD_CXL_PATH="{pool}"'
    return (
        contender(f"fairlead-{transport}", over_tcp, f'LD_PRELOAD="{library}" {setting}'),
        contender(f"host-{transport}", over_ucx if transport == "ucx" else over_tcp, ""),
    )


def compare(transport: str, pair: tuple[Contender, Contender], cases: list[str], rounds: int) -> float:
    """Prints the table, and returns its worst ratio."""
    results = [[contender.times(2, cases) for contender in pair] for _ in range(rounds)]
    print(f"{transport:20}{'Fairlead us':>12}{'Open MPI us':>12}{'ratio':>8}{'range':>13}")
    worst = 0.0
    for row in results[0][0]:
        ratios = [ours[row] / theirs[row] for ours, theirs in results]
        times = "".join(f"{median(result[side][row] for result in results):12.2f}" for side in (0, 1))
        print(f"{row:20}{times}{median(ratios):8.2f}{min(ratios):8.2f}-{max(ratios):.2f}", flush=True)
        worst = max(worst, median(ratios))
    return worst


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=Path, help="the library to preload")
    parser.add_argument(
        "cases", nargs="*", default=["pingpong", "midway"], help="CASE or CASE:BYTES (default: both ping-pongs)"
    )
    parser.add_argument("--transport", choices=["ucx", "mpi", "cxl"], action="append", help="default: ucx and mpi")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--ceiling", type=float, default=float("inf"), help="fail if a ratio is above this")
    args = parser.parse_intermixed_args()
    if not args.library.is_file():
        parser.error(f"no such file: {args.library}")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    if os.environ.get("RSH") != str(RIGS / "netns-rsh"):
        os.execv(RIGS / "netns", [str(RIGS / "netns"), sys.executable, "-B", *sys.argv])

    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:  # Both hosts see it, and may run what is in it.
        program = Path(scratch) / "yardstick"
        subprocess.run(["mpicc.openmpi", *FLAGS, SOURCE, "-o", program], check=True)
        worst = [
            compare(transport, contenders(transport, args.library.resolve(), program), args.cases, args.rounds)
            for transport in args.transport or ["ucx", "mpi"]
        ]
    return int(max(worst) > args.ceiling)


if __name__ == "__main__":
    sys.exit(main())
