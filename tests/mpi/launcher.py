"""Starts MPI jobs under a time-out, and holds what came of them."""

import contextlib
import functools
import json
import math
import os
import re
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from folders import ROOT
from hosts import LIBRARY, PROGRAMS, all_hosts

RIGS = ROOT / "tests" / "rigs"
TIMEOUT_SECONDS = int(os.environ.get("TEST_TIMEOUT_SECONDS", "120"))

ROUTES: dict[str, dict[str, str]] = {
    "default": {},
    "mpi": {"FAIRLEAD_TRANSPORTS": "mpi"},
    "scattered": {
        "FAIRLEAD_RULES": "size<32 -> shm/inline; size<100 -> mpi; size<2KiB -> shm/copy; size<16KiB -> shm/eager;"
        "size<64KiB -> mpi/copy; size>=64KiB on-node -> shm/read; any -> copy"
    },
}

# The host keeps to shared memory and the loopback interface, and shares the cores that it is given.
HOST_OPTIONS = {
    "pml": "ob1",
    "btl": "self,vader",
    "oob_tcp_if_include": "lo",
    "btl_tcp_if_include": "lo",
    "hwloc_base_binding_policy": "none",
    "rmaps_base_oversubscribe": "1",
    "mpi_yield_when_idle": "1",
    "topo": "basic",  # With the other component, MPI_Dist_graph_create hangs now and then.
    "odls_base_sigkill_timeout": "0",
}
HOST_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "HWLOC_COMPONENTS": "-gl,-opencl",  # They look for displays and drivers.
    "UCX_TLS": "self,sm",
}
OVER_TCP = {"btl": "self,tcp"}


def built(name):
    """The path of a test program whose compiler may be missing."""
    if not (PROGRAMS / name).exists():
        pytest.skip(f"{name} was not built, as its compiler is not installed")
    return PROGRAMS / name


@functools.cache
def _refusal(command):
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False)
    except FileNotFoundError as error:
        return str(error)
    return (result.stderr.strip() or "it failed") if result.returncode != 0 else None


def usable(*prefix):
    """Returns a command prefix that makes namespaces or the like, or skips the test if this machine refuses it."""
    refusal = _refusal((*prefix, "true"))
    if refusal:
        pytest.skip(f"{Path(prefix[0]).name} does not work here: {refusal}")
    return prefix


def own_dev_shm(size="64m"):
    """A command prefix that gives what follows an empty /dev/shm."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    mount = f'mount -t tmpfs -o size={size} tmpfs /dev/shm && exec "$@"'
    return usable("unshare", *as_root, "--mount", "sh", "-c", mount, "sh")


def is_cheaper_on_mpi(decision, size):
    """Than on shm, by the costs that the report gives."""

    def times(transport):
        for route in decision["candidates"]:
            is_buffered = route["protocol"] in ("inline", "eager")
            is_open = size <= (route["max_bytes"] or size) and (is_buffered or size > decision["buffered_bytes"])
            if route["transport"] == transport and is_open:
                piece = next(piece for piece in route["cost"] if piece["up_to"] is None or size <= piece["up_to"])
                yield piece["fixed_seconds"] + size * piece["seconds_per_byte"]

    return min(times("mpi"), default=math.inf) <= min(times("shm"), default=0)


@dataclass
class Job:
    command: list
    status: int
    out: str
    err: str
    report_path: Path
    host_alone: bool

    def describe(self, expectation):
        command = " ".join(self.command)
        return f"expected {expectation}\n$ {command}\n{self.out[-2000:]}{self.err[:6000]}exit status {self.status}"

    def require(self, condition, expectation):
        __tracebackhide__ = True
        if not condition:
            pytest.fail(self.describe(expectation))
        return self

    @property
    def messages(self):
        """Fairlead's lines on standard error. Open MPI 5 ends its own notices with a null byte."""
        return re.findall(r"^fairlead:.*", self.err.replace("\0", ""), re.MULTILINE)

    @property
    def report(self):
        self.require(self.report_path.exists(), "a report")
        return json.loads(self.report_path.read_text())

    @property
    def payload(self):
        """The bytes that the program says it sent."""
        return int(self.out.split("payload ")[1].split()[0])

    def bytes_over(self, transport):
        return self.report["transports"].get(transport, {}).get("bytes", 0)

    def finished(self):
        return self.require(self.status == 0 and "done" in self.out.split(), "the program to finish")

    def succeeded(self):
        return self.finished().require(not self.messages, "no message from Fairlead")

    def failed(self):
        return self.require(self.status != 0 and "done" not in self.out.split(), "the job to fail")

    def said(self, *words, times=None):
        """Fairlead printed a line with all these words, exactly `times` times if that is given."""
        if self.host_alone:
            return self
        count = sum(all(word in line for word in words) for line in self.messages)
        return self.require(count > 0 if times is None else count == times, f"{times or 'some'} message with {words}")

    @property
    def mpi_outran_shm(self):
        """On a busy machine the start-up measurement can find that, and the job is right to follow it."""
        return any(
            decision["measured"]
            and sizes["transport"] == "mpi"
            and is_cheaper_on_mpi(decision, 2**40 if sizes["up_to"] is None else sizes["up_to"])
            for decision in self.report["decisions"]
            for sizes in decision["ranges"]
        )

    def carried_by(self, *transports):
        """These transports carried the program's bytes, and no other did."""
        if self.host_alone:
            return self
        used = {name for name in self.report["transports"] if self.bytes_over(name) > 0} - {"self"}
        if "shm" in transports and "mpi" in used and self.mpi_outran_shm:
            used = (used | {"shm"}) - ({"mpi"} - set(transports))
        return self.require(used == set(transports), f"traffic on {transports}, not on {sorted(used)}")

    def took(self, routes):
        """The traffic went where one of ROUTES sends it."""
        if self.host_alone:
            return self
        carriers = ["mpi"] if routes == "mpi" else ["shm"]
        if routes == "default" and self.mpi_outran_shm:
            carriers.append("mpi")
        self.require(sum(map(self.bytes_over, carriers)) > 0, f"traffic on the {routes} routes")
        return self.carried_by("mpi") if routes == "mpi" else self


