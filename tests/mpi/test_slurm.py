"""Jobs under a private Slurm of one node. They run only with TEST_SLURM=1."""

import json
import os
import shlex
import shutil

import pytest
from folders import BUILD, ROOT
from launcher import PROGRAMS, RIGS, Launcher

pytestmark = pytest.mark.skipif(
    os.environ.get("TEST_SLURM") != "1", reason="Slurm's tests run only with TEST_SLURM=1, as root"
)

UNTIL_TOLD = ROOT / "tests" / "mpi" / "programs" / "until_told.py"
PRELUDE = f"""#!/bin/bash
set -eu
export PATH={shlex.quote(str(BUILD / "apps" / "fairlead"))}:$PATH FAIRLEAD_REPORT=report-%j.json
export OMPI_MCA_mpi_yield_when_idle=1
programs={shlex.quote(str(PROGRAMS))}
step() {{ srun --mpi=pmix --exact -n 2 -J "$1" fairlead run /usr/bin/python3 {shlex.quote(str(UNTIL_TOLD))} "$1"; }}
await() {{ until "$@"; do sleep 0.05; done; }}
"""


@pytest.fixture
def slurm(tmp_path):
    """Runs a shell script beside the Slurm, by a command prefix such as salloc."""
    missing = [tool for tool in ("slurmctld", "slurmd", "munged") if not shutil.which(tool, path="/usr/sbin")]
    assert not missing and os.geteuid() == 0, "these tests need root, and: apt-get install slurm-wlm munge"

    def run(script, *prefix):
        (tmp_path / "script").write_text(PRELUDE + script)
        (tmp_path / "script").chmod(0o755)
        return Launcher(tmp_path, False).command(RIGS / "slurm", *prefix, "./script")

    return run


def bytes_over_shm(folder):
    """By the id in each report's name."""
    reports = {path.stem.removeprefix("report-"): json.loads(path.read_text()) for path in folder.glob("report-*")}
    return {job: report["transports"]["shm"]["bytes"] for job, report in reports.items()}


def test_srun_fairlead_run(slurm, tmp_path):
    job = slurm('srun --mpi=pmix -n 3 fairlead run "$programs/ring" counted_traffic').succeeded()
    assert bytes_over_shm(tmp_path) == {"1.0": job.payload}


def test_srun_with_a_preload(slurm, tmp_path):
    library = shlex.quote(str(BUILD / "lib" / "interpose" / "libfairlead.so"))
    job = slurm(f'srun --mpi=pmix -n 2 --export=ALL,LD_PRELOAD={library} "$programs/ring" counted_traffic').succeeded()
    assert bytes_over_shm(tmp_path) == {"1.0": job.payload}


def test_mpirun_in_an_allocation(slurm, tmp_path):
    job = slurm('mpirun.openmpi --bind-to none fairlead run "$programs/ring" counted_traffic', "salloc", "-n", "3")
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
    assert "python3" in during and int(during.split()[-1]) > int(before.split()[-1])
    assert after == before
    left = {path.name for path in tmp_path.iterdir()} - {"script", "before", "during", "after", "a.running"}
    assert left <= {report}
    assert not left or job.report["job"]["id"] == "1.0"  # SIGTERM leaves a report that was asked for.
