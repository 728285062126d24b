"""Jobs whose cables are pulled, between the hosts of tests/rigs/netns. The host MPI keeps to the slower cable, e0."""

import shutil

import pytest
from folders import BUILD, ROOT
from launcher import RIGS, usable
from test_two_hosts import HOST_OPTIONS

pytestmark = [
    pytest.mark.one_host,
    pytest.mark.skipif(
        not (BUILD / "backends/ucx/transport-ucx.so").exists(), reason="the ucx transport was not built"
    ),
]

CUT = "1 ip link set e1 down"
# Packets vanish, and neither end loses its carrier.
BLACK_HOLE = "1 tc qdisc replace dev e1 root pfifo limit 0"


def on_two_hosts(mpi, *program, each=1, env, rig=(), **options):
    env = {"UCX_TLS": "tcp,self", **env}
    groups = [["-H", f"{host}:{each}", *mpi.ranks(each, *program, env=env)] for host in "ab"]
    around = usable("env", "RATE0=250mbit", "RATE1=1gbit", *rig, RIGS / "netns")
    return mpi.launch(*groups, host=HOST_OPTIONS, around=around, **options)


def on_unlike_cables(mpi, case, script="", env=None, **options):
    return on_two_hosts(mpi, "outage", case, env={"OUTAGE_SCRIPT": script, **(env or {})}, **options)


def striped_bytes(job, device):
    routes = job.report["routes"]
    return sum(route["bytes"] for route in routes if (route["device"], route["protocol"]) == (device, "stripe"))


def test_large_messages_take_both_cables_and_no_dead_end(mpi):
    job = on_unlike_cables(mpi, "ping_pongs", "1 true", rig=["DEAD_ENDS=1"]).succeeded()
    job.require(striped_bytes(job, "e0") > 0 and striped_bytes(job, "e1") > 0, "stripes over both cables")
    job.require({route["device"] for route in job.report["routes"]} <= {"e0", "e1", "host"}, "no other device")


def test_a_cut_cable_is_left_and_used_again_once_it_is_back(mpi):
    job = on_unlike_cables(mpi, "ping_pongs", f"{CUT}\n7 ip link set e1 up").finished()
    job.said("ucx (e1) failed", times=1).require(len(job.messages) == 1, "one warning")
    failovers = job.report["failovers"]
    job.require(failovers and all(one["device"] == "e1" and one["back"] for one in failovers), "e1 to be back")


def test_allreduces_outlive_a_cable_that_only_goes_silent(mpi):
    job = on_unlike_cables(mpi, "allreduces", BLACK_HOLE, each=2).finished()
    job.said("ucx (e1) failed", times=1).require(len(job.messages) == 1, "one warning")


def test_the_host_takes_over_from_the_only_rail(mpi):
    env = {"FAIRLEAD_DEVICES": "e1", "FAIRLEAD_RULES": "any -> ucx"}
    job = on_unlike_cables(mpi, "ping_pongs", CUT, env=env).finished()
    job.said("ucx (e1) failed", "Going on over mpi", times=1).carried_by("ucx", "mpi")


@pytest.mark.default_host
@pytest.mark.skipif(not shutil.which("lmp"), reason="LAMMPS is not installed")
def test_lammps_has_the_same_results_when_its_cable_is_cut(mpi):
    def melt(between, env):
        script = (ROOT / "apps/inputs/melt.lmp").read_text().replace("run 100000", f"run 50\n{between}\nrun 200")
        (mpi.folder / "melt.lmp").write_text(script)
        job = on_two_hosts(mpi, shutil.which("lmp"), "-in", "melt.lmp", "-log", "none", env=env)
        job.require(job.status == 0, "LAMMPS to finish")
        return job, (mpi.folder / "final.dump").read_text()

    _, expected = melt("", {"FAIRLEAD_DISABLE": "1"})
    job, found = melt("shell ip link set e1 down", {"FAIRLEAD_DEVICES": "e1", "FAIRLEAD_RULES": "any -> ucx"})
    job.said("ucx (e1) failed", times=1).carried_by("ucx", "mpi")
    assert found == expected


def test_a_peer_that_computes_is_no_failure(mpi):
    on_unlike_cables(mpi, "a_peer_computes_while_it_is_sent_to").succeeded()


def test_cutting_both_cables_ends_the_job(mpi):
    job = on_unlike_cables(mpi, "ping_pongs", "9 ip link set e1 down; ip link set e0 down").failed()
    job.said("no path is left from rank 0 to rank 1", "ucx (e0)", "ucx (e1)", "mpi (host)")
