"""What an installation offers to other people's builds, once it has been moved."""

import json
import math
import re
import shutil
import subprocess

import pytest
from folders import BUILD
from launcher import Launcher

OPTIONS = {o["name"]: o["value"] for o in json.loads((BUILD / "meson-info" / "intro-buildoptions.json").read_text())}
VERSION = json.loads((BUILD / "meson-info" / "intro-projectinfo.json").read_text())["version"]
HARMONIC_SUM = f"{math.fsum(1 / n for n in range(1, 1_000_001)):.17g}\n"
MPIRUN = {
    "openmpi": "mpirun.openmpi --oversubscribe --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo",
    "mpich": "mpirun.mpich -iface lo",
}

# It names nothing of Fairlead's, so only the way that it is linked brings the library in.
FORTRAN_PROGRAM = """use mpi
integer :: error, words(1000) = 0
call MPI_Init(error)
call MPI_Bcast(words, 1000, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
call MPI_Finalize(error)
end
"""


class User:
    """Has loaded the module, and works in a copy of the installed examples."""

    def __init__(self, prefix, folder):
        shutil.copytree(prefix / "share" / "doc" / "fairlead" / "examples", folder, dirs_exist_ok=True)
        self.prefix, self.folder = prefix, folder

    def attempt(self, script):
        environment = {"MODULEPATH": str(self.prefix / "share" / "modulefiles"), "FAIRLEAD_REPORT": "report.json"}
        load = f'set -e; eval "$(modulecmd bash load fairlead/{VERSION})"; '
        return Launcher(self.folder, False).command("bash", "-c", load + script, env=environment)

    def run(self, script):
        job = self.attempt(script)
        return job.require(job.status == 0 and not job.messages, "quiet success")

    def configure(self, languages, *lines, abi="openmpi"):
        head = ["cmake_minimum_required(VERSION 3.19)", f"project(trial {languages})"]
        (self.folder / "CMakeLists.txt").write_text("\n".join([*head, *lines]))
        return self.attempt(f"rm -rf build; cmake -G Ninja -B build -DMPI_EXECUTABLE_SUFFIX=.{abi}")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packaged")
    subprocess.run(["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", folder], check=True)
    return (folder / OPTIONS["prefix"].lstrip("/")).rename(folder / "moved")


@pytest.fixture
def user(prefix, tmp_path):
    for tool in ("modulecmd", "cmake", "mpicc.openmpi"):
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    return User(prefix, tmp_path)


@pytest.fixture(params=MPIRUN)
def abi(request, prefix):
    if not (prefix / OPTIONS["libdir"] / f"libfairlead-{request.param}.so").exists():
        pytest.skip(f"Fairlead was not built for {request.param}")
    return request.param


def test_no_package_file_names_the_first_prefix_or_the_build(prefix):
    files = [path for pattern in ("*.pc", "*.cmake", VERSION, "*.1") for path in prefix.rglob(pattern)]
    assert len(files) >= 7
    stale = re.compile(rf"(?<![\w}}]){re.escape(OPTIONS['prefix'])}|{re.escape(str(BUILD.parent))}|@\w+@")
    assert [path.name for path in files if stale.search(path.read_text())] == []


def test_the_module_finds_everything_and_unloads(user, prefix):
    out = user.run("command -v fairlead; pkg-config --modversion fairlead; fairlead --version; echo $MANPATH").out
    *lines, pages = out.splitlines()
    assert lines == [f"{prefix}/bin/fairlead", VERSION, f"fairlead {VERSION}"]
    assert pages.startswith(f"{prefix}/share/man:") and "" in pages.split(":")
    unloaded = user.run('eval "$(modulecmd bash unload fairlead)"; unset MODULEPATH; env').out
    assert str(prefix) not in unloaded


def test_a_link_to_the_module_file_leads_to_the_prefix(user, prefix):
    script = f"""eval "$(modulecmd bash unload fairlead)"
    ln -s {prefix}/share/modulefiles/fairlead/{VERSION} linked
    eval "$(modulecmd bash load ./linked)"; command -v fairlead"""
    assert user.run(script).out == f"{prefix}/bin/fairlead\n"


