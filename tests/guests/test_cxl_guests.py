"""`cxl` on the kernel's DAX and CXL drivers, and buffers in a memory-only NUMA node."""

import json
import os
import re
import shlex
import shutil

import pytest
from folders import BUILD
from guests import OUT, guest_pair, in_one_guest
from launcher import HOST_ENVIRONMENT, TIMEOUT_SECONDS, Job, Launcher

DEVICE = "/dev/dax0.0"
PLUGIN = BUILD / "backends" / "cxl" / "transport-cxl.so"
COMMAND = BUILD / "apps" / "fairlead" / "fairlead"
CONFORMANCE = [BUILD / "tests" / "conformance" / "conformance", PLUGIN, "--gtest_brief=1"]
NAMED = {"FAIRLEAD_CXL_PATH": DEVICE}
ONLY_CXL = {"FAIRLEAD_TRANSPORTS": "cxl"}

pytestmark = pytest.mark.skipif(not PLUGIN.exists(), reason="cxl was not built")


def conforms(job):
    job.require(job.status == 0 and re.search(r"PASSED +\] [1-9]", job.out), "every case to pass")


def listed(info):
    return {(memory["kind"], memory["name"]): memory for memory in info["far_memory"]}


def cxl_in(info):
    return next(plugin for plugin in info["plugins"] if plugin["name"] == "cxl")


class Script(Launcher):
    """Gives the line of shell that would start a job in a guest."""

    def __init__(self):
        super().__init__(OUT, host_alone=False)

    def command(self, *words, **_):
        return shlex.join(["env", *(f"{name}={value}" for name, value in HOST_ENVIRONMENT.items()), *map(str, words)])


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with guest_pair(tmp_path_factory.mktemp("guests"), "--dax") as booted:
        booted.unlabelled = json.loads(booted.command(COMMAND, "info", "--json").out)
        job = booted.on_both("random_traffic", env={**NAMED, **ONLY_CXL, "TRAFFIC_ROUNDS": "6"})
        job.succeeded().carried_by("cxl")
        yield booted


def test_random_traffic_labels_the_device_that_was_named(pair):
    assert listed(pair.unlabelled)["DAX device", DEVICE]["bytes"] > 200 << 20
    assert "label" in cxl_in(pair.unlabelled)["problem"]
    assert cxl_in(json.loads(pair.command(COMMAND, "info", "--json", on="b").out))["works"]


def test_conformance_between_the_guests(pair):
    suite, plugin, brief = CONFORMANCE
    pair.shell(f"busybox nc -l -p 7000 -e {suite} {plugin} --far >far.log 2>&1 &", on="b")
    near = f"until command exec 0<>/dev/tcp/b/7000; do sleep 0.1; done; exec {suite} {plugin} --near {brief}"
    conforms(pair.command("bash", "-c", near, timeout=5 * TIMEOUT_SECONDS))


@pytest.mark.skipif(not shutil.which("lmp"), reason="LAMMPS is not installed")
def test_lammps_finds_the_labelled_device_and_gets_the_hosts_results(pair):
    job, results = pair.melt(env=ONLY_CXL)
    job.carried_by("cxl")
    assert results == pair.melt(preload=[])[1]


def test_the_type_3_device(tmp_path):
    # QEMU emulates each access to it, so this takes a small part of it, and unless asked, the cases that move little.
    is_whole = bool(os.environ.get("TEST_WHOLE_CXL_SUITE"))
    cases = "*" if is_whole else "*Bookkeeping*:*AfterBeingFull*:*NotConnected*:*Reopened*"
    script = f"""
        ndctl create-namespace -f -e namespace0.0 -m devdax -M mem -s 16M >/dev/null
        export FAIRLEAD_CXL_PATH=$(echo /dev/dax*) FAIRLEAD_CXL_FLUSH=always
        {COMMAND} info --json >{OUT}/info.json
        {shlex.join(map(str, CONFORMANCE))} '--gtest_filter={cases}' --gtest_output=json:{OUT}/cases.json
        TEST_DAX_DEVICE_TO_UNBIND=$FAIRLEAD_CXL_PATH {BUILD}/tests/cxl/cxl_test '--gtest_filter=Device.*'
    """
    job = in_one_guest("guest-cxl", tmp_path, "sh", "-ec", script, timeout=3 * TIMEOUT_SECONDS)
    conforms(job)
    job.require("OK ] Device.ThatIsTakenAway" in job.out, "a job to outlive the device's driver")
    assert listed(json.loads((tmp_path / "info.json").read_text()))["CXL region", "region0"]["bytes"] == 256 << 20


@pytest.mark.skipif(not os.environ.get("TEST_WHOLE_CXL_SUITE"), reason="TEST_WHOLE_CXL_SUITE is not set")
def test_a_device_that_is_system_memory_is_refused_with_the_cure(tmp_path):
    script = f"""
        modprobe kmem
        echo offline >/sys/devices/system/memory/auto_online_blocks
        echo dax0.0 >/sys/bus/dax/drivers/device_dax/unbind
        echo dax0.0 >/sys/bus/dax/drivers/kmem/new_id
        FAIRLEAD_CXL_PATH={DEVICE} {COMMAND} info --json >{OUT}/info.json
    """
    job = in_one_guest("guest-cxl", tmp_path, "sh", "-ec", script, timeout=2 * TIMEOUT_SECONDS)
    job.require(job.status == 0, "the device to become system memory")
    info = json.loads((tmp_path / "info.json").read_text())
    assert "NUMA node" in listed(info)["DAX device", DEVICE]["details"]
    assert "daxctl reconfigure-device --mode=devdax" in cxl_in(info)["problem"]


def test_a_memory_only_node(tmp_path):
    env = {"FAIRLEAD_TRANSPORTS": "shm,mpi", "FAIRLEAD_RULES": "cxl-memory -> mpi; any -> shm"}
    script = f"{COMMAND} info --json >{OUT}/info.json; {Script().run('slow_memory', env=env)}"
    guest = in_one_guest("guest-numa", tmp_path, "sh", "-ec", script, timeout=2 * TIMEOUT_SECONDS)
    job = Job(guest.command, guest.status, guest.out, guest.out, tmp_path / "report.json", host_alone=False)
    job.succeeded().carried_by("shm", "mpi")
    assert job.bytes_over("mpi") == job.payload
    assert "250 ns" in listed(json.loads((tmp_path / "info.json").read_text()))["memory-only node", "node1"]["details"]
