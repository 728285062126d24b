"""Emulated machines with real kernel drivers, made by tests/rigs. A test that cannot have them is skipped."""

import contextlib
import fcntl
import filecmp
import functools
import itertools
import os
import platform
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from folders import ROOT
from launcher import HOST_ENVIRONMENT, RIGS, TIMEOUT_SECONDS, Job, Launcher, Stalled

OUT = Path("/run/out")  # Where a guest sees the one folder that it may write.
TOOLS = ["qemu-system-x86_64", "busybox", "cpio", "modprobe", "ndctl", "rdma"]
# The host MPI keeps to the second cable, which leaves the first to the device under test.
OVER_ETH1 = {
    "btl": "self,vader,tcp",
    "oob_tcp_if_include": "eth1",
    "btl_tcp_if_include": "eth1",
    "plm_rsh_agent": RIGS / "inside" / "rsh",
}


def _missing():
    if platform.machine() != "x86_64":
        return "they run this machine's programs, which are not for x86-64"
    for tool in TOOLS:
        if not shutil.which(tool, path=f"{os.environ['PATH']}:/usr/sbin:/sbin"):
            return f"{tool} is not installed"
    version = subprocess.run([TOOLS[0], "--version"], capture_output=True, text=True, check=True).stdout
    if [int(part) for part in re.findall(r"\d+", version)[:2]] < [7, 2]:
        return "QEMU is older than 7.2"
    return None


@functools.cache
def prepared_kernel():
    """The kernel's folder, and why there can be no guests, if so."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("RIG_KERNEL") or cache / "fairlead" / "kernel")
    if missing := _missing():
        return folder, missing
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as held:
        lock = os.open(folder, os.O_RDONLY)
        held.callback(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (folder / "initrd.cpio").exists() and (
            os.environ.get("RIG_KERNEL") or filecmp.cmp(folder / "initrd" / "init", RIGS / "inside" / "init")
        ):
            return folder, None
        made = subprocess.run([RIGS / "make-kernel", folder], capture_output=True, text=True, timeout=900, check=False)
    return folder, None if made.returncode == 0 else f"their kernel cannot be made: {made.stderr[-300:].strip()}"


def rig_environment(out, seconds):
    """The settings of a rig whose guests write to `out`. Skips the test if this machine can have no guests."""
    folder, refusal = prepared_kernel()
    if refusal:
        pytest.skip(f"no guests here, as {refusal}")
    return {"RIG_KERNEL": str(folder), "RIG_OUT": str(out), "RIG_TIMEOUT": str(seconds)}


def in_one_guest(rig, out, *command, timeout=TIMEOUT_SECONDS):
    """Boots `guest`, `guest-cxl` or `guest-numa` for one command. Its output, errors included, is the job's `out`."""
    return Launcher(out, False).command(RIGS / rig, *command, env=rig_environment(out, timeout), timeout=timeout + 10)


class GuestPair(Launcher):
    """Guests a and b, which stay up for many commands. They cache this machine's files, and so miss later changes."""

    def __init__(self, folder, rig):
        super().__init__(folder, host_alone=False)
        self.rig = rig
        self.report_path = OUT / "report.json"
        self.numbers = itertools.count()

    def on_both(self, program, *arguments, on_a=1, on_b=1, host=None, timeout=TIMEOUT_SECONDS, **ranks):
        """Runs an MPI job over both guests. `ranks` is as for Launcher.ranks."""
        groups = [
            ["-H", f"{name}:{count}", *self.ranks(count, program, *arguments, **ranks)]
            for name, count in (("a", on_a), ("b", on_b))
        ]
        (self.folder / self.report_path.name).unlink(missing_ok=True)
        return self.launch(*groups, host={**OVER_ETH1, **(host or {})}, timeout=timeout)

    def melt(self, **ranks):
        """Runs LAMMPS briefly, on enough atoms for messages of over 4 KiB. Returns the job and its results."""
        script = (ROOT / "apps" / "inputs" / "melt.lmp").read_text()
        script = script.replace("0 3 0 3 0 3", "0 6 0 6 0 6").replace("thermo 25000", "thermo 5")
        (self.folder / "melt.lmp").write_text(script.replace("run 100000", "run 10"))
        dump = self.folder / "final.dump"
        dump.unlink(missing_ok=True)
        job = self.on_both(shutil.which("lmp"), "-in", OUT / "melt.lmp", "-log", "none", **ranks)
        job.require(job.status == 0 and not job.messages, "LAMMPS to finish quietly")
        steps = job.out[job.out.index("Step") : job.out.index("Loop time")]
        return job, steps + dump.read_text()

    def command(self, *words, env=None, timeout=TIMEOUT_SECONDS, on="a"):
        """Runs a command in one guest, in the folder OUT, which is `folder` here."""
        command = [str(word) for word in words]
        variables = [f"{name}={value}" for name, value in {**HOST_ENVIRONMENT, **(env or {})}.items()]
        files = self.folder / f"job-{next(self.numbers)}"
        script = shlex.join(["timeout", "--kill-after=5", str(timeout), "env", *variables, *command])
        files.with_suffix(".sh").write_text(f"cd {OUT} && exec {script}\n")
        report = self.folder / self.report_path.name
        line = os.open(self.folder / f"{on}.in", os.O_WRONLY | os.O_NONBLOCK)
        os.write(line, f"run {files.name}\n".encode())
        os.close(line)
        status = int(self.await_file(files.with_suffix(".status"), timeout + 30))
        out, err = (files.with_suffix(suffix).read_text(errors="replace") for suffix in (".stdout", ".stderr"))
        job = Job(command, status, out, err, report, self.host_alone)
        if status == 124:
            raise Stalled(job.describe(f"the job to end within {timeout} s"))
        return job

    def shell(self, script, on="ab"):
        """Runs a line of shell, which must succeed, in each of the guests named."""
        for name in on:
            job = self.command("sh", "-ec", script, on=name)
            job.require(job.status == 0, f"success on {name}")

    def await_file(self, path, seconds):
        """What a guest writes to `path`."""
        deadline = time.monotonic() + seconds
        while not (path.exists() and (text := path.read_text())):
            if self.rig.poll() is not None or time.monotonic() > deadline:
                logs = [log for kind in ("log", "console") for log in sorted(self.folder.glob(f"*.{kind}"))]
                said = "".join(f"{log.name}:\n{log.read_text(errors='replace')[-3000:]}" for log in logs)
                raise Stalled(f"the guests did not write {path.name}\n{said}")
            time.sleep(0.05)
        return text


@contextlib.contextmanager
def guest_pair(folder, *options, lifetime_seconds=1800):
    """Boots tests/rigs/guest-pair with these options. Booting is slow, so give its fixture the scope of a module."""
    environment = {**os.environ, **rig_environment(folder, lifetime_seconds)}
    # The guests end when the pipe on standard input closes, and so even if pytest is killed.
    tethered = ["bash", "-c", '{ read -r; kill 0; } <&0 & exec "$@" </dev/null', "bash"]
    command = [*tethered, RIGS / "guest-pair", *options, "sh", "-c", f"echo up >{OUT}/up.flag && exec sleep infinity"]
    with (
        (folder / "rig.log").open("w") as log,
        subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
        ) as rig,
    ):
        pair = GuestPair(folder, rig)
        pair.await_file(folder / "up.flag", 2 * TIMEOUT_SECONDS)
        yield pair
