"""MPI programs with buffers on the GPUs of the stand-in driver."""

import json
import random
import re
import struct

import pytest
import test_collectives as collectives
from folders import BUILD
from launcher import LIBRARY, PROGRAMS, RIGS, usable
from test_two_hosts import HOST_OPTIONS

STAND_IN = BUILD / "tests" / "cuda_stand_in"
MIB = 1 << 20

pytestmark = pytest.mark.skipif(
    not (STAND_IN / "libcuda.so.1").exists(), reason="the stand-in driver was not built, as there is no CUDA toolkit"
)


def gpus(memory="mixed", **more):
    return {"LD_LIBRARY_PATH": STAND_IN, "TEST_MEMORY": memory, "CUDA_STAND_IN_DELAY_US": 20, **more}


def explain(mpi, question):
    job = mpi.command(BUILD / "apps" / "fairlead" / "fairlead", "explain", "--json", *question.split())
    return json.loads(job.require(job.status == 0, "an answer").out)["chosen"]


def test_random_traffic_on_one_host(mpi):
    job = mpi.run("random_traffic", ranks=3, env=gpus(TRAFFIC_ROUNDS=10)).succeeded()
    assert job.bytes_over("nvlink") > 0 and job.bytes_over("shm") > 0


def test_messages_between_gpus_can_be_verified(mpi):
    mpi.run("random_traffic", env=gpus(TRAFFIC_ROUNDS=4, FAIRLEAD_VERIFY=1)).succeeded()


def test_random_traffic_on_two_hosts(mpi):
    env = gpus(TRAFFIC_ROUNDS=16, TRAFFIC_SEED=3)
    groups = [["-H", f"{host}:{n}", *mpi.ranks(n, "random_traffic", env=env)] for host, n in (("a", 1), ("b", 2))]
    job = mpi.launch(*groups, host=HOST_OPTIONS, around=usable(RIGS / "netns")).succeeded()
    assert job.bytes_over("nvlink") > 0 and job.bytes_over("pcie") > 0


@pytest.mark.parametrize("hosts", ["aaa", "aabb"])
def test_random_collectives_match_a_serial_reference(mpi, hosts):
    job = collectives.run(mpi, hosts, env=gpus(COLLECTIVE_SEED=len(hosts), COLLECTIVE_ROUNDS=2))
    assert set(job.report["collectives"]) == set(collectives.ALGORITHMS)


@pytest.mark.parametrize("hosts", ["aaaaa", "abb"])
def test_fixed_sums_have_the_cpus_bits(mpi, hosts):
    collectives.check_fixed_sums(mpi, hosts, env=gpus())


def test_exact_sums_are_correctly_rounded(mpi):
    elements = collectives.write_terms(mpi, 3, collectives.SPECIAL_LISTS)
    collectives.run(mpi, "aaa", "write_predefined_sums", "the_count_changes_no_bit", env=gpus(FAIRLEAD_SUMS="exact"))
    once = collectives.rounded_once
    collectives.check_sums(mpi, "sums", collectives.expected_sums(elements, once, once))


def test_host_sums_have_the_hosts_bits(mpi):
    cases = collectives.SUM_CASES[:2]
    collectives.write_terms(mpi, 3)
    mpi.launch(mpi.ranks(3, collectives.PROGRAM, *cases, preload=[])).finished()
    hosts_own = {stem: collectives.take_sums(mpi, stem, 3) for stem in ("sums", "user_sums")}
    collectives.run(mpi, "aaa", *cases, env=gpus(FAIRLEAD_SUMS="host"))
    for stem, expected in hosts_own.items():
        collectives.check_sums(mpi, stem, expected)


