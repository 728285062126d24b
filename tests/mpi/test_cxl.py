"""`cxl` between the two hosts of tests/rigs/netns, with a file as their pool."""

import concurrent.futures
import os
import time

import pytest
from folders import BUILD
from launcher import RIGS, TIMEOUT_SECONDS, Launcher, usable
from test_two_hosts import HOST_OPTIONS

pytestmark = [
    pytest.mark.one_host,
    pytest.mark.skipif(not (BUILD / "backends/cxl/transport-cxl.so").exists(), reason="cxl was not built"),
]

WITH_A_NETWORK = {"FAIRLEAD_TRANSPORTS": "shm,cxl,mpi", "FAIRLEAD_MEASURE": "off"}
ALONE = {"FAIRLEAD_TRANSPORTS": "cxl"}


def blank(path, size=16 << 20):
    path.touch()
    os.truncate(path, size)
    return path


@pytest.fixture
def pool(tmp_path):
    return blank(tmp_path / "pool")


def run(mpi, pool, program, *cases, env=WITH_A_NETWORK, on_b=1, inside=()):
    env = {"FAIRLEAD_CXL_PATH": pool, **env}
    groups = [
        ["-H", f"{name}:{count}", *mpi.ranks(count, program, *cases, env=env, inside=inside)]
        for name, count in (("a", 1), ("b", on_b))
    ]
    return mpi.launch(*groups, host=HOST_OPTIONS, around=usable(RIGS / "netns"))


def used_the_pool(job):
    """The host carries what leaves before two ranks know that they share a pool."""
    return job.require(job.bytes_over("cxl") > 0, "traffic on cxl")


def test_random_traffic_within_and_between_hosts(mpi, pool):
    run(mpi, pool, "random_traffic", env=ALONE, on_b=2).succeeded().carried_by("cxl")


def test_the_selector_takes_a_pool_that_a_file_of_settings_names(mpi, pool):
    (mpi.folder / "fairlead").mkdir()
    (mpi.folder / "fairlead" / "settings.conf").write_text(f"FAIRLEAD_CXL_PATH = {pool}\n")
    used_the_pool(run(mpi, None, "pool", "the_pool_is_taken_up", env={"FAIRLEAD_MEASURE": "off"}).succeeded())


def test_old_bytes_are_left_alone(mpi, pool):
    old = bytes(range(256)) * (16 << 10)
    pool.write_bytes(old)
    run(mpi, pool, "ring").finished().said(str(pool), "holds other data", times=1).carried_by("mpi")
    assert pool.read_bytes() == old


@pytest.mark.parametrize("size", [0, 1 << 20])
def test_a_pool_that_is_too_small(mpi, pool, size):
    run(mpi, blank(pool, size), "ring").finished().said(str(pool), "too small").carried_by("mpi")
    assert pool.read_bytes() == bytes(size)


@pytest.mark.parametrize(("name", "cause"), [("missing", "cannot find"), ("folder", "neither a DAX device nor")])
def test_a_path_that_is_no_pool(mpi, name, cause):
    (mpi.folder / "folder").mkdir()
    run(mpi, mpi.folder / name, "ring").finished().said(name, cause).carried_by("mpi")


def test_a_pool_that_is_read_only(mpi, pool):
    read_only = ["unshare", "--mount", "sh", "-c", f'mount --bind -o ro {pool} {pool} && exec "$@"', "sh"]
    run(mpi, pool, "ring", inside=read_only).finished().said("cannot write to", "Read-only").carried_by("mpi")


def test_a_pool_whose_file_system_is_full(mpi):
    script = 'mount -t tmpfs -o size=1m tmpfs small && truncate -s 16M small/pool && exec "$@"'
    (mpi.folder / "small").mkdir()
    job = run(mpi, "small/pool", "ring", inside=["unshare", "--mount", "sh", "-c", script, "sh"])
    job.finished().said("has no room").carried_by("mpi")


@pytest.mark.parametrize("env", [WITH_A_NETWORK, ALONE], ids=["with_a_network", "alone"])
def test_the_same_path_to_different_memory(mpi, env):
    each_hosts_own = ["sh", "-c", 'truncate -s 16M /dev/shm/pool && exec "$@"', "sh"]
    job = run(mpi, "/dev/shm/pool", "ring", env=env, inside=each_hosts_own).said("/dev/shm/pool is not shared")
    if env is ALONE:
        job.failed()
    else:
        job.finished().carried_by("mpi")


def test_a_pool_is_a_computing_jobs_until_that_ends(mpi, pool):
    owner = Launcher(mpi.folder / "owner", host_alone=False)
    owner.folder.mkdir()
    flag = owner.folder / "computing"
    with concurrent.futures.ThreadPoolExecutor() as threads:
        first = threads.submit(run, owner, pool, "pool", "computes_until_told", env=ALONE)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not flag.exists() and not first.done() and time.monotonic() < deadline:
            time.sleep(0.02)
        try:
            second = run(mpi, pool, "ring")
        finally:
            flag.unlink(missing_ok=True)
        first.result().succeeded().carried_by("cxl")
    second.finished().said("in use by another job").carried_by("mpi")
    run(mpi, pool, "ring", env=ALONE).succeeded().carried_by("cxl")


def test_the_pool_of_a_killed_job_is_taken_over(mpi, pool):
    killed = run(mpi, pool, "pool", "is_killed", env=ALONE)
    killed.require(killed.status != 0 and pool.read_bytes().startswith(b"FAIRLEAD POOL"), "to die in the pool")
    run(mpi, pool, "ring", env=ALONE).succeeded().carried_by("cxl")


MISHAPS = ["the_pool_is_overwritten", "the_rings_are_overwritten", "the_pool_is_cut_short"]


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_job_fails_over_to_the_network(mpi, pool, mishap):
    used_the_pool(run(mpi, pool, "pool", mishap).finished().said("cxl", str(pool)))


def test_a_job_with_no_other_route_ends_with_the_cause(mpi, pool):
    run(mpi, pool, "pool", "the_pool_is_cut_short", env=ALONE).failed().said("cut short")
