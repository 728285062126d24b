"""`verbs` and `ucx` on the kernel's soft-RoCE and soft-iWARP drivers, between two guests."""

import re
import shutil

import pytest
from folders import BUILD
from guests import guest_pair
from launcher import LIBRARY, RIGS, TIMEOUT_SECONDS

ONLY_VERBS = {"FAIRLEAD_TRANSPORTS": "verbs"}
READ_LARGE = {"FAIRLEAD_RULES": "size>=4KiB -> read"}
UCX_ON_RXE = {"UCX_NET_DEVICES": "rxe0:1", "UCX_TLS": "rc"}  # It would also use TCP.


def plugin(name):
    path = BUILD / "backends" / name / f"transport-{name}.so"
    if not path.exists():
        pytest.skip(f"{name} was not built")
    return path


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    plugin("verbs")
    with guest_pair(tmp_path_factory.mktemp("guests")) as booted:
        yield booted


@pytest.fixture(scope="class")
def guests(pair, request):
    """The pair, with the class's RDMA device on eth0."""
    pair.shell(f"{RIGS}/inside/rdma {request.cls.DRIVER} eth0")
    yield pair
    pair.shell(f"rdma link delete {request.cls.DRIVER}0")


def settings_for(transport):
    plugin(transport)
    return {"FAIRLEAD_TRANSPORTS": transport, **(UCX_ON_RXE if transport == "ucx" else {})}


def bytes_by(job, protocol):
    return sum(route["bytes"] for route in job.report["routes"] if route["protocol"] == protocol)


def passes(guests, program, *arguments, env=None):
    job = guests.command(BUILD / "tests" / program, *arguments, "--gtest_brief=1", env=env, timeout=3 * TIMEOUT_SECONDS)
    job.require(job.status == 0 and re.search(r"PASSED +\] [1-9]", job.out), "every case to pass")


def pinning_at_most(kib):
    """A command prefix. Root would be exempt from the limit."""
    return ["prlimit", f"--memlock={kib << 10}", "setpriv", "--bounding-set=-ipc_lock"]


@pytest.fixture(scope="module")
def melted_by_the_host(pair):
    if not shutil.which("lmp"):
        pytest.skip("LAMMPS is not installed")
    return pair.melt(preload=[])[1]


def check_random_traffic(guests, transport):
    env = {**settings_for(transport), "TRAFFIC_ROUNDS": "4"}
    guests.on_both("random_traffic", env=env).succeeded().carried_by(transport)


def check_lammps(guests, transport, expected):
    job, results = guests.melt(env={**settings_for(transport), **READ_LARGE}, preload=[LIBRARY])
    job.carried_by(transport).require(bytes_by(job, "read") > 0, "reads")
    job.require(results == expected, "the same results as without Fairlead")


def check_link_flap(guests, transport):
    env = {
        **settings_for(transport),
        "FAIRLEAD_TRANSPORTS": f"{transport},mpi",
        "FAIRLEAD_RULES": f"size>64KiB -> {transport}/read; any -> {transport}",
        "CUT_COMMAND": "ip link set eth0 down",
        "MEND_COMMAND": "ip link set eth0 up",
    }
    try:
        job = guests.on_both("link_flap", env=env)
    finally:
        guests.shell(env["MEND_COMMAND"], on="a")
    job.finished().carried_by(transport, "mpi").said(transport)


class OnEitherDriver:
    SLEEP_SECONDS = 0.1

    def test_verbs_conforms(self, guests):
        sleep = {"CONFORMANCE_SLEEP_SECONDS": self.SLEEP_SECONDS}
        passes(guests, "conformance/conformance", plugin("verbs"), env=sleep)

    def test_verbs_with_strays_bad_peers_and_its_cache(self, guests):
        passes(guests, "guests/verbs_test", plugin("verbs"))

    def test_verbs_carries_random_traffic(self, guests):
        check_random_traffic(guests, "verbs")

    def test_verbs_carries_lammps(self, guests, melted_by_the_host):
        check_lammps(guests, "verbs", melted_by_the_host)

    def test_a_link_that_goes_down_is_left_and_then_used_again(self, guests):
        check_link_flap(guests, "verbs")


