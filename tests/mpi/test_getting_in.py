"""How the library gets into a program, and what it does where it does not belong."""

import json
import re
import shlex
from pathlib import Path

import pytest
from folders import BUILD, ROOT
from hosts import all_hosts
from launcher import HOST_OPTIONS, LIBRARY, PROGRAMS, Launcher

SOURCES = Path(__file__).parent / "programs"
COMMAND = BUILD / "apps" / "fairlead" / "fairlead"
TITLES = {"openmpi": "Open MPI", "mpich": "MPICH"}


@pytest.mark.any_mpi
@pytest.mark.parametrize("binding", ["mpif_h", "use_mpi", "use_mpi_f08"])
def test_fortran(mpi, binding):
    mpi.run(f"from_fortran_{binding}").succeeded().took("default")


@pytest.mark.any_mpi
def test_cxx(mpi):
    mpi.run("from_cxx").succeeded().took("default")


@pytest.mark.any_mpi
def test_python(mpi):
    if mpi.host.abi != "openmpi":
        pytest.skip("Debian's mpi4py is built for Open MPI")
    env = {"LD_LIBRARY_PATH": mpi.host.shared_library.parent}
    mpi.run("/usr/bin/python3", SOURCES / "from_python.py", env=env).succeeded().took("default")


@pytest.mark.any_mpi
def test_a_profiler_in_front_sees_the_programs_calls_and_no_others(mpi):
    ranks = mpi.ranks(2, "ring", "messages_of_all_sizes_go_round", preload=[PROGRAMS / "libprofiler.so", LIBRARY])
    job = mpi.launch(ranks).succeeded().took("default")
    assert "profiled 2 inits, 32 isends, 32 waits" in job.out


def test_a_program_started_with_no_launcher(mpi):
    env = mpi.host.environment(HOST_OPTIONS)
    env.update(LD_PRELOAD=str(mpi.host.library), FAIRLEAD_REPORT=str(mpi.report_path))
    assert mpi.command(mpi.program("ring"), env=env).succeeded().report["format"] == 1


def test_a_shell_is_left_as_it_was(mpi):
    script = "grep -E '^(Sig(Cgt|Ign)|Threads)' /proc/$$/status; ls /proc/$$/fd; echo maps; cat /proc/$$/maps; exit 3"
    settings = {"FAIRLEAD_REPORT": str(mpi.report_path), "FAIRLEAD_SUMS": "wrong", "FAIRLEAD_UNKNOWN": "1"}
    plain = mpi.command("bash", "-c", script)
    preloaded = mpi.command("bash", "-c", script, env={"LD_PRELOAD": str(mpi.host.library), **settings})
    assert (preloaded.status, preloaded.err) == (3, "")
    assert preloaded.out.split("maps")[0] == plain.out.split("maps")[0]
    assert not mpi.report_path.exists()

    def libraries(job):
        return set(re.findall(r"/([\w+-]+)\.so[.\d]*$", job.out, re.MULTILINE))

    assert {mpi.host.library.stem} == libraries(preloaded) - libraries(plain) - {"libstdc++", "libgcc_s", "libm"}


def test_the_launcher_and_a_wrapper_script_may_have_the_library_too(mpi):
    ranks = mpi.ranks(2, "ring", preload=[], inside=["sh", "-c", '"$@"; exit', "sh"])
    mpi.launch(ranks, around=["env", f"LD_PRELOAD={mpi.host.library}"]).succeeded().took("default")


def another_abi(mpi):
    other = next((host for host in all_hosts() if host.abi != mpi.host.abi), None)
    return other or pytest.skip("the build has found MPIs of one ABI only")


@pytest.mark.parametrize(("program", "ranks"), [("send_modes", 2), ("communicators", 3), ("from_fortran_mpif_h", 2)])
def test_the_wrong_library_says_so_once_and_passes_every_call_on(mpi, program, ranks):
    other = another_abi(mpi)
    ranks = mpi.ranks(ranks, program, "--host-alone", preload=[str(other.library)])
    job = mpi.launch(ranks).finished().said(times=1)
    job.said(f"built for {TITLES[other.abi]}", f"uses {TITLES[mpi.host.abi]}", f"libfairlead-{mpi.host.abi}.so")


@pytest.mark.parametrize("program", ["file_io", "mpi_4", "from_fortran_mpif_h"])
def test_the_wrong_library_hands_its_calls_to_the_right_one_behind_it(mpi, program):
    ranks = mpi.ranks(2, program, preload=[str(another_abi(mpi).library), LIBRARY])
    mpi.launch(ranks, host={"io": "romio321"}).succeeded().took("default")


@pytest.mark.parametrize("program", ["ring", "from_fortran_mpif_h"])
def test_fairlead_run_gives_a_program_the_one_library_of_its_mpi(mpi, program):
    job = mpi.command(
        "env", "LD_DEBUG=files", COMMAND, "run", mpi.program(program), env=mpi.host.environment(HOST_OPTIONS)
    )
    assert set(re.findall(r"file=\S*/(libfairlead\S*\.so)", job.err)) == {mpi.host.library.name}


@pytest.mark.parametrize("hints", [[], ["-u", "OMPI_COMM_WORLD_RANK", "-u", "MPI_LOCALRANKID"]], ids=["hints", "none"])
def test_fairlead_run_serves_a_script_that_loads_its_mpi_late(mpi, hints):
    script = [COMMAND, "run", "/usr/bin/python3", SOURCES / "loads_late.py", mpi.host.shared_library]
    mpi.launch(mpi.ranks(2, "/usr/bin/env", *hints, *script, preload=[])).succeeded().carried_by("shm")


def test_info_lists_the_library_of_each_host(mpi):
    job = mpi.launch(["-np", 1, COMMAND, "info", "--json"])
    assert json.loads(job.out)["libraries"] == {host.abi: str(host.library.resolve()) for host in all_hosts()}


