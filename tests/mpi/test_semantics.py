"""The programs that check what MPI's calls mean."""

import contextlib

import pytest
from launcher import LIBRARY, OVER_TCP, ROUTES, Stalled

pytestmark = pytest.mark.any_mpi

# Program and number of ranks. Each runs on every set of routes.
PROGRAMS = [
    ("address_space", 2),
    ("callbacks", 2),
    ("cancel", 2),
    ("communicators", 3),
    ("datatypes", 2),
    ("lifetimes", 2),
    ("matching", 3),
    ("mpi_4", 2),
    ("progress", 2),
    ("requests", 2),
    ("send_modes", 2),
    ("threads", 2),
    ("truncation", 2),
]


@pytest.mark.parametrize("routes", ROUTES)
@pytest.mark.parametrize(("program", "ranks"), PROGRAMS)
def test_program(mpi, program, ranks, routes):
    mpi.run(program, ranks=ranks, env=ROUTES[routes]).succeeded().took(routes)


@pytest.mark.parametrize("routes", ROUTES)
@pytest.mark.parametrize("ranks", [2, 3, 5])
def test_random_traffic(mpi, ranks, routes):
    job = mpi.run("random_traffic", ranks=ranks, env={**ROUTES[routes], "TRAFFIC_SEED": ranks}).succeeded().took(routes)
    if not mpi.host_alone:
        assert job.bytes_over("shm") + job.bytes_over("mpi") >= job.payload
        assert routes != "scattered" or job.bytes_over("mpi") > 0


@pytest.mark.parametrize("routes", ROUTES)
@pytest.mark.one_host
def test_random_traffic_with_no_room_for_unexpected_messages(mpi, routes):
    env = {**ROUTES[routes], "TRAFFIC_SEED": 6, "FAIRLEAD_UNEXPECTED_BYTES": "4KiB"}
    mpi.run("random_traffic", ranks=3, env=env).succeeded().took(routes)


def test_random_traffic_of_one_rank(mpi):
    mpi.run("random_traffic", ranks=1).succeeded()


@pytest.mark.parametrize("routes", ["default", "mpi"])
def test_buffering(mpi, routes):
    mpi.run("buffering", env=ROUTES[routes]).succeeded().took(routes)


@pytest.mark.parametrize("route", ["mpi/copy", "mpi/read", "shm/copy"])
def test_a_large_send_needs_no_later_call(mpi, route):
    """Without single copies, the host moves a large message only while its sender calls it."""
    env, host = {"FAIRLEAD_RULES": f"size>=1MiB -> {route}"}, {"btl_vader_single_copy_mechanism": "none"}
    mpi.run("buffering", "a_large_send_needs_no_later_call", env=env, host=host).succeeded()


@pytest.mark.parametrize("program", ["bad_arguments", "churn", "single_thread"])
def test_on_default_routes(mpi, program):
    mpi.run(program).succeeded().took("default")


@pytest.mark.parametrize(
    ("program", "case", "cause"),
    [
        ("bad_arguments", "a_bad_argument_is_fatal_by_default", "in a communicator of 2 ranks"),
        ("truncation", "truncation_is_fatal_by_default", "has 100 bytes, and the receive has room for 10"),
    ],
)
def test_errors_end_the_job_by_default(mpi, program, case, cause):
    mpi.run(program, case).failed().said("MPI_", cause)


@pytest.mark.parametrize("routes", ROUTES)
@pytest.mark.parametrize(
    "case", ["destructors_on_self_communicate_in_reverse_order", "buffered_and_freed_sends_are_delivered"]
)
def test_finalize(mpi, case, routes):
    mpi.run("finalize", case, env=ROUTES[routes]).succeeded().took(routes)


def test_finalize_lets_a_destructor_wait_in_the_host(mpi):
    mpi.run("finalize", "a_destructor_waits_in_the_host_beside_messages", env=ROUTES["mpi"]).succeeded().took("mpi")


def test_finalize_survives_a_destructor_that_fails(mpi):
    if mpi.host.abi == "mpich":
        mpi.skip_unless_the_host_passes("finalize", "a_destructor_fails_on_one_rank", host={})
    job = mpi.run("finalize", "a_destructor_fails_on_one_rank").finished()
    if not mpi.host_alone:
        assert job.report["format"] == 1
        # MPICH goes on by itself.
        job.said("destructor", "MPI_COMM_SELF", times=1 if mpi.host.abi == "openmpi" else 0)


