"""A full node. It takes a while on few cores, so it runs only with TEST_SCALE=1."""

import os

import pytest
from launcher import OVER_TCP, own_dev_shm


@pytest.mark.skipif(os.environ.get("TEST_SCALE") != "1", reason="set TEST_SCALE=1 to start 64 ranks")
@pytest.mark.default_host
def test_64_ranks_do_alltoalls_in_64_mb_of_dev_shm(mpi):
    job = mpi.run("alltoall", ranks=64, around=own_dev_shm("64000000"), host=OVER_TCP).succeeded().carried_by("shm")
    job.require(job.bytes_over("shm") >= job.payload, "all of the payload to go by shm")