def test_a_function_that_the_host_lacks_ends_the_job_with_its_name(mpi):
    name = "MPI_Buffer_flush" if mpi.host.abi == "mpich" else "MPI_Isendrecv"
    if name in exported(mpi, mpi.host.shared_library):
        pytest.skip("this host has every function that the library exports")
    ranks = mpi.ranks(1, "/usr/bin/python3", SOURCES / "loads_late.py", mpi.host.shared_library, name)
    mpi.launch(ranks).failed().said(name, "too old")


@pytest.mark.parametrize("has_library", [(True, False), (False, True), (True, False, True)], ids=str)
def test_a_job_ends_if_only_some_ranks_have_the_library(mpi, has_library):
    env = {"FAIRLEAD_START_SECONDS": 2}
    groups = [mpi.ranks(1, "ring", env=env, preload=[LIBRARY] if has else []) for has in has_library]
    mpi.launch(*groups, timeout=30).failed().said("only some ranks")


def output_of(mpi, *command, **options):
    job = mpi.command(*command, **options)
    return job.require(job.status == 0, "the command to succeed").out


def exported(mpi, library):
    return {line.split()[-1] for line in output_of(mpi, "nm", "-D", "--defined-only", library).splitlines()}


def test_only_mpis_names_and_our_own_are_exported(mpi):
    names = exported(mpi, mpi.host.library)
    assert {"MPI_Init", "MPI_Send"} <= names
    assert [name for name in names if not name.startswith(("MPI_", "PMPI_", "MPIX_", "PMPIX_", "fairlead_"))] == []
    assert {f"P{name}" for name in names if name.startswith("MPI_")} == {n for n in names if n.startswith("PMPI_")}


def test_the_library_needs_only_the_c_and_cxx_runtimes(mpi):
    needed = set(re.findall(r"\(NEEDED\).*\[([\w+-]+)\.so", output_of(mpi, "readelf", "-d", mpi.host.library)))
    assert "libc" in needed
    runtimes = {"libc", "libm", "libdl", "libpthread", "librt", "libstdc++", "libgcc_s"}
    assert [name for name in needed - runtimes if not name.startswith("ld-")] == []


def test_every_function_of_the_host_is_classified_once(mpi):
    (mpi.folder / "header.c").write_text("#include <mpi.h>\n")
    header = output_of(mpi, *mpi.host.compiler, "-E", "-P", "header.c")
    statements = re.sub(r'"[^"\n]*"', "", header).split(";")
    declared = {
        name for text in statements if "typedef" not in text for name in re.findall(r"\bP?MPI_(\w+)\s*\(", text)
    }
    assert {"Send", "Wtime", "File_open", "T_finalize"} <= declared

    listing = "".join((ROOT / "lib" / "host" / folder / "functions.def").read_text() for folder in ("", mpi.host.abi))
    classified = re.findall(r"\b[A-Z_]+\((\w+)", re.sub(r"(#|//).*", "", listing))
    assert sorted(declared - set(classified)) == []
    assert [name for name in classified if classified.count(name) > 1] == []


@pytest.fixture(scope="module")
def moved_prefix(tmp_path_factory):
    """An installation that is no longer where it was put."""
    folder = tmp_path_factory.mktemp("installed")
    output_of(Launcher(folder, False), "meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", folder / "first")
    options = json.loads((BUILD / "meson-info" / "intro-buildoptions.json").read_text())
    prefix = next(option["value"] for option in options if option["name"] == "prefix")
    return (folder / "first" / prefix.lstrip("/")).rename(folder / "moved")


def test_fairlead_run_from_a_moved_installation(mpi, moved_prefix):
    ranks = mpi.ranks(2, moved_prefix / "bin" / "fairlead", "run", PROGRAMS / "ring", preload=[])
    mpi.launch(ranks).succeeded().took("default")


@pytest.mark.default_host
def test_a_moved_installation_loads_nothing_from_the_build(mpi, moved_prefix):
    script = "from mpi4py import MPI; print(open('/proc/self/maps').read(), 'done')"
    ranks = mpi.ranks(1, moved_prefix / "bin" / "fairlead", "run", "/usr/bin/python3", "-c", script, preload=[])
    maps = mpi.launch(ranks).succeeded().out
    assert str(moved_prefix) in maps and str(BUILD) not in maps


@pytest.mark.default_host
def test_pkg_config_makes_a_program_ask_for_cuda_support_at_run_time(mpi, moved_prefix):
    env = {"PKG_CONFIG_PATH": str(next(moved_prefix.rglob("fairlead.pc")).parent)}
    flags = shlex.split(output_of(mpi, "pkg-config", "--cflags", "fairlead", env=env))
    (mpi.folder / "asks.c").write_text("#include <mpi.h>\n#include <mpi-ext.h>\nanswer MPIX_CUDA_AWARE_SUPPORT\n")
    assert output_of(mpi, *mpi.host.compiler, *flags, "-E", "-P", "asks.c").split()[-2:] == ["answer", "1"]


def test_linking_by_pkg_config_from_a_moved_installation(mpi, moved_prefix):
    env = {"PKG_CONFIG_PATH": str(next(moved_prefix.rglob("fairlead.pc")).parent)}
    flags = shlex.split(output_of(mpi, "pkg-config", "--cflags", "--libs", f"fairlead-{mpi.host.abi}", env=env))
    sources = [SOURCES / name for name in ("ring.c", "harness.c", "helpers.c")]
    output_of(mpi, *mpi.host.compiler, *sources, *flags, "-o", "linked")
    mpi.launch(mpi.ranks(2, mpi.folder / "linked", preload=[])).succeeded().took("default")
