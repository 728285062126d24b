"""Nodes that are crowded, short of room, or not what they seem."""

import os
from pathlib import Path

import pytest
from launcher import OVER_TCP, ROUTES, own_dev_shm, usable

READS = {"FAIRLEAD_RULES": "size>=4KiB -> shm/read; any -> shm"}
HOST_DOES_NOT_READ = {"btl_vader_single_copy_mechanism": "none"}
NEW_DEV_SHM = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /dev/shm && exec "$@"', "sh"]
NEW_PIDS = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "setarch", "--addr-no-randomize"]


@pytest.mark.any_mpi
@pytest.mark.parametrize("env", [{}, READS], ids=["default", "forced"])
@pytest.mark.parametrize("from_start", [(0, 0, 0), (0, 1, 0), (1, 1, 1)], ids=["later", "one_rank", "all_ranks"])
@pytest.mark.one_host
def test_refused_reads(mpi, from_start, env):
    groups = [mpi.ranks(1, "refused_reads", env={**env, "REFUSE_FROM_START": refused}) for refused in from_start]
    mpi.launch(*groups, host=HOST_DOES_NOT_READ).finished().took("default")


@pytest.mark.parametrize("size", ["4k", "64k"])
def test_a_tiny_dev_shm_means_another_route(mpi, size):
    if size == "4k":
        mpi.host.skip_if_it_needs_dev_shm()
    job = mpi.run("ring", ranks=3, around=own_dev_shm(size), host=OVER_TCP).finished()
    job.said("/dev/shm").carried_by("mpi")


@pytest.mark.parametrize("size", ["512k", "2m", "5m", "10m"])
@pytest.mark.one_host
def test_a_dev_shm_with_room_for_some_ranks(mpi, size):
    job = mpi.run("ring", ranks=4, around=own_dev_shm(size), host=OVER_TCP).finished()
    assert job.bytes_over("shm") + job.bytes_over("mpi") > 0


@pytest.mark.one_host
def test_a_tiny_dev_shm_with_no_other_route_stops_the_job(mpi):
    mpi.host.skip_if_it_needs_dev_shm()
    job = mpi.run("ring", env={"FAIRLEAD_TRANSPORTS": "shm"}, around=own_dev_shm("4k"), host=OVER_TCP)
    job.failed().said("/dev/shm")


@pytest.mark.one_host
def test_dev_shm_fills_up_during_the_run(mpi):
    job = mpi.run("segments", "the_space_runs_out_after_the_start", ranks=4, around=own_dev_shm(), host=OVER_TCP)
    job.succeeded().took("default")


@pytest.mark.one_host
def test_segments_are_private_to_the_user(mpi):
    try:
        next(Path("/proc/self/map_files").iterdir()).stat()
    except PermissionError:
        pytest.skip("only a privileged process can see the mode of a mapped file that has no name")
    mpi.run("segments", "segments_are_private_to_the_user", around=own_dev_shm(), host=OVER_TCP).succeeded()


def test_nothing_is_left_after_sigkill(mpi):
    then_list = ["sh", "-c", '"$@"; echo "status $? left [$(ls -A /dev/shm)]"', "sh"]
    job = mpi.run("segments", "all_ranks_are_killed", ranks=3, around=[*own_dev_shm(), *then_list], host=OVER_TCP)
    endings = [f"status {status} left []" for status in mpi.host.killed_statuses(job.err)]
    job.require(any(ending in job.out for ending in endings), "killed ranks and an empty /dev/shm")


@pytest.mark.default_host  # MPICH cannot start unless the ranks of a node share its files.
def test_one_host_name_with_separate_dev_shm(mpi):
    """The ranks may still find each other's memory through /proc, so either transport is right."""
    job = mpi.launch(mpi.ranks(2, "ring", "counted_traffic", inside=NEW_DEV_SHM), around=own_dev_shm(), host=OVER_TCP)
    assert job.finished().bytes_over("shm") + job.bytes_over("mpi") == job.payload


@pytest.mark.parametrize("env", [{}, READS], ids=["default", "forced"])
@pytest.mark.one_host
def test_separate_pid_namespaces(mpi, env):
    """Both ranks are process 1 and have the same addresses, so a direct read would quietly read the reader."""
    usable(*own_dev_shm(), *NEW_PIDS)
    host = {**OVER_TCP, "btl_vader_single_copy_mechanism": "none"}
    job = mpi.launch(mpi.ranks(2, "ring", env=env, inside=NEW_PIDS), around=own_dev_shm(), host=host)
    job.finished().carried_by("shm")


@pytest.mark.parametrize(("together", "transports"), [(1, ["mpi"]), (2, ["shm", "mpi"])], ids=["all", "one_of_three"])
@pytest.mark.default_host  # MPICH cannot start unless the ranks of a node share its files.
def test_one_host_name_with_separate_containers(mpi, together, transports):
    usable(*own_dev_shm(), *NEW_PIDS)
    groups = mpi.ranks(together, "ring"), mpi.ranks(1, "ring", inside=[*NEW_PIDS, *NEW_DEV_SHM])
    mpi.launch(*groups, around=own_dev_shm(), host=OVER_TCP).finished().carried_by(*transports)


def test_more_ranks_than_cores(mpi):
    one_core = usable("taskset", "--cpu-list", str(min(os.sched_getaffinity(0))))
    host = {"mpi_yield_when_idle": "0"}  # Or the host would yield for Fairlead.
    job = mpi.run("ring", "waiting_ranks_give_up_the_core", ranks=4, around=one_core, host=host)
    job.succeeded().took("default")


@pytest.mark.parametrize("routes", ["default", "mpi"])
@pytest.mark.one_host
def test_floods(mpi, routes):
    mpi.run("flood", ranks=3, env={**ROUTES[routes], "FAIRLEAD_UNEXPECTED_BYTES": "1MiB"}).succeeded().took(routes)


@pytest.mark.one_host
def test_a_million_blocking_sends_from_each_of_three_ranks(mpi):
    env = {"FAIRLEAD_UNEXPECTED_BYTES": "1MiB"}
    mpi.run("flood", "a_million_blocking_sends_from_each_rank", ranks=4, env=env).succeeded().took("default")


@pytest.mark.any_mpi
@pytest.mark.parametrize(
    "case", ["killed_under_a_receive", "killed_with_a_large_send_under_way", "exits_without_finalize", "aborts"]
)
def test_a_dying_peer_ends_the_job(mpi, case):
    job = mpi.run("dying_peer", case, timeout=30)
    job.require("done" not in job.out and "FAILED" not in job.err, "no receive to complete")
    if (mpi.host.abi, case) == ("mpich", "exits_without_finalize"):
        return  # Its launcher may pass on the rank's status of 0, without a word.
    job.failed().require(job.err or "BAD TERMINATION" in job.out, "a message")
    assert case != "aborts" or job.status == 42


@pytest.mark.parametrize("case", ["killed_under_a_receive", "killed_with_a_large_send_under_way"])
@pytest.mark.default_host  # MPICH's launcher ends the job even when it is told not to.
def test_a_dying_peer_ends_the_job_where_the_launcher_would_not(mpi, case):
    job = mpi.run("dying_peer", case, host={"orte_enable_recovery": "1"}, timeout=30)
    job.said("rank 1").require("done" not in job.out and "FAILED" not in job.err, "no receive to complete")
