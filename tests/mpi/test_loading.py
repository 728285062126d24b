"""Which transports a job loads, and which of their troubles it mentions."""

import pytest
from c_compiler import compile_library
from folders import BUILD

pytestmark = pytest.mark.one_host

# It has no device, and leaves a file behind when it is loaded.
PLUGIN = """
#include <fairlead/transport.h>
#include <stdio.h>
static uint32_t devices(fairlead_reason* why) { sprintf(why->text, "no loft here"); return 0; }
static void unused(void) {}
static fairlead_transport table = {sizeof table, 0, devices, (void*)unused, (void*)unused, (void*)unused,
                                   (void*)unused, (void*)unused, (void*)unused};
static fairlead_plugin plugin = {sizeof plugin, FAIRLEAD_PLUGIN_TRANSPORT, "pigeon", "flies", &table};
const fairlead_plugin* fairlead_plugin_entry(void) { return &plugin; }
__attribute__((constructor)) static void on_load(void) { fclose(fopen("loaded", "w")); }
"""
NETWORK = "links = roce, ethernet"


def install_pigeon(mpi, declaration, *options):
    compile_library(PLUGIN, mpi.folder / "transport-pigeon.so", *options)
    (mpi.folder / "transport-pigeon.conf").write_text(f"format = 1\ncarries = host\n{declaration}\n")
    return {"FAIRLEAD_PLUGIN_PATH": mpi.folder}


@pytest.mark.parametrize(
    ("declaration", "settings", "loads"),
    [
        (NETWORK, {}, False),
        ("links = cxl\npeers = off-node", {"FAIRLEAD_RULES": "any -> shm"}, False),
        ("links = nvlink", {}, True),
        (NETWORK, {"FAIRLEAD_TRANSPORTS": "shm,pigeon"}, True),
        (NETWORK, {"FAIRLEAD_RULES": "off-node -> Pigeon/copy"}, True),
    ],
)
def test_a_job_on_one_node_loads_a_network_only_if_it_is_named(mpi, declaration, settings, loads):
    mpi.run("ring", env={**install_pigeon(mpi, declaration), **settings}).finished().carried_by("shm")
    assert (mpi.folder / "loaded").exists() == loads


def test_without_shared_memory_it_loads_the_networks(mpi):
    settings = {**install_pigeon(mpi, NETWORK), "FAIRLEAD_TRANSPORTS": "^shm,ucx,verbs,cxl"}
    mpi.run("ring", env=settings).succeeded().carried_by("mpi")
    assert (mpi.folder / "loaded").exists()


def test_a_missing_library_is_news_only_if_the_transport_is_named(mpi):
    compile_library("int perch;", mpi.folder / "libloft.so")
    settings = install_pigeon(mpi, "links = pcie", "-Wl,--no-as-needed", "-L", mpi.folder, "-lloft")
    (mpi.folder / "libloft.so").unlink()
    mpi.run("ring", env=settings).succeeded()
    named = mpi.run("ring", env={**settings, "FAIRLEAD_TRANSPORTS": "shm,pigeon"})
    named.finished().said("going without pigeon", "needs libloft.so", times=1)
    assert "needs libloft.so" in mpi.command(BUILD / "apps/fairlead/fairlead", "info", env=settings).out
