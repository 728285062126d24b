"""Which way messages go between the GPUs of the stand-in driver."""

import re

import pytest
from folders import BUILD
from launcher import RIGS, built, usable
from test_gpus import explain
from test_two_hosts import HOST_OPTIONS

pytestmark = pytest.mark.one_host

STAND_IN = BUILD / "tests" / "cuda_stand_in"


def between(mpi, gpus, case, *, transports="shm,nvlink,pcie", hidden=False, **shape):
    """Runs a case on two ranks, each of which has one of `gpus` as its device 0."""
    built("gpu_routes")
    env = {"LD_LIBRARY_PATH": STAND_IN, "FAIRLEAD_TRANSPORTS": transports}
    env |= {f"CUDA_STAND_IN_{name.upper()}": value for name, value in shape.items()}
    groups = []
    for gpu in gpus:
        visible = [gpu] if hidden else [gpu, *(set(gpus) - {gpu})]
        groups.append(mpi.ranks(1, "gpu_routes", case, env={**env, "CUDA_VISIBLE_DEVICES": ",".join(visible)}))
    return mpi.launch(*groups)


def read_over(job):
    routes = job.report["routes"]
    return {
        one["transport"]: one["bytes"] for one in routes if one["protocol"] in ("read", "stripe") and one["bytes"] > 0
    }


def printed(job, name):
    return int(re.findall(rf"^{name} (\d+)", job.out, re.MULTILINE)[0])


@pytest.mark.parametrize(
    ("gpus", "options", "transport"),
    [
        ("01", {}, "nvlink"),
        ("00", {}, "nvlink"),
        ("01", {"transports": "shm,pcie"}, "pcie"),
        ("02", {"shape": "bridges"}, "pcie"),
        ("02", {"shape": "bridges", "sockets": 2}, None),
        ("01", {"transports": "shm,nvlink"}, "nvlink"),
        ("01", {"shape": "pcie", "pcie_peers": "0"}, None),
    ],
    ids=["nvswitch", "one gpu", "nvlink excluded", "one switch", "two sockets", "pcie excluded", "no peer access"],
)
def test_every_message_takes_the_best_way_that_the_pair_has(mpi, gpus, options, transport):
    job = between(mpi, gpus, "five_messages", **options).succeeded()
    assert read_over(job) == ({transport: job.payload} if transport else {})
    assert job.bytes_over("shm") // job.payload == (0 if transport else 1)


def test_without_pcie_a_pair_that_lacks_nvlink_has_no_way(mpi):
    job = between(mpi, "02", "five_messages", shape="bridges", transports="^pcie").failed()
    job.said("must be staged", "FAIRLEAD_TRANSPORTS leaves out pcie", "take it out of one that starts with ^")


@pytest.mark.parametrize("case", ["a_receive_on_the_host_does_not_end_the_reads", "a_send_from_the_host"])
def test_without_pcie_host_memory_has_no_way_to_or_from_a_gpu(mpi, case):
    between(mpi, "01", case, transports="shm,nvlink").failed().said("must be staged", "Add pcie to a list")


def test_a_hidden_gpu_is_tried_once_and_warned_of_once(mpi):
    job = between(mpi, "01", "five_messages", hidden=True).finished().said("Slurm", times=1)
    assert printed(job, "opens") == 1
    assert job.bytes_over("shm") >= job.payload


TWO_GPUS = """
[node.box]
cpu = 1
gpu = 2
pcie_switch = 1
links = [{ from = "cpu", to = "pcie_switch", type = "PCIe 4" }, { from = "pcie_switch", to = "gpu", type = "PCIe 4" },
         { from = "gpu0", to = "gpu1", type = "NVLink 4 xWIDTH" }]
"""


@pytest.mark.parametrize(
    ("shape", "width", "transports"), [("bridges", 4, {"nvlink", "pcie"}), ("nvswitch", 12, {"nvlink"})]
)
def test_a_huge_message_is_striped_over_nvlink_and_pcie_where_explain_says(mpi, shape, width, transports):
    (mpi.folder / "two.toml").write_text(TWO_GPUS.replace("WIDTH", str(width)))
    chosen = explain(mpi, "--topology two.toml --bytes 32MiB")
    assert {rail["transport"] for rail in chosen.get("rails", [chosen])} == transports
    job = between(mpi, "01", "a_huge_message", shape=shape).succeeded()
    assert set(read_over(job)) == transports
    assert sum(read_over(job).values()) == job.payload
    assert printed(job, "uploaded") <= read_over(job).get("pcie", 0)


def test_a_receive_on_the_host_does_not_end_the_reads(mpi):
    job = between(mpi, "01", "a_receive_on_the_host_does_not_end_the_reads").succeeded()
    assert read_over(job) == {"nvlink": job.payload // 2}


def test_a_thousand_allocations_give_no_stale_data_and_memory_levels_off(mpi):
    job = between(mpi, "01", "a_thousand_allocations", delay_us=10).succeeded()
    assert read_over(job) == {"nvlink": job.payload}


def test_a_program_without_gpu_memory_does_not_initialise_the_driver(mpi):
    between(mpi, "01", "host_memory_costs_no_initialising").succeeded()


@pytest.mark.parametrize("cliques", ["11", "12"])
def test_two_hosts_have_nvlink_only_within_a_domain(mpi, cliques):
    built("gpu_routes")
    env = {"LD_LIBRARY_PATH": STAND_IN, "FAIRLEAD_TRANSPORTS": "mpi,nvlink,pcie", "CUDA_STAND_IN_CLUSTER": "rack"}
    groups = [
        ["-H", f"{host}:1", *mpi.ranks(1, "gpu_routes", "five_messages", env={**env, "CUDA_STAND_IN_CLIQUE": clique})]
        for host, clique in zip("ab", cliques, strict=True)
    ]
    job = mpi.launch(*groups, host=HOST_OPTIONS, around=usable(RIGS / "netns")).succeeded()
    assert read_over(job) == ({"nvlink": job.payload} if cliques == "11" else {})
