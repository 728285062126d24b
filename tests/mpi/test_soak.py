"""Random traffic from threads, between two hosts whose cables fail. SOAK_SECONDS and SOAK_SEED choose the run."""

import os
import re

import pytest
from folders import BUILD
from launcher import RIGS, TIMEOUT_SECONDS, usable
from test_two_hosts import HOST_OPTIONS

pytestmark = pytest.mark.skipif(
    not (BUILD / "backends/ucx/transport-ucx.so").exists(), reason="the ucx transport was not built"
)

SECONDS = int(os.environ.get("SOAK_SECONDS", "0"))
MIB = 1 << 20
RATES = {"e0": "500mbit", "e1": "1gbit"}

# Summed over three ranks: in all, and in the second half of a long run.
ALLOWED_GROWTH = {"heap": (64 * MIB, 12 * MIB), "resident": (128 * MIB, 24 * MIB), "descriptors": (12, 8)}


def shaped(cable, rate=None):
    return f"tc qdisc replace dev {cable} root tbf rate {rate or RATES[cable]} burst 128k latency 50ms"


def until_in_use(cable):
    sent = f"$(cat /sys/class/net/{cable}/statistics/tx_bytes)"
    return f"enough=$(({sent} + {4 * MIB})); until [ {sent} -gt $enough ]; do sleep 0.1; done"


# These three must cause failovers. The host MPI needs e0, so that cable comes back without waiting for the job.
CUT = "sleep 0.05; ip link set e1 down"
BLACK_HOLE = "sleep 0.05; tc qdisc replace dev e1 root pfifo limit 0"
CUT_UNDER_THE_HOST = "sleep 0.05; ip link set e0 down; sleep 5; ip link set e0 up"
FAULTS = [
    (CUT, f"ip link set e1 up; {until_in_use('e1')}"),
    (CUT_UNDER_THE_HOST, until_in_use("e0")),
    (BLACK_HOLE, f"{shaped('e1')}; {until_in_use('e1')}"),
    (f"{shaped('e1', '50mbit')}; sleep 1", shaped("e1")),
    ("ip link set e1 down; sleep 0.5; ip link set e1 up", until_in_use("e1")),
]


def soak(mpi):
    env = {
        "SOAK_SECONDS": str(SECONDS),
        "SOAK_SEED": os.environ.get("SOAK_SEED", "1"),
        "SOAK_FAULTS": "\n".join("|".join(fault) for fault in FAULTS),
        "SOAK_LAST": "sleep 4",  # Every pair tries its closed links in this time.
        "FAIRLEAD_UNEXPECTED_BYTES": "64KiB",  # So senders are often held back, and change protocols.
        "UCX_TLS": "tcp,self",
    }
    places = {"a": 2, "b": 1}
    groups = [["-H", f"{at}:{n}", *mpi.ranks(n, "soak", "threads_outlive_faults", env=env)] for at, n in places.items()]
    around = usable("env", f"RATE0={RATES['e0']}", f"RATE1={RATES['e1']}", RIGS / "netns")
    return mpi.launch(*groups, host=HOST_OPTIONS, around=around, timeout=SECONDS + TIMEOUT_SECONDS)


def series(job, name):
    return [int(figure) for figure in re.findall(rf"^bout.* {name} (\d+)", job.out, re.MULTILINE)]


def check_failovers(job):
    """A cable is cut only while it is in use, so each cut but the first also needs a return."""
    commands = re.findall(r"^running (.*)", job.out, re.MULTILINE)
    failovers = job.report["failovers"]
    cuts = {"e0": commands.count(CUT_UNDER_THE_HOST), "e1": commands.count(CUT) + commands.count(BLACK_HOLE)}
    for cable, count in cuts.items():
        times = sum(one["times"] for one in failovers if one["device"] == cable and one["rank"] < one["peer"])
        print(f"{cable}: {count} cuts, {times} failovers of the two pairs that it joins")
        job.require(times >= count, f"a failover for each of {count} cuts of {cable}, not {failovers}")
        if count:
            job.said(f"ucx ({cable}) failed")
    job.require(all(one["back"] for one in failovers), f"every link to be back, not {failovers}")
    job.require(all(" failed: " in line for line in job.messages), "no other warning")


def check_routes(job):
    used = {(route["transport"], route["device"], route["protocol"]) for route in job.report["routes"]}
    wanted = {("shm", "/dev/shm", "inline"), ("ucx", "e0", "stripe"), ("ucx", "e1", "stripe")}
    job.require(wanted <= used, f"{wanted} among the routes, not {used}")
    job.require(any("UNEXPECTED_BYTES" in row["text"] for row in job.report["fallbacks"]), "senders to be held back")


def check_memory(job):
    """Pools keep what the busiest moment needed, so they take about a minute to fill."""
    for name, (in_all, in_second_half) in ALLOWED_GROWTH.items():
        held = series(job, name)
        first, halfway, peak = held[0], max(held[: len(held) // 2]), max(held)
        print(f"{name}: {first} at first, at most {halfway} in the first half, at most {peak} in all")
        assert peak - first <= in_all, name
        assert SECONDS < 60 or peak - halfway <= in_second_half, name


@pytest.mark.default_host
def test_soak(mpi):
    job = soak(mpi).finished()
    checked = series(job, "checked")
    print(f"\n{checked[-1] / 1e9:.1f} GB checked in {len(checked)} bouts")
    check_failovers(job)
    check_routes(job)
    check_memory(job)
