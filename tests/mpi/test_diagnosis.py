"""FAIRLEAD_HANG_SECONDS and FAIRLEAD_VERIFY."""

import pytest
from launcher import ROUTES

pytestmark = pytest.mark.one_host

VERIFY = {"FAIRLEAD_VERIFY": "1"}


@pytest.mark.one_host
@pytest.mark.parametrize(
    ("case", "phrases"),
    [
        (
            "a_receive_that_others_come_close_to",
            [
                "to receive a message from rank 1 (member 0) with tag 7 on communicator",
                "; links: shm",
                "unmatched, with another tag: 24 bytes from rank 1 (member 0) with tag 8",
            ],
        ),
        (
            "a_send_that_nobody_receives",
            ["to send 1048600 bytes to rank 1 with tag 5 on MPI_COMM_WORLD, by shm", "no receive has taken it"],
        ),
        ("a_loop_of_probes", ["probing for a message from any rank with tag 3 on MPI_COMM_WORLD"]),
        ("a_receive_after_one_probe", ["to receive a message from rank 1 with tag 3"]),
        ("a_barrier_that_one_rank_is_late_for", ["from rank 1 in collective call"]),
    ],
)
def test_a_long_wait_is_explained(mpi, case, phrases):
    env = {"FAIRLEAD_HANG_SECONDS": "0.5", "FAIRLEAD_TRANSPORTS": "shm"}
    job = mpi.run("mistakes", case, env=env).finished().said("rank 0", "no message has moved for 0.5 s")
    for phrase in phrases:
        job.require(phrase in job.err, phrase)
    job.require("tag 9" not in job.err, "no word of a past probe, or of a message that differs in two things")


@pytest.mark.default_host
def test_a_wait_for_a_checksum_is_called_that(mpi):
    env = {**VERIFY, "FAIRLEAD_HANG_SECONDS": "0.5", "FAIRLEAD_RULES": "size>=1MiB -> shm/read"}
    job = mpi.run("mistakes", "a_sender_that_computes_while_it_is_read", env=env).finished()
    job.require("for the checksum of a message from rank 1" in job.err, "the checksum to be named")


def test_a_shorter_wait_is_not(mpi):
    mpi.run("mistakes", "a_loop_of_probes", env={"FAIRLEAD_HANG_SECONDS": "1min"}).succeeded()


def test_one_changed_bit_ends_the_job(mpi):
    env = {**VERIFY, "FAIRLEAD_RULES": "size>=1MiB -> shm/copy"}
    job = mpi.run("mistakes", "a_send_buffer_that_changes_on_the_way", env=env).failed()
    job.said("from rank 0 to rank 1", "1048600 bytes with tag 4 on MPI_COMM_WORLD", "by shm", "copy")


@pytest.mark.parametrize("program", ["cancel", "truncation", "send_modes", "matching"])
def test_sound_programs_pass_the_check(mpi, program):
    mpi.run(program, ranks=3 if program == "matching" else 2, env=VERIFY).succeeded()


@pytest.mark.parametrize("program", ["random_traffic", "all_collectives"])
def test_random_calls_pass_the_check(mpi, program):
    env = {**VERIFY, **ROUTES["scattered"], "TRAFFIC_ROUNDS": "10", "COLLECTIVE_ROUNDS": "2"}
    mpi.run(program, ranks=3, env=env).succeeded()
