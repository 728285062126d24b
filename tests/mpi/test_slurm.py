"""Jobs under a private Slurm of one node. They run only with TEST_SLURM=1."""

import json
import os
import shutil

import pytest
from folders import BUILD
from launcher import RIGS

pytestmark = pytest.mark.skipif(
    os.environ.get("TEST_SLURM") != "1", reason="Slurm's tests run only with TEST_SLURM=1, as root"
)

PROCESS_MANAGER = {"openmpi": "pmix", "mpich": "pmi2"}
PRELUDE = """#!/bin/bash
set -eu
export FAIRLEAD_REPORT=report-%j.json OMPI_MCA_mpi_yield_when_idle=1
step() { STEP=$1 srun --exact -n 2 fairlead run "$UNTIL_TOLD" >/dev/null && echo "$1 done"; }
await() { until "$@"; do sleep 0.05; done; }
"""


@pytest.fixture
def slurm(mpi):
    """Runs a shell script beside the Slurm, by a command prefix such as salloc."""
    missing = [tool for tool in ("slurmctld", "slurmd", "munged") if not shutil.which(tool, path="/usr/sbin")]
    assert not missing and os.geteuid() == 0, "these tests need root, and: apt-get install slurm-wlm munge"
    variables = {
        "PATH": f"{BUILD / 'apps' / 'fairlead'}:{os.environ['PATH']}",
        "SLURM_MPI_TYPE": PROCESS_MANAGER[mpi.host.abi],  # As srun --mpi does.
        "LIBRARY": mpi.host.library,
        "RING": mpi.program("ring"),
        "UNTIL_TOLD": mpi.program("until_told"),
    }

    def run(script, *prefix):
        (mpi.folder / "script").write_text(PRELUDE + script)
        (mpi.folder / "script").chmod(0o755)
        return mpi.command(RIGS / "slurm", *prefix, "./script", env=variables)

    return run


def bytes_over_shm(folder):
    """By the id in each report's name."""
    reports = {path.stem.removeprefix("report-"): json.loads(path.read_text()) for path in folder.glob("report-*")}
    return {job: report["transports"]["shm"]["bytes"] for job, report in reports.items()}


def test_srun_fairlead_run(slurm, tmp_path):
    job = slurm('srun -n 3 fairlead run "$RING" counted_traffic').succeeded()
    assert bytes_over_shm(tmp_path) == {"1.0": job.payload}


def test_srun_with_a_preload(slurm, tmp_path):
    job = slurm('srun -n 2 --export=ALL,LD_PRELOAD="$LIBRARY" "$RING" counted_traffic').succeeded()
    assert bytes_over_shm(tmp_path) == {"1.0": job.payload}


def test_srun_fairlead_bench(slurm, tmp_path, host):
    job = slurm(f"srun -n 2 fairlead bench --mpi {host.abi} --passes 1 --largest 256 latency")
    job.require(job.status == 0, "the benchmark to finish")
    assert json.loads((tmp_path / "bench-results" / "results.json").read_text())["job"]["ranks"] == 2


def test_mpirun_in_an_allocation(slurm, tmp_path, host):
    script = f'unset SLURM_MPI_TYPE; {host.tool("mpirun")} --bind-to none fairlead run "$RING" counted_traffic'
    job = slurm(script, "salloc", "-n", "3")
    assert list(bytes_over_shm(tmp_path).values()) == [job.succeeded().payload]


def test_two_steps_at_once(slurm, tmp_path):
    script = """
    step a & a=$!
    step b & b=$!
    await test -e a.running -a -e b.running
    touch a.stop && wait $a
    touch b.stop && wait $b
    """
    job = slurm(script, "salloc", "-n", "4").succeeded()
    assert job.out.splitlines() == ["a done", "b done"]
    traffic = bytes_over_shm(tmp_path)
    assert sorted(traffic) == ["1.0", "1.1"] and all(traffic.values())


def test_cancelling_a_step_leaves_the_other_running(slurm, tmp_path):
    script = """
    step a & a=$!
    await test -e a.running
    step b & b=$!
    await test -e b.running
    scancel 1.0
    wait $a || echo a cancelled
    touch b.stop && wait $b
    """
    job = slurm(script, "salloc", "-n", "4").succeeded()
    assert job.out.splitlines() == ["a cancelled", "b done"]
    assert bytes_over_shm(tmp_path)["1.1"] > 0


@pytest.mark.parametrize("report", ["", "report.json"], ids=["plain", "reporting"])
@pytest.mark.parametrize("how", ["1", "--signal=KILL 1.0"], ids=["job", "killed_step"])
def test_scancel_leaves_no_process_segment_or_file(slurm, tmp_path, how, report):
    script = f"""
    export FAIRLEAD_REPORT={report}
    export XDG_CONFIG_HOME=$TMPDIR XDG_CACHE_HOME=$TMPDIR
    inventory() {{
      ps -e -o comm= | grep -v '^ps$\\|^grep$\\|^script$\\|^sort$' | sort
      find /dev/shm /run "$TMPDIR" | sort
      ipcs
      df --output=used /dev/shm
    }}
    is_over() {{ [ -z "$(squeue --noheader)" ] && ! ps -C slurmstepd >/dev/null; }}
    inventory >before
    step a &
    await test -e a.running
    inventory >during
    scancel {how}
    wait
    await is_over
    inventory >after
    """
    job = slurm(script)
    job.require(job.status == 0 and not job.messages, "the script to succeed quietly")
    before, during, after = ((tmp_path / name).read_text() for name in ("before", "during", "after"))
    assert "until_told" in during and int(during.split()[-1]) > int(before.split()[-1])
    assert after == before
    left = {path.name for path in tmp_path.iterdir()} - {"script", "before", "during", "after", "a.running"}
    assert left <= {report}
    assert not left or job.report["job"]["id"] == "1.0"  # SIGTERM leaves a report that was asked for.