def test_summands_and_their_sum_may_be_on_a_gpu(mpi):
    dice = random.Random(1)
    lists = [[], [1.5], collectives.ill_conditioned(dice, 1000), [0.1] * 140_000]
    contents = b"".join(struct.pack("q", len(values)) + collectives.packed(values) for values in lists)
    (mpi.folder / "lists").write_bytes(contents)
    job = mpi.run("summands", "print_sums", env=gpus("device")).succeeded()
    expected = [struct.pack(">d", collectives.rounded_once(values)).hex().upper() for values in lists]
    assert re.findall(r"^sum (\w+)", job.out, re.MULTILINE) == expected


def test_a_collective_with_no_room_on_the_gpu_works_in_host_memory(mpi):
    env = gpus("device", CUDA_STAND_IN_MEMORY="9M")
    collectives.run(mpi, "aaa", "allreduce_4_mib_of_doubles_and_4_of_ints", env=env)


@pytest.mark.parametrize(
    ("machine", "shape", "ranks", "transport"),
    [
        ("dgx-a100", "nvswitch", 3, "nvlink"),
        ("pcie-box", "bridges", 2, "nvlink"),
        ("pcie-box", "bridges", 5, "pcie+shm"),
    ],
)
def test_a_message_goes_where_explain_says(mpi, machine, shape, ranks, transport):
    assert explain(mpi, f"--topology {machine} --from gpu0 --to gpu{ranks - 1} --bytes 8MiB")["transport"] == transport
    env = gpus(CUDA_STAND_IN_SHAPE=shape, CUDA_STAND_IN_GPUS=8, CUDA_STAND_IN_SOCKETS=2)
    job = mpi.run("device_buffers", "send_8_mib_from_the_first_rank_to_the_last", ranks=ranks, env=env).succeeded()
    carried = {name: job.bytes_over(name) for name in job.report["transports"] if job.bytes_over(name) > 1024}
    assert carried == pytest.approx(dict.fromkeys(transport.split("+"), 8 * MIB), abs=1024)


@pytest.mark.parametrize(("hosts", "algorithm"), [("aaaa", "sliced"), ("aabb", "halving")])
def test_an_allreduce_goes_as_explain_says(mpi, hosts, algorithm):
    question = f"--collective allreduce --memory gpu --ranks 4 --ranks-per-node {hosts.count('a')} --bytes 4MiB"
    assert explain(mpi, f"--topology dgx-a100 {question}")["algorithm"] == algorithm
    job = collectives.run(mpi, hosts, "allreduce_4_mib_of_doubles_and_4_of_ints", env=gpus("device"))
    assert job.report["collectives"]["allreduce"] == {algorithm: 2 * 4}
    # Each of two calls moves its vector 6 times in all, of which 2 cross between nodes if there are two.
    on_node, between_nodes = (48 * MIB, 0) if hosts == "aaaa" else (32 * MIB, 16 * MIB)
    assert job.bytes_over("nvlink") == on_node
    assert job.bytes_over("pcie") == pytest.approx(between_nodes, abs=1024)


def functions_with_buffers(mpi):
    """Those of the host that have a `void *` parameter, other than the program's own state or a pointer to write."""
    (mpi.folder / "header.c").write_text("#include <mpi.h>\n#ifdef OPEN_MPI\n#include <mpi-ext.h>\n#endif\n")
    header = mpi.command(*mpi.host.compiler, "-E", "-P", "header.c").out
    not_buffers = {"attribute_val", "attr_val", "extra_state", "baseptr", "location", "buffer_addr"}
    not_buffers |= {"logical_true", "logical_false"}
    never_touched = {"MPI_Buffer_detach", "MPI_Win_detach", "MPI_Session_attach_buffer"}
    left_out = r"MPI_T_.*|.*_c|MPIX_.*(?<!_init)"  # MPICH's own extensions go to it as they are.
    return {
        name
        for text in re.sub(r'"[^"\n]*"', "", header).split(";")
        if "typedef" not in text
        for name in re.findall(r"\b(MPIX?_\w+)\s*\(", text)
        if set(re.findall(r"\bvoid\s*\*\s*(\w+)", text)) - not_buffers and not re.fullmatch(left_out, name)
    } - never_touched


