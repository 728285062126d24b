"""Jobs over two hosts, made of namespaces by tests/rigs/netns."""

import pytest
from launcher import RIGS, usable

HOST_OPTIONS = {
    "btl": "self,vader,tcp",
    "oob_tcp_if_include": "e0",
    "btl_tcp_if_include": "e0",
    "plm_rsh_agent": RIGS / "netns-rsh",
}


def on_two_hosts(mpi, program, *cases, on_a=1, on_b=1, env=None, host=None):
    """Only the ranks on host a get `env`, as with a launcher that passes on no environment."""
    a = ["-H", f"a:{on_a}", *mpi.ranks(on_a, program, *cases, env=env)]
    b = ["-H", f"b:{on_b}", *mpi.ranks(on_b, program, *cases)]
    return mpi.launch(a, b, host=HOST_OPTIONS | (host or {}), around=usable(RIGS / "netns"))


@pytest.mark.any_mpi
@pytest.mark.parametrize("program", ["send_modes", "requests", "cancel", "truncation", "datatypes"])
def test_one_rank_on_each(mpi, program):
    on_two_hosts(mpi, program).succeeded().carried_by("mpi")


@pytest.mark.any_mpi
@pytest.mark.parametrize("program", ["matching", "communicators", "random_traffic"])
def test_uneven_hosts(mpi, program):
    # Over UCX, MPICH 5.0 alone hangs in MPI_Dist_graph_create between hosts.
    host = {"mtl": "ofi"} if program == "communicators" and mpi.host.name.startswith("mpich5") else {}
    on_two_hosts(mpi, program, on_a=1, on_b=2, host=host).succeeded().carried_by("shm", "mpi")


def test_sends_of_64_kib_are_buffered(mpi):
    job = on_two_hosts(mpi, "buffering", "sends_of_64_kib_between_hosts_return_before_their_receives")
    job.succeeded().carried_by("mpi")


def test_settings_reach_the_other_host(mpi):
    on_two_hosts(mpi, "ring", on_a=1, on_b=2, env={"FAIRLEAD_TRANSPORTS": "mpi"}).succeeded().carried_by("mpi")


def test_a_peer_that_no_allowed_transport_reaches_stops_the_job(mpi):
    on_two_hosts(mpi, "ring", env={"FAIRLEAD_TRANSPORTS": "shm"}).failed().said("FAIRLEAD_TRANSPORTS")
