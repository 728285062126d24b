"""Unlike hosts and their cables, made of namespaces by tests/rigs/netns."""

import pytest
from folders import BUILD
from launcher import RIGS, usable
from test_two_hosts import HOST_OPTIONS

pytestmark = pytest.mark.one_host


def three_hosts():
    return usable("env", "THIRD_HOST=1", "DEAD_ENDS=1", RIGS / "netns")


@pytest.mark.default_host
def test_knocking_tells_a_cut_host_from_a_silent_one(mpi):
    job = mpi.command(*three_hosts(), BUILD / "tests/unit/knocker_test", "--gtest_brief=1")
    job.require(job.status == 0 and "PASSED" in job.out, "every case to pass")


def test_a_job_on_three_hosts_is_not_troubled_by_dead_ends(mpi):
    groups = [["-H", f"{host}:1", *mpi.ranks(1, "ring", env={"FAIRLEAD_TRANSPORTS": "mpi"})] for host in "abc"]
    mpi.launch(*groups, host=HOST_OPTIONS, around=three_hosts()).succeeded().carried_by("mpi")


def test_each_pair_of_unlike_hosts_takes_its_best_common_route(mpi):
    """Hosts a and b have two cables, and c has one. The second rank of b lacks the plugin."""
    plugins = BUILD / "uninstalled-plugins.txt"
    if "transport-ucx.so" not in plugins.read_text():
        pytest.skip("the ucx transport was not built")
    fewer = mpi.folder / "fewer-plugins.txt"
    fewer.write_text("".join(line for line in plugins.read_text().splitlines(True) if "transport-ucx.so" not in line))
    lacking = ["unshare", "--mount", "sh", "-c", f'mount --bind {fewer} {plugins} && exec "$@"', "sh"]
    case = "every_pair_exchanges_again_and_again"
    env = {"UCX_TLS": "tcp", "FAIRLEAD_MEASURE": "off"}
    groups = [
        ["-H", f"{host}:{2 if host == 'b' else 1}", *mpi.ranks(1, "ring", case, env=env, inside=inside)]
        for host, inside in [("a", ()), ("b", ()), ("b", lacking), ("c", ())]
    ]
    job = mpi.launch(*groups, host=HOST_OPTIONS, around=three_hosts()).succeeded()

    def rails(rank, peer):
        return {(row["transport"], row["device"]) for row in job.report["ranks"][rank]["peers"] if row["peer"] == peer}

    # The host carries what is sent before a pair has connected.
    by_the_host = {("mpi", "host")}
    assert rails(0, 1) - by_the_host == rails(1, 0) - by_the_host == {("ucx", "e0"), ("ucx", "e1")}
    assert rails(1, 3) - by_the_host == {("ucx", "e0")}
    assert rails(3, 2) == rails(2, 0) == by_the_host
    assert {transport for transport, _ in rails(2, 1)} == {"shm"}