class TestSoftRoce(OnEitherDriver):
    DRIVER = "rxe"

    def test_ucx_conforms(self, guests):
        passes(guests, "conformance/conformance", plugin("ucx"), env=UCX_ON_RXE)

    def test_ucx_carries_random_traffic(self, guests):
        check_random_traffic(guests, "ucx")

    def test_ucx_carries_lammps(self, guests, melted_by_the_host):
        check_lammps(guests, "ucx", melted_by_the_host)

    def test_ucx_leaves_a_link_that_goes_down_and_uses_it_again(self, guests):
        check_link_flap(guests, "ucx")

    def test_little_pinned_memory_gives_fragments_and_a_warning(self, guests):
        case = "new_pages_at_the_same_address_are_what_is_sent"
        job = guests.on_both("address_space", case, env={**ONLY_VERBS, **READ_LARGE}, inside=pinning_at_most(256))
        job.finished().carried_by("verbs").said("ulimit -l", "256 KiB", times=2)
        job.require(len(job.messages) == 2 and bytes_by(job, "read") == 0, "one warning a rank, and no reads")

    def test_too_little_pinned_memory_for_ucx_gives_another_route_and_a_warning(self, guests):
        env = {**settings_for("ucx"), "FAIRLEAD_TRANSPORTS": "ucx,mpi"}
        job = guests.on_both("ring", env=env, inside=pinning_at_most(256))
        job.finished().carried_by("mpi").said("going without ucx", "ulimit -l", times=2)

    def test_ucx_copies_where_the_limit_leaves_room_only_for_its_queues(self, guests):
        case = "new_pages_at_the_same_address_are_what_is_sent"
        job = guests.on_both(
            "address_space", case, env={**settings_for("ucx"), **READ_LARGE}, inside=pinning_at_most(7200)
        )
        job.finished().carried_by("ucx").said("copies large messages instead", "7200 KiB", times=2)

    def test_settings_that_the_device_cannot_honour_are_named(self, guests):
        env = {"FAIRLEAD_TRANSPORTS": "verbs,mpi", "FAIRLEAD_GID_INDEX": "200", "FAIRLEAD_PARTITION_KEY": "0x8001"}
        job = guests.on_both("ring", env=env).finished().carried_by("mpi")
        job.said("FAIRLEAD_GID_INDEX", "no such GID").said("ignores FAIRLEAD_PARTITION_KEY")


class TestSoftIwarp(OnEitherDriver):
    DRIVER = "siw"
    SLEEP_SECONDS = 6  # It gives up on a call after 5 s.

    def test_iwarp_is_offered_without_any_setting(self, guests):
        job = guests.on_both("ring").succeeded()
        offered = {(one["transport"], one["device"]) for made in job.report["decisions"] for one in made["candidates"]}
        job.require(("verbs", "siw0:1") in offered, f"a route over siw0:1 among {offered}")

    def test_remapped_buffers_and_forks(self, guests):
        as_after_ucx = {"RDMAV_FORK_SAFE": "1"}  # libibverbs then keeps registered pages from a child.
        job = guests.on_both("address_space", env={**ONLY_VERBS, **READ_LARGE, **as_after_ucx}).succeeded()
        job.require(bytes_by(job, "read") > 0, "reads")

    def test_too_little_pinned_memory_gives_another_route_and_a_warning(self, guests):
        job = guests.on_both("ring", env={"FAIRLEAD_TRANSPORTS": "verbs,mpi"}, inside=pinning_at_most(36))
        job.finished().carried_by("mpi").said("going without verbs", "ulimit -l", times=2)
