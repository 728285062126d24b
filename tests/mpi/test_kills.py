"""Jobs that are killed, stopped or starved. KILL_ROUNDS says how often a rank is killed."""

import os
import random

import pytest
from launcher import OVER_TCP, built, own_dev_shm, usable

pytestmark = pytest.mark.one_host

RANKS = 3
ENDLESS = {"TRAFFIC_ROUNDS": 1_000_000}
# The shell is process 1 of a namespace, so it sees all that the job leaves. The host's own files are kept elsewhere.
THEN_LIST = """
    cd "$0" && "$@"
    status=$?
    for _ in $(seq 50); do
        left=
        for file in /proc/[0-9]*/stat; do
            read -r id name state _ <"$file" && [ "$id" != 1 ] && [ "$state" != Z ] && left="$left$name"
        done
        [ -n "$left" ] || break
        sleep 0.1
    done
    segments=$(ls -A -I "mpich_shar_tmp*" /dev/shm) # MPICH 4 leaves its own, if it is killed as it starts.
    echo "status $status, processes [$left], segments [$segments], files [$(ls -A)]"
"""
# The host keeps out of /dev/shm, so a mapping of it shows that Fairlead is there, and half-way through MPI_Init.
UNTIL_A_SEGMENT_IS_MAPPED = "until grep -q /dev/shm/ /proc/$$/maps; do sleep 0.01; done"


@pytest.mark.parametrize("seed", range(int(os.environ.get("KILL_ROUNDS", "3"))))
def test_a_killed_rank_ends_the_job_and_leaves_nothing(mpi, seed):
    """The moment is drawn from the whole start, from the making of segments, or from the traffic, by turns."""
    dice = random.Random(seed)
    victim = dice.randrange(RANKS)
    wait = [
        f"sleep {dice.uniform(0.01, 0.5):.3f}",
        f"{UNTIL_A_SEGMENT_IS_MAPPED}; sleep {dice.uniform(0, 0.02):.3f}",
        f"{UNTIL_A_SEGMENT_IS_MAPPED}; sleep {dice.uniform(0.1, 0.6):.3f}",
    ][seed % 3]
    killer = ["sh", "-c", f'{{ {wait}; kill -KILL $$; }} & exec "$@"', "sh"]
    work = mpi.folder / "work"
    work.mkdir()
    env = {**ENDLESS, "TRAFFIC_SEED": seed, "TMPDIR": work}
    groups = [mpi.ranks(1, built("random_traffic"), env=env, inside=killer * (rank == victim)) for rank in range(RANKS)]
    own_processes = usable(*own_dev_shm(), "unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
    job = mpi.launch(*groups, around=[*own_processes, "sh", "-c", THEN_LIST, work], host=OVER_TCP, timeout=60)
    statuses = mpi.host.killed_statuses(job.err)
    endings = [f"status {status}, processes [], segments [], files []" for status in statuses]
    job.require(any(ending in job.out for ending in endings), "the job to end and leave nothing")
    job.require("FAILED" not in job.err, "no wrong message before the end")
    job.require({path.name for path in mpi.folder.iterdir()} <= {"work", "report.json"}, "no draft of the report")


@pytest.mark.one_host
def test_with_no_byte_left_in_dev_shm_the_job_warns_and_finishes(mpi):
    mpi.host.skip_if_it_needs_dev_shm()
    fill = ["sh", "-c", 'fallocate -l 8M /dev/shm/filler && exec "$@"', "sh"]
    around = [*own_dev_shm("8m"), *fill]
    job = mpi.run("random_traffic", ranks=RANKS, env={"TRAFFIC_ROUNDS": 3}, around=around, host=OVER_TCP).finished()
    job.said("/dev/shm has 0 KiB free", "Enlarge").carried_by("mpi")


# A batch system signals the launcher, and the launcher the ranks.
TIME_LIMIT = """
    "$@" >out &
    until grep -qs ^case out; do kill -0 $! || exit; sleep 0.02; done
    sleep 0.3
    kill -TERM $!
    wait
"""


def test_a_time_limit_leaves_a_partial_report(mpi):
    unmeasured = ENDLESS | {"FAIRLEAD_MEASURE": "off"}  # A partial report cannot show why a job preferred mpi.
    usual_patience = {"odls_base_sigkill_timeout": "1"}
    around = ["sh", "-c", TIME_LIMIT, "sh"]
    job = mpi.run("random_traffic", ranks=RANKS, env=unmeasured, around=around, host=usual_patience)
    partial = job.report["partial"]
    assert (partial["ended_by"], partial["rank"]) == ("SIGTERM", 0)
    assert job.report["missing_ranks"] == [1, 2]
    job.took("default")
