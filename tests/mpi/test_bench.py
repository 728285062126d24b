"""`fairlead bench`. Nothing here judges a speed."""

import json
from xml.etree import ElementTree

import pytest
from folders import BUILD
from launcher import LIBRARY, RIGS, built, usable
from test_gpu_routes import STAND_IN
from test_two_hosts import HOST_OPTIONS

COMMAND = BUILD / "apps" / "fairlead" / "fairlead"
COLLECTIVES = {"allreduce", "bcast", "alltoall", "allgather"}


def ranks(count, options, *variables):
    return ["-np", count, "env", *variables, COMMAND, "bench", "--passes", "1", *options.split()]


def results_of(mpi, job):
    job.require(job.status == 0 and "Saved" in job.out, "the benchmark to finish")
    document = json.loads((mpi.folder / "bench-results" / "results.json").read_text())
    assert document["format"] == 1
    assert all(row["seconds"] > 0 and row["spread"] >= 1 for row in document["results"])
    return document["job"], document["results"]


def carriers(rows, by):
    return {route for row in rows if row["by"] == by for route in row["carried_by"]}


def test_bench_times_every_test_and_route_beside_the_host_and_draws_them(mpi):
    """The library is preloaded too, as on sites that do so for every job."""
    job, rows = results_of(mpi, mpi.launch(ranks(2, "--largest 256", f"LD_PRELOAD={LIBRARY}")))
    assert (job["ranks"], job["nodes"], job["memory"]) == (2, 1, "host")
    for by in ("host", "fairlead"):
        assert {row["test"] for row in rows if row["by"] == by} == {
            "latency",
            "strided",
            "stream",
            "barrier",
        } | COLLECTIVES
    assert [row["bytes"] for row in rows if (row["test"], row["by"]) == ("latency", "host")] == [8, 64, 256]
    assert carriers(rows, "host") == set()
    assert carriers(rows, "fairlead")
    for forced in ("shm/inline", "shm/copy", "mpi:host/copy"):
        assert carriers(rows, forced) == {forced}

    plots = {path.stem: ElementTree.parse(path) for path in (mpi.folder / "bench-results").glob("*.svg")}
    assert set(plots) == {
        f"on-node-{name}" for name in {"latency", "strided", "bandwidth", "message-rate"} | COLLECTIVES
    }
    lines = plots["on-node-latency"].findall("{*}polyline")
    assert len(lines) == len({row["by"] for row in rows if row["test"] == "latency"})


@pytest.mark.default_host  # Over TCP, MPICH 4.0 often hangs in its own MPI_Finalize.
def test_bench_finds_each_class_of_peer_on_two_hosts(mpi):
    groups = [
        ["-H", f"{host}:2", *ranks(2, "--largest 256 latency allreduce", "FAIRLEAD_TRANSPORTS=shm,mpi")]
        for host in "ab"
    ]
    _, rows = results_of(mpi, mpi.launch(*groups, host=HOST_OPTIONS, around=usable(RIGS / "netns")))
    assert {(row["test"], row["team"], row["ranks"], row.get("peer")) for row in rows} == {
        ("latency", "on-node", 2, 1),
        ("latency", "off-node", 2, 2),
        ("allreduce", "on-node", 2, None),
        ("allreduce", "off-node", 2, None),
        ("allreduce", "all", 4, None),
    }
    assert not [row for row in rows if row["team"] == "off-node" and row["by"].startswith("shm")]


@pytest.mark.one_host
def test_bench_takes_gpu_buffers_from_the_stand_in_driver(mpi):
    built("gpu_routes")
    variables = [f"LD_LIBRARY_PATH={STAND_IN}", "CUDA_STAND_IN_DELAY_US=10", "CUDA_STAND_IN_LATE_UPLOADS=1"]
    job, rows = results_of(mpi, mpi.launch(ranks(2, "--largest 256 --memory gpu", *variables)))
    assert job["memory"] == "gpu"
    assert carriers(rows, "nvlink:ipc/read") == {"nvlink:ipc/read"}
    assert carriers(rows, "shm/copy") == {"pcie+shm/copy"}


@pytest.mark.one_host
@pytest.mark.parametrize(
    ("count", "options", "variables", "words"),
    [
        (1, "", [], "two ranks or more"),
        (2, "--peer 2", [], "last rank is 1"),
        (2, "--output /dev/null/results", [], "Name another folder"),
        (2, "", ["FAIRLEAD_DISABLE=1"], "is disabled"),
        (2, "--memory gpu", ["CUDA_VISIBLE_DEVICES=-1"], "--memory gpu"),
    ],
    ids=["one rank", "no such peer", "no folder", "disabled", "no gpu"],
)
def test_bench_says_once_why_it_cannot_start(mpi, count, options, variables, words):
    mpi.launch(ranks(count, options, *variables)).failed().said(words, times=1)


@pytest.mark.default_host
@pytest.mark.parametrize(
    ("options", "words"), [("", "mpirun -np 2"), ("--largest 1", "--largest"), ("ping", "latency")]
)
def test_bench_checks_its_options_without_a_job(mpi, options, words):
    mpi.command(COMMAND, "bench", *options.split()).failed().said(words)
