"""How programs.py runs each program, and what counts as its time and its results."""

import hashlib
import re
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mpis import output_of

INPUTS = Path(__file__).resolve().parent.parent / "apps" / "inputs"


@dataclass
class Outcome:
    seconds: float
    results: str


@dataclass
class Folder:
    """An empty one, for one run."""

    path: Path
    build: Path
    launcher: list[str]

    def prepare(self, *command: str | Path) -> None:
        output_of(list(command), folder=self.path)

    def launch(self, *command: str | Path) -> tuple[float, str]:
        """The time of the whole job, and what it printed."""
        start = time.monotonic()
        screen = output_of([*self.launcher, *command], folder=self.path)
        return time.monotonic() - start, screen

    def digest(self, *patterns: str) -> str:
        contents = (found(self.path, pattern).read_bytes() for pattern in patterns)
        return hashlib.sha256(b"".join(contents)).hexdigest()


def found(folder: Path, pattern: str) -> Path:
    for path in sorted(folder.glob(pattern)):
        return path
    raise SystemExit(f"there is no {folder / pattern}")


def matches(pattern: str, text: str) -> list[str]:
    if results := re.findall(pattern, text, re.MULTILINE):
        return results
    raise SystemExit(f"{text[-2000:]}\nthat output has no line like {pattern}")


def model(name: str, *options: str) -> Callable[[Folder], Outcome]:
    def run(folder: Folder) -> Outcome:
        _, screen = folder.launch(folder.build / "apps" / name, *options)
        return Outcome(float(matches(r"^time: (\S+)", screen)[0]), "\n".join(matches(r"^(?!time).+", screen)))

    return run


def lammps(folder: Folder) -> Outcome:
    _, screen = folder.launch("lmp", "-in", INPUTS / "melt.lmp", "-log", "none")
    table = matches(r"^ *Step[\s\S]*?(?=^Loop time)", screen)[0]
    return Outcome(float(matches(r"^Loop time of (\S+)", screen)[0]), table + folder.digest("final.dump"))


def gromacs(folder: Folder) -> Outcome:
    includes = "".join(f'#include "oplsaa.ff/{name}.itp"\n' for name in ("forcefield", "spce"))
    (folder.path / "topol.top").write_text(f"{includes}[ system ]\nwater\n[ molecules ]\n")
    folder.prepare("gmx", "solvate", "-cs", "spc216.gro", "-box", *["1.9"] * 3, "-o", "conf.gro", "-p", "topol.top")
    folder.prepare("gmx", "grompp", "-f", INPUTS / "water.mdp", "-maxwarn", "2")
    repeatable = ["-reprod", "-dlb", "no", "-notunepme"]
    seconds, _ = folder.launch("gmx_mpi", "mdrun", "-ntomp", "1", "-npme", "0", "-pin", "off", *repeatable)
    return Outcome(seconds, folder.digest("traj.trr", "ener.edr"))


def espresso(folder: Folder) -> Outcome:
    seconds, screen = folder.launch("pw.x", "-in", INPUTS / "silicon.pw")
    return Outcome(seconds, f"{matches(r'^!.*', screen)[-1]} {folder.digest('pwscf.save/charge-density.*')}")


def scalapack(folder: Folder) -> Outcome:
    """The input's tiny threshold makes the tester print every residual. Its FAILED labels mean nothing."""
    shutil.copy(INPUTS / "small-blocks.lu", folder.path / "LU.dat")
    seconds, screen = folder.launch(found(Path("/usr/lib"), "*/scalapack/openmpi-tests/xdlu"))
    return Outcome(seconds, "\n".join(sorted(matches(r"^\|\|.*", screen))))


def mpi4py(folder: Folder) -> Outcome:
    seconds, screen = folder.launch("/usr/bin/python3", INPUTS / "diffusion.py")
    return Outcome(seconds, matches(r"^result.*", screen)[0])


def hpcc(folder: Folder) -> Outcome:
    example = found(Path("/usr/share/doc/hpcc/examples"), "_hpccinf.txt").read_text()
    larger = re.sub(r"(?m)^1000 ", "1800 ", example)
    (folder.path / "hpccinf.txt").write_text(re.sub(r"(?m)^2( +Ps)", r"1\1", larger))
    seconds, _ = folder.launch("hpcc")
    checks = r"^(?:Success|HPL_RnormI|PTRANS_residual|MPIRandomAccess_Errors|MPIFFT_maxErr)=.*"
    return Outcome(seconds, "\n".join(matches(checks, (folder.path / "hpccoutf.txt").read_text())))


@dataclass
class Workload:
    title: str
    run: Callable[[Folder], Outcome]
    packages: tuple[str, ...] = ()

    def missing_packages(self) -> list[str]:
        def is_missing(package: str) -> bool:
            query = ["dpkg-query", "-W", "-f", "${Status}", package]
            return "ok installed" not in subprocess.run(query, capture_output=True, text=True).stdout

        return list(filter(is_missing, self.packages)) if shutil.which("dpkg-query") else []


WORKLOADS = {
    "climate-small": Workload("shallow water, 16 x 16 cells", model("climate", "--cells", "16", "--steps", "4000")),
    "climate": Workload("shallow water, 32 x 32 cells", model("climate", "--steps", "2000")),
    "climate-large": Workload("shallow water, 512 x 512 cells", model("climate", "--cells", "512", "--steps", "100")),
    "md-small": Workload("Lennard-Jones fluid, 32 atoms", model("md", "--cells", "2", "--steps", "15000")),
    "md": Workload("Lennard-Jones fluid, 108 atoms", model("md")),
    "md-large": Workload(
        "Lennard-Jones fluid, 32,000 atoms", model("md", "--cells", "20", "--settle", "0", "--steps", "60")
    ),
    "lammps": Workload("melt.lmp, 108 atoms", lammps, ("lammps",)),
    "gromacs": Workload("a 1.9 nm box of water", gromacs, ("gromacs",)),
    "espresso": Workload("silicon", espresso, ("quantum-espresso", "quantum-espresso-data")),
    "hpcc": Workload("N = 1,800", hpcc, ("hpcc",)),
    "mpi4py": Workload("diffusion with halos", mpi4py, ("python3-mpi4py", "python3-numpy")),
    "scalapack": Workload("LU with small blocks", scalapack, ("scalapack-mpi-test",)),
}