def test_the_man_page_has_every_command_and_option(user, prefix):
    page = (prefix / "share" / "man" / "man1" / "fairlead.1").read_text().replace("\\-", "-")
    sections = dict(re.findall(r"^\.SS fairlead (\w+)\n(.*?)(?=^\.S[SH])", page, re.MULTILINE | re.DOTALL))
    commands = re.findall(r"^  (\w+)  ", user.run("fairlead --help").out.split("Subcommands:")[1], re.MULTILINE)
    assert sorted(sections) == sorted(commands)
    for command, section in sections.items():
        options = re.findall(r"^  (?:-\w,)?(--[\w-]+)", user.run(f"fairlead {command} --help").out, re.MULTILINE)
        assert set(re.findall(r"--[\w-]+", section)) == set(options) - {"--help"}, command


def test_linking_by_pkg_config(user, abi):
    user.run(f"mpicc.{abi} linking/harmonic.c $(pkg-config --cflags --libs fairlead-{abi}) -o harmonic")
    assert user.run(f"{MPIRUN[abi]} -np 3 ./harmonic").carried_by("shm").out == HARMONIC_SUM


def test_linking_by_cmake(user, abi):
    user.run(f"cmake -G Ninja -S linking -B build -DMPI_C_COMPILER=mpicc.{abi}; cmake --build build")
    assert user.run(f"{MPIRUN[abi]} -np 2 build/harmonic").carried_by("shm").out == HARMONIC_SUM


def test_linking_fortran_by_cmake(user, abi):
    if not shutil.which("gfortran"):
        pytest.skip("gfortran is not installed")
    (user.folder / "plain.f90").write_text(FORTRAN_PROGRAM)
    lines = ["find_package(Fairlead REQUIRED)", "add_executable(plain plain.f90)"]
    job = user.configure("Fortran", *lines, "target_link_libraries(plain MPI::MPI_Fortran Fairlead::fairlead)", abi=abi)
    job.require(job.status == 0, "CMake to succeed")
    user.run(f"cmake --build build; {MPIRUN[abi]} -np 2 build/plain").carried_by("shm")


@pytest.mark.parametrize(
    ("wish", "complaint"),
    [
        (f"{VERSION} EXACT COMPONENTS plugin openmpi OPTIONAL_COMPONENTS pigeon", None),
        ("0.0...99 COMPONENTS plugin", None),
        (f"0.0...<{VERSION} COMPONENTS plugin", "compatible"),
        ("99 COMPONENTS plugin", "compatible"),
        ("COMPONENTS pigeon", "There is no Fairlead::pigeon"),
        ("", "no MPI was found"),
    ],
)
def test_cmake_versions_and_components(user, wish, complaint):
    job = user.configure("NONE", f"find_package(Fairlead {wish} REQUIRED)")
    job.require(complaint in " ".join(job.err.split()) and job.status != 0 if complaint else job.status == 0, complaint)


BUILD_EXAMPLE = "cc -O2 -Wall -Wextra -Werror -shared -fPIC $(pkg-config --cflags fairlead-plugin) -o transport-unix.so"


@pytest.fixture
def author(user):
    if not (user.prefix / "bin" / "fairlead-conformance").exists():
        pytest.skip("the conformance suite is not installed")
    return user


def test_the_example_transport_conforms_and_carries_a_job(author):
    out = author.run(f"cd transport; {BUILD_EXAMPLE} unix.c; fairlead-conformance transport-unix.so").out
    assert "OK ] Device/Carrying.CarriesEverySize" in out
    ring = BUILD / "tests" / "mpi" / "programs" / "ring"
    settings = "FAIRLEAD_PLUGIN_PATH=$PWD/transport FAIRLEAD_TRANSPORTS=unix"
    author.run(f"{settings} {MPIRUN['openmpi']} -np 3 fairlead run {ring}").finished().carried_by("unix")


@pytest.mark.parametrize(
    ("right", "wrong", "status", "complaint"),
    [
        ("(size_t)(bytes - header_bytes)", "(size_t)(bytes - header_bytes) | 1", 1, "FAILED"),
        (".poll = poll_rail", ".poll = 0 ? poll_rail : NULL", 2, "lacks"),
        ("(void)why;\n  return 1;", 'strcpy(why->text, "unplugged");\n  return 0;', 77, "unplugged"),
    ],
    ids=["wrong_length", "no_poll", "no_device"],
)
def test_the_conformance_suite_tells_a_bad_transport(author, right, wrong, status, complaint):
    source = (author.folder / "transport" / "unix.c").read_text()
    assert right in source
    (author.folder / "bad.c").write_text(source.replace(right, wrong))
    job = author.attempt(f"{BUILD_EXAMPLE} bad.c; fairlead-conformance transport-unix.so --gtest_filter='*EverySize*'")
    job.require(job.status == status and complaint in job.out + job.err, f"status {status} and '{complaint}'")
