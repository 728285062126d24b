"""The MPIs that the build has found, and how each starts a job.

Tests describe a job in the words of Open MPI 4: its options, and groups of ranks that begin with -H and -np. The other
hosts translate those.
"""

import functools
import itertools
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from folders import BUILD

LIBRARY = BUILD / "lib" / "interpose" / "libfairlead.so"
PROGRAMS = BUILD / "tests" / "mpi" / "programs"


def joined(groups):
    return [word for group in groups for word in (":", *group)][1:]


@dataclass(frozen=True)
class Host:
    name: str
    abi: str
    library: Path
    wrapper: Path
    suffix: str

    def tool(self, name):
        """mpirun or the like."""
        return self.wrapper.with_name(self.wrapper.name.replace("mpicc", name))

    @property
    def compiler(self):
        """The wrapper may name a compiler that is not installed, and not tell programs where its libraries are."""
        return ["env", "OMPI_CC=cc", "MPICH_CC=cc", self.wrapper, f"-Wl,-rpath,{self.shared_library.parent}"]

    @functools.cached_property
    def shared_library(self):
        listing = subprocess.run(["ldd", self.own(PROGRAMS / "ring")], capture_output=True, text=True, check=True)
        return Path(re.findall(r"libmpi(?:ch)?\.so\S* => (\S+)", listing.stdout)[0])

    def own(self, path):
        """This host's form of the library, or of what is in PROGRAMS. Anything else stays as it is."""
        if path == LIBRARY:
            return self.library
        if isinstance(path, Path) and path.parent == PROGRAMS and not path.stem.endswith(self.suffix):
            return path.with_stem(path.stem + self.suffix)
        return path

    def skip_if_it_needs_dev_shm(self):
        if self.name.startswith("mpich4"):
            pytest.skip("MPICH 4's own MPI_Init dies of SIGBUS with no room in /dev/shm")

    def killed_statuses(self, errors):
        """What the launcher may exit with when a rank has had SIGKILL, given its standard error."""
        if self.abi == "mpich":  # MPICH 5's may name the signal that it sent the survivors.
            return [9, 15] if self.name.startswith("mpich5") else [9]
        if "PMIx_server_finalize" in errors:  # Open MPI 4's can crash on its way out, if a rank dies while it connects.
            return [139]
        # Under Open MPI 5, a survivor may abort over its closed socket before the launcher sees the death.
        return [137, 14] if "An error occurred in Socket closed" in errors else [137]

    @property
    def helpers(self):
        """Libraries that every rank preloads."""
        return []

    def environment(self, options):
        """What gives these options to a program with no launcher."""
        return {f"OMPI_MCA_{name}": str(value) for name, value in options.items()}

    def launch(self, options, groups):
        """The command, and its environment."""
        flags = [word for option in options.items() for word in ("--mca", *option)]
        return [self.tool("mpirun"), *flags, *joined(groups)], {}


class OpenMpi5(Host):
    def translated(self, options):
        options = {name: value for name, value in options.items() if not name.startswith(("hwloc", "rmaps", "odls"))}
        if options.pop("btl_vader_single_copy_mechanism", None):
            options["smsc"] = "^cma,xpmem,knem"
        renamed = {"romio321": "romio341", "pt2pt": "rdma"}
        return {name: renamed.get(value, str(value).replace("vader", "sm")) for name, value in options.items()}

    def environment(self, options):
        return super().environment(self.translated(options))

    def launch(self, options, groups):
        options = dict(options)
        flags = ["--map-by", ":OVERSUBSCRIBE", "--bind-to", "none"]
        # It refuses the loopback interface for its daemons, but a job on one node has none.
        if (interface := options.pop("oob_tcp_if_include")) != "lo":
            flags += ["--prtemca", "prte_if_include", interface]
        if "plm_rsh_agent" in options:
            flags += ["--prtemca", "plm_ssh_agent", options.pop("plm_rsh_agent")]
        if options.pop("orte_enable_recovery", None):
            flags += ["--runtime-options", "recoverable"]
        return [self.tool("mpirun"), *flags, *joined(groups)], self.environment(options)


class Mpich(Host):
    @property
    def helpers(self):
        return [PROGRAMS / "libmpich_options.so"]

    def environment(self, options):
        transports = options["btl"].replace("vader", "sm") if options["pml"] == "ob1" else "self,tcp"
        environment = {"HOST_UCX_TLS": transports, "HOST_UCX_NET_DEVICES": options["btl_tcp_if_include"]}
        if "btl_vader_single_copy_mechanism" in options:
            environment |= {"HOST_UCX_TLS": transports.replace("sm", "posix"), "MPIR_CVAR_CH4_CMA_ENABLE": "0"}
        if "sm" not in transports:
            environment["HOST_AVOIDS_DEV_SHM"] = "1"
        if "tcp" in transports and self.name.startswith("mpich4"):
            environment["HOST_SKIPS_DISCONNECT"] = "1"
        if options["mpi_yield_when_idle"] == "1":
            environment["HOST_YIELDS"] = "1"
        network = {"MPIR_CVAR_CH4_NETMOD": options.get("mtl", "ucx")}
        if "mtl" in options:
            network |= {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": options["btl_tcp_if_include"]}
        return {**environment, **network, "LD_PRELOAD": str(self.helpers[0])}

    def launch(self, options, groups):
        flags = ["-iface", options["oob_tcp_if_include"]]
        if "plm_rsh_agent" in options:
            # Hydra deals the ranks out over one list for the whole job.
            # A host that is named twice is two nodes to it.
            places = [
                name if "," in name else f"{name.split(':')[0]}:{sum(group[3] for group in same)}"
                for name, same in itertools.groupby(groups, key=lambda group: group[1])
            ]
            flags += ["-launcher", "rsh", "-launcher-exec", options["plm_rsh_agent"], "-hosts", ",".join(places)]
            groups = [group[2:] for group in groups]
        else:
            flags += ["-launcher", "fork", "-hosts", "localhost"]
        return [self.tool("mpirun"), *flags, *joined(groups)], self.environment(options)


@functools.cache
def all_hosts():
    """The default MPI comes first."""
    listing = PROGRAMS / "mpis.txt"
    lines = listing.read_text().splitlines() if listing.exists() else [f"openmpi4\topenmpi\t{LIBRARY}\tmpicc"]
    hosts: list[Host] = []
    for name, abi, library, wrapper in (line.split("\t") for line in lines):
        kind = Mpich if abi == "mpich" else Host if name.startswith("openmpi4") else OpenMpi5
        hosts.append(kind(name, abi, Path(library), Path(wrapper), f"-{name}" if hosts else ""))
    return hosts