@pytest.mark.parametrize("routes", ["default", "mpi"])
@pytest.mark.parametrize("component", ["romio321", "ompio"])
def test_file_io(mpi, component, routes):
    mpi.run("file_io", ranks=3, env=ROUTES[routes], host={"io": component}).succeeded().took(routes)


@pytest.mark.parametrize("component", ["romio321", "ompio"])
def test_nonblocking_collective_file_io(mpi, component):
    cases, host = ["nonblocking_collective_io", "nonblocking_collective_io_overlaps_messages"], {"io": component}
    mpi.skip_unless_the_host_passes("file_io", *cases, host=host)
    mpi.run("file_io", *cases, ranks=3, host=host).succeeded().took("default")


def test_progress_with_romio_and_windows_over_messages(mpi):
    """This one-sided component moves only while the target calls the host."""
    mpi.run("progress", host={"io": "romio321", "osc": "pt2pt", **OVER_TCP}).succeeded().took("default")


def test_layouts_pack_as_the_host_does(mpi):
    job = mpi.launch(["-np", 1, mpi.program("layouts")])
    job.require(job.status == 0, "the same bytes as from MPI_Pack and MPI_Unpack")


def test_spawn(mpi):
    """Open MPI 4.1 alone stalls now and then while it spawns, so only a job that always stalls counts as a hang."""

    def first_to_end(preload):
        for _ in range(5):
            with contextlib.suppress(Stalled):
                return mpi.launch(mpi.ranks(2, "spawn", preload=preload), host=OVER_TCP, timeout=10)
        return None

    job = first_to_end([LIBRARY])
    if job is None or job.status != 0:
        alone = first_to_end([])
        if alone is None or alone.status != 0:
            pytest.skip("the host alone cannot spawn here either")
    assert job is not None, "it stalled every time with Fairlead, and not with the host alone"
    job.succeeded().took("default")


def skip_without_mpi_4(mpi):
    if mpi.host.name.startswith("openmpi4"):
        pytest.skip("Open MPI 4 lacks MPI 4's functions")


@pytest.mark.parametrize(
    "case",
    [
        "a_session_ends_before_the_world",
        "a_session_outlives_the_world",
        "an_intercommunicator_joins_a_groups_communicator_to_a_split_one",
    ],
)
def test_communicators_from_groups(mpi, case):
    skip_without_mpi_4(mpi)
    mpi.skip_unless_the_host_passes("mpi_4", case, host={})
    mpi.run("mpi_4", "the_older_calls_go_round", case).succeeded().took("default")


def test_errors_abort_says_why_too(mpi):
    skip_without_mpi_4(mpi)
    if mpi.host.name.startswith("mpich4"):
        pytest.skip("MPICH 4.0 fails an assertion when it is given MPI_ERRORS_ABORT")
    mpi.run("mpi_4", "errors_abort").failed().said("MPI_Send", "in a communicator of 2 ranks")


def skip_without_gib(gib):
    with open("/proc/meminfo") as meminfo:
        available_kib = next(int(line.split()[1]) for line in meminfo if line.startswith("MemAvailable"))
    if available_kib < gib << 20:
        pytest.skip(f"it needs {gib} GiB of free memory")


def test_a_count_beyond_an_int(mpi):
    if mpi.host.abi != "mpich":
        pytest.skip("Open MPI has no large-count functions")
    skip_without_gib(6)
    mpi.run("mpi_4", "a_count_beyond_an_int").succeeded().took("default")


@pytest.mark.parametrize("route", ["shm/copy", "shm/read", "mpi"])
@pytest.mark.one_host
def test_huge_messages(mpi, route):
    skip_without_gib(4)
    cases = [] if route == "shm/copy" else ["contiguous"]
    job = mpi.run("huge", *cases, env={"FAIRLEAD_RULES": f"size>=1MiB -> {route}"}).succeeded()
    assert mpi.host_alone or job.bytes_over(route.split("/")[0]) > 2 << 30