class Stalled(AssertionError):
    """A job was stopped at its time-out."""


class Launcher:
    """Runs jobs in a folder of their own, untouched by the user's settings."""

    def __init__(self, folder, host_alone, host=None):
        self.folder = folder
        self.host = host or all_hosts()[0]
        self.host_alone = host_alone
        self.report_path = folder / "report.json"

    def program(self, name):
        """The path of a test program, as it was built for this host. Any other path stays as it is."""
        path = self.host.own(PROGRAMS / name)
        if not path.exists() and "fortran" in path.name:
            pytest.skip(f"{path.name} was not built, as no compiler here takes the host's Fortran modules")
        return path

    def ranks(self, count, program, *arguments, env=None, preload=(LIBRARY,), inside=()):
        """The words that give mpirun `count` ranks of a program, each started by the command prefix `inside`."""
        if self.host_alone:
            if self.host.name.startswith("mpich4") and program in ("requests", "truncation"):
                pytest.skip("MPICH 4.0 alone gives a wrong status for MPI_PROC_NULL, and raises errors on the world")
            preload = [library for library in preload if library != LIBRARY]
            if (PROGRAMS / f"{program}.p" / f"{program}.c.o").exists():
                arguments = ("--host-alone", *arguments)
        preload = [*map(self.host.own, preload), *self.host.helpers] if preload else []
        variables = {"FAIRLEAD_REPORT": self.report_path, "LD_PRELOAD": ":".join(map(str, preload)), **(env or {})}
        assignments = [f"{name}={value}" for name, value in variables.items() if value]
        return ["-np", count, *inside, "env", *assignments, self.program(program), *map(self.host.own, arguments)]

    def launch(self, *groups, host=None, around=(), timeout=TIMEOUT_SECONDS):
        """Runs one job made of groups of ranks(). `host` has Open MPI 4's options, and `around` starts mpirun."""
        command, environment = self.host.launch({**HOST_OPTIONS, **(host or {})}, groups)
        return self.command(*around, *command, env=environment, timeout=timeout)

    def run(self, program, *cases, ranks=2, env=None, **job):
        """Runs a test program: the cases that are named, or else all that need no job of their own."""
        return self.launch(self.ranks(ranks, program, *cases, env=env), **job)

    def skip_unless_the_host_passes(self, program, *cases, host):
        """For what Fairlead leaves to the host, and not every host can do."""
        try:
            status = self.launch(self.ranks(2, program, *cases, preload=[]), host=host, timeout=15).status
        except Stalled:
            pytest.skip(f"the host alone, with {host}, hangs in {cases[0]}")
        if status != 0:
            pytest.skip(f"the host alone, with {host}, fails {cases[0]} with exit status {status}")

    def command(self, *words, env=None, timeout=TIMEOUT_SECONDS):
        """Runs any command. Passing the time-out fails the test, whatever it expects of the job."""
        command = [str(word) for word in words]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("FAIRLEAD_", "OMPI_"))}
        environment = {**inherited, **HOST_ENVIRONMENT, "XDG_CONFIG_HOME": str(self.folder), **(env or {})}
        self.report_path.unlink(missing_ok=True)
        with subprocess.Popen(
            command,
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                (out, err), in_time = process.communicate(timeout=timeout), True
            except subprocess.TimeoutExpired:
                (out, err), in_time = _stop(process), False
            except KeyboardInterrupt:
                _stop(process)
                raise
        job = Job(command, process.returncode, out, err, self.report_path, self.host_alone)
        if not in_time:
            raise Stalled(job.describe(f"the job to end within {timeout} s"))
        return job


def _stop(process):
    """Asks first, so that mpirun ends its ranks, which are in process groups of their own."""
    for request in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, request)
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=5)
    return "", "(its output is still held open)\n"
