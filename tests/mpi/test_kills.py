"""Kills a rank at a random moment, start-up included. KILL_ROUNDS says how often."""

import os
import random

import pytest
from launcher import OVER_TCP, built, own_dev_shm, usable

pytestmark = pytest.mark.one_host

RANKS = 3
# The shell is process 1 of a namespace, so it sees all that the job leaves. The host's own files are kept elsewhere.
THEN_LIST = """
    cd "$0" && "$@"
    status=$?
    for _ in $(seq 50); do
        left=$(grep -ls "^Name:.random_traffic" /proc/[0-9]*/status | xargs -r grep -Ls "^State:.Z")
        [ -n "$left" ] || break
        sleep 0.1
    done
    echo "status $status, processes [$left], segments [$(ls -A /dev/shm)], files [$(ls -A)]"
"""


@pytest.mark.parametrize("seed", range(int(os.environ.get("KILL_ROUNDS", "3"))))
def test_a_killed_rank_ends_the_job_and_leaves_nothing(mpi, seed):
    dice = random.Random(seed)
    victim, delay = dice.randrange(RANKS), dice.uniform(0.01, 0.8)
    killer = ["sh", "-c", f'{{ sleep {delay:.3f}; kill -KILL $$; }} & exec "$@"', "sh"]
    work = mpi.folder / "work"
    work.mkdir()
    env = {"TRAFFIC_ROUNDS": 1_000_000, "TRAFFIC_SEED": seed, "TMPDIR": work}
    groups = [mpi.ranks(1, built("random_traffic"), env=env, inside=killer * (rank == victim)) for rank in range(RANKS)]
    own_processes = usable(*own_dev_shm(), "unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
    job = mpi.launch(*groups, around=[*own_processes, "sh", "-c", THEN_LIST, work], host=OVER_TCP, timeout=60)
    nothing_left = f"status {mpi.host.killed_status}, processes [], segments [], files []"
    job.require(nothing_left in job.out, "the job to end and leave nothing")
