"""The rules of the source tree's layout."""

import re

from folders import ROOT

LAYERS = ["base", "topology", "transport", "datatype", "select", "engine", "collective", "host", "interpose"]
# fairlead.h is for MPI programs: its function takes a communicator.
MPI_LAYERS = ("lib/host/", "lib/interpose/", "include/fairlead.h")
BACKENDS = {"shm", "mpi", "ucx", "verbs", "cxl", "nvlink", "pcie"} | {
    folder.name for folder in (ROOT / "backends").iterdir() if folder.is_dir()
}


def sources(*folders):
    """Maps each source file's path to its text, without comments."""
    token = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
    found = {
        str(path.relative_to(ROOT)): token.sub(lambda match: match[1] or "", path.read_text())
        for folder in folders
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".h", ".c", ".cpp", ".def", ".in")
    }
    assert found
    return found


def includes(*folders):
    pattern = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)', re.MULTILINE)
    return [(path, header) for path, text in sources(*folders).items() for header in pattern.findall(text)]


def test_every_folder_of_the_core_has_a_place_in_the_order():
    assert {folder.name for folder in (ROOT / "lib").iterdir() if folder.is_dir()} <= set(LAYERS)


def test_a_folder_uses_only_those_above_it():
    def is_allowed(path, header):
        user, used = path.split("/")[1], header.split("/")[0]
        return used not in ("..", "backends", "plugins", "apps") and used not in LAYERS[LAYERS.index(user) + 1 :]

    assert [pair for pair in includes("lib") if not is_allowed(*pair)] == []


def test_public_headers_use_nothing_of_the_core():
    assert [(path, header) for path, header in includes("include") if header.split("/")[0] in LAYERS] == []


def test_only_host_and_interpose_see_mpi():
    brings_mpi = re.compile(r"(^|/)mpi(-ext)?\.h$|^(host|interpose)/")
    found = includes("include", "lib", "backends", "plugins", "apps/fairlead")
    assert [
        (path, header) for path, header in found if brings_mpi.search(header) and not path.startswith(MPI_LAYERS)
    ] == []


def test_the_core_names_no_backend():
    names = "|".join(BACKENDS)
    # A backend's name as a string, alone or in a list; its namespace; or a header from its folder.
    naming = re.compile(rf'"(?:\w+,)*(?:{names})(?:,\w+)*"|\b(?:{names})::|["<](?:{names})/\w+\.h')
    memory_kinds = '"host", "gpu", "cxl"'
    core = {path: text.replace(memory_kinds, "") for path, text in sources("lib", "include").items()}
    found = [(path, name) for path, text in core.items() for name in naming.findall(text)]
    links = ('"pcie"', '"nvlink"', '"cxl"')  # To the topology, these are kinds of hardware.
    assert [(path, name) for path, name in found if not (path.startswith("lib/topology/") and name in links)] == []


def test_nothing_counts_on_x86():
    """Its strong ordering hides a missing fence, and its vector instructions are not on every processor."""
    product = sources("lib", "backends", "plugins")
    fenced = [path for path, text in product.items() if re.search(r"\b__sync_\w+|_mm_[slm]fence", text)]
    assert fenced == [path for path, text in product.items() if "_mm_stream" in text]  # Which no atomic orders.
    assert [path for path, text in product.items() if "intrin.h>" in text and "__x86_64__" not in text] == []
    assert "-march=" not in (ROOT / "meson.build").read_text()