def test_every_function_with_a_buffer_takes_a_device_pointer_or_refuses_it(mpi):
    # MPICH 4.0's usual algorithms fail in a large MPI_Reduce in place, at any root but 0, and in a persistent
    # gather or scatter.
    algorithms = {
        "MPIR_CVAR_REDUCE_DEVICE_COLLECTIVE": "0",
        "MPIR_CVAR_REDUCE_INTRA_ALGORITHM": "binomial",
        "MPIR_CVAR_IGATHER_INTRA_ALGORITHM": "tsp_tree",
        "MPIR_CVAR_ISCATTER_INTRA_ALGORITHM": "tsp_tree",
    }
    job = mpi.run("device_buffers", ranks=3, env=gpus(FAIRLEAD_SUMS="host", **algorithms)).succeeded()
    assert set(re.findall(r"^called (\w+)", job.out, re.MULTILINE)) == functions_with_buffers(mpi)


def test_a_fatal_refusal_says_why(mpi):
    mpi.run("device_buffers", "a_window_on_the_device", env=gpus()).failed().said("MPI_Win_create", "device memory")


@pytest.mark.parametrize("binding", ["use_mpi", "use_mpi_f08"])
def test_fortran(mpi, binding):
    mpi.run(f"devices_from_fortran_{binding}", env=gpus(FAIRLEAD_SUMS="host")).succeeded()


@pytest.mark.parametrize(
    ("env", "answer"), [(gpus(), 1), (gpus(FAIRLEAD_DISABLE=1), 0)], ids=["with a driver", "disabled"]
)
def test_the_query_says_whether_device_pointers_work(mpi, env, answer):
    job = mpi.run("device_buffers", "ask_for_support", ranks=1, env=env).succeeded()
    assert f"answers {answer} {answer} {answer}" in job.out


def test_without_a_driver_the_query_says_no(mpi):
    (mpi.folder / "libcuda.so.1").symlink_to(STAND_IN / "libnvidia-ml.so.1")  # Hides any real one.
    job = mpi.run("device_buffers", "ask_for_support", ranks=1, env={"LD_LIBRARY_PATH": mpi.folder}).succeeded()
    assert "answers 0 0 0" in job.out


def test_without_a_driver_info_says_so(mpi):
    (mpi.folder / "libcuda.so.1").symlink_to(STAND_IN / "libnvidia-ml.so.1")
    job = mpi.command(BUILD / "apps" / "fairlead" / "fairlead", "info", env={"LD_LIBRARY_PATH": mpi.folder})
    assert re.search(r"cuda .*not NVIDIA's driver", job.require(job.status == 0, "an answer").out)


def over_a_host_that_takes_device_pointers(mpi, *cases, env):
    preload = [LIBRARY, PROGRAMS / "libaware_host.so"]
    return mpi.launch(mpi.ranks(2, "device_buffers", *cases, env=env, preload=preload)).succeeded()


def test_a_host_that_takes_device_pointers_is_a_route_for_them(mpi):
    env = gpus(FAIRLEAD_TRANSPORTS="mpi")
    job = over_a_host_that_takes_device_pointers(mpi, "send_8_mib_from_the_first_rank_to_the_last", env=env)
    for deed in ("sends", "receives"):
        assert sum(map(int, re.findall(rf"the host {deed} (\d+)", job.out))) == 8 * MIB
    job.carried_by("mpi")


@pytest.mark.parametrize("disabled", [0, 1])
def test_such_a_host_gets_its_own_calls_unchanged_and_answers_the_query(mpi, disabled):
    cases = ("a_window_on_the_device", "ask_for_support")
    job = over_a_host_that_takes_device_pointers(mpi, *cases, env=gpus(FAIRLEAD_DISABLE=disabled))
    before_init = 0 if disabled and mpi.host.abi == "mpich" else 1  # MPICH cannot be asked then.
    assert f"answers {before_init} 1 1" in job.out
