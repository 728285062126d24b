"""The ucx transport over TCP, on the hosts of tests/rigs/netns."""

import json
import re

import pytest
from c_compiler import compile_library
from folders import BUILD
from launcher import RIGS, usable

PLUGIN = BUILD / "backends" / "ucx" / "transport-ucx.so"
HOST_OPTIONS = {
    "btl": "self,vader,tcp",
    "oob_tcp_if_include": "e0",
    "btl_tcp_if_include": "e0",
    "plm_rsh_agent": RIGS / "netns-rsh",
}
HOST_OVER_UCX = {"pml": "ucx", "btl": "self", "pml_ucx_tls": "any", "pml_ucx_devices": "any"}
ONLY_UCX = {"FAIRLEAD_TRANSPORTS": "ucx", "UCX_TLS": "tcp,self"}

pytestmark = [pytest.mark.one_host, pytest.mark.skipif(not PLUGIN.exists(), reason="ucx was not built")]


def rig():
    """With a container bridge and a link that is down, which must do no harm."""
    return usable("env", "DEAD_ENDS=1", RIGS / "netns")


def on_two_hosts(mpi, program, *cases, on_b=1, env=None, host=None):
    env = {**ONLY_UCX, **(env or {})}
    a = ["-H", "a:1", *mpi.ranks(1, program, *cases, env=env)]
    b = ["-H", f"b:{on_b}", *mpi.ranks(on_b, program, *cases, env=env)]
    job = mpi.launch(a, b, host={**HOST_OPTIONS, **(host or {})}, around=rig())
    return job.require(not re.search(r"UCX +(WARN|ERROR)", job.out + job.err), "no line of UCX's log")


def surveyed(mpi, env):
    """What `fairlead info` says of the plugin."""
    job = mpi.command(*rig(), BUILD / "apps/fairlead/fairlead", "info", "--json", env=env)
    return next(plugin for plugin in json.loads(job.out)["plugins"] if plugin["name"] == "ucx")


@pytest.mark.parametrize(("program", "devices"), [("conformance/conformance", "e0"), ("unit/ucx_test", "e0,e1")])
@pytest.mark.default_host
def test_the_plugin_alone(mpi, program, devices):
    env = {"UCX_TLS": "tcp", "UCX_NET_DEVICES": devices}
    job = mpi.command(*rig(), BUILD / "tests" / program, PLUGIN, "--gtest_brief=1", env=env)
    job.require(job.status == 0 and re.search(r"PASSED +\] [1-9]", job.out), "every case to pass")


@pytest.mark.parametrize("program", ["send_modes", "truncation", "datatypes", "random_traffic"])
def test_programs(mpi, program):
    on_two_hosts(mpi, program).succeeded().carried_by("ucx")


def test_large_messages_are_read_in_place(mpi):
    job = on_two_hosts(mpi, "ring", on_b=2, env={"FAIRLEAD_RULES": "size>=16KiB -> read"}).succeeded().carried_by("ucx")
    job.require(any(route["protocol"] == "read" and route["bytes"] for route in job.report["routes"]), "reads")


@pytest.mark.every_host
def test_the_host_may_use_ucx_too(mpi):
    on_two_hosts(mpi, "ring", env={"UCX_NET_DEVICES": "e1"}, host=HOST_OVER_UCX).succeeded().carried_by("ucx")


@pytest.mark.parametrize(
    ("env", "offered"),
    [
        ({"UCX_TLS": "all"}, {"e0", "e1", "docker0"}),
        ({"UCX_TLS": "^ib", "UCX_NET_DEVICES": "e1,lo,down0"}, {"e1"}),
        ({"UCX_TLS": "sm,tcp", "UCX_NET_DEVICES": "^e0,docker0"}, {"e1"}),
    ],
)
def test_it_offers_the_live_devices_that_ucx_settings_allow(mpi, env, offered):
    assert {device["name"] for device in surveyed(mpi, env)["devices"]} == offered


@pytest.mark.parametrize(("name", "value"), [("UCX_TLS", "^tcp"), ("UCX_NET_DEVICES", "mlx5_9:1")])
def test_it_names_the_setting_that_leaves_no_device(mpi, name, value):
    assert f"{name}={value}" in surveyed(mpi, {"UCX_TLS": "all", name: value})["problem"]


@pytest.fixture
def another_release(mpi):
    """Settings that load the real UCT from beside a UCP that claims to be release 1.999."""
    folder = mpi.folder / "ucx"
    folder.mkdir()
    (uct,) = re.findall(r"libuct\.so\.0 => (\S+)", mpi.command("ldd", PLUGIN).out)
    (folder / "libuct.so.0").symlink_to(uct)
    source = "void ucp_get_version(int* a, int* b, int* c) { *a = 1, *b = 999, *c = 0; }"
    compile_library(source, folder / "libucp.so.0")
    return {"LD_LIBRARY_PATH": str(folder)}


@pytest.mark.default_host
def test_another_release_of_ucx_is_named_and_left_alone(mpi, another_release):
    plugin = surveyed(mpi, another_release)
    assert "this process has UCX 1.999" in plugin["problem"]
    env = {**another_release, "FAIRLEAD_TRANSPORTS": "ucx,mpi"}
    on_two_hosts(mpi, "ring", env=env).finished().said("going without ucx", "UCX 1.999").carried_by("mpi")
