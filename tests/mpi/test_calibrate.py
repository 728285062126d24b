"""`fairlead calibrate`, and the jobs that use its profile."""

import json
import os
import re

import pytest
from folders import BUILD
from launcher import RIGS, Launcher, usable
from test_two_hosts import HOST_OPTIONS, on_two_hosts

pytestmark = [pytest.mark.one_host, pytest.mark.alone]

COMMAND = BUILD / "apps" / "fairlead" / "fairlead"
UNMEASURED = {"FAIRLEAD_MEASURE": "off"}  # On a busy machine, the start-up measurement may contradict any profile.


def calibrate(mpi, *arguments, ranks=2, inside=()):
    return mpi.launch(["-np", ranks, *inside, COMMAND, "calibrate", *arguments])


def skip_if_busy(job):
    if any("one core" in line or "share cores" in line for line in job.messages):
        pytest.skip("the ranks did not get a core each")
    return job.require(job.status == 0 and not job.messages, "a calibration")


@pytest.fixture(scope="module")
def calibrations():
    return {}


@pytest.fixture
def calibrated(tmp_path_factory, calibrations, host):
    """The job, and its profile. The library is preloaded, as on sites that do so for every job."""
    if host not in calibrations:
        mpi = Launcher(tmp_path_factory.mktemp("calibrated"), False, host)
        preload = ":".join(map(str, [host.library, *host.helpers]))
        calibrations[host] = calibrate(mpi, inside=["env", f"LD_PRELOAD={preload}"]), mpi.folder / "fairlead"
    job, folder = calibrations[host]
    skip_if_busy(job)
    (path,) = folder.iterdir()
    return job, path


def install(mpi, name, text):
    path = mpi.folder / "fairlead" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def signed(text):
    """The same profile, with a checksum that fits."""
    lines = [line for line in text.splitlines() if not line.startswith(("#", "checksum"))]
    body, value = "".join(f"{line}\n" for line in lines), 0xCBF29CE484222325
    for byte in body.encode():
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return f"{body}checksum = {value}\n"


def foreign(text):
    return signed(re.sub(r"fingerprint = \w+", "fingerprint = 0123456789abcdef", text))


def slowed(text):
    return signed(re.sub(r"(?m)^(on-node.*)$", r"\g<1>000", text))


def sources(job):
    return {(decision["costs_from"], decision["profile"]) for decision in job.report["decisions"]}


@pytest.mark.every_host
def test_calibrate_shows_progress_and_says_where_the_profile_is(calibrated):
    job, path = calibrated
    assert f"Saved the profile as {path}" in job.out
    assert re.findall(r"(\d+) B ", job.out) == [str(8 << power) for power in range(22)]


def test_jobs_info_and_explain_use_the_profile_among_others(mpi, calibrated):
    path = install(mpi, calibrated[1].name, calibrated[1].read_text())
    install(mpi, "0123456789abcdef.profile", foreign(path.read_text()))
    assert sources(mpi.run("ring", ranks=3, env=UNMEASURED).succeeded()) == {("profile", str(path))}
    assert sources(mpi.run("ring", env={**UNMEASURED, "FAIRLEAD_PROFILE": "none"}).succeeded()) == {("transports", "")}
    assert json.loads(mpi.command(COMMAND, "info", "--json").out)["profile"] == str(path)
    assert json.loads(mpi.command(COMMAND, "explain", "--from", "cpu0", "--to", "cpu0", "--json").out)["measured"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: text.replace(" 1024 ", " 1025 "), "damaged"),
        (lambda text: signed(text.replace("copy", "carry")), "no protocol"),
        (lambda text: text.replace("format = 1", "format = 2"), "format 2"),
        (foreign, "other hardware"),
    ],
)
def test_a_bad_profile_is_ignored_with_one_warning(mpi, calibrated, spoil, cause):
    path = install(mpi, calibrated[1].name, spoil(calibrated[1].read_text()))
    job = mpi.run("ring", ranks=3, env=UNMEASURED).finished().said(times=1).said(str(path), cause)
    assert sources(job) == {("transports", "")}


def test_a_named_profile_that_is_missing_gets_a_warning(mpi):
    mpi.run("ring", env={"FAIRLEAD_PROFILE": "gone"}).finished().said("gone", "no such file", times=1)


def test_a_profile_prices_collectives_too(mpi, calibrated):
    def barriers():
        job = mpi.run("ring", ranks=8, env=UNMEASURED).succeeded()
        return job.report["collectives"]["barrier"].keys()

    usual = barriers()
    install(mpi, "slow.profile", slowed(calibrated[1].read_text()))
    assert barriers() != usual


def test_the_start_up_measurement_overrules_a_profile_that_is_far_off(mpi, calibrated):
    install(mpi, "slow.profile", slowed(calibrated[1].read_text()))
    for _ in range(4):
        if sources(mpi.run("ring").succeeded()) == {("start-up", "")}:
            return
        if sources(mpi.run("ring", env={"FAIRLEAD_PROFILE": "none"})) != {("start-up", "")}:
            pytest.skip("the machine is too busy to be measured at start-up")
    pytest.fail("the profile was used")


def test_calibrating_two_hosts_adds_off_node_routes(mpi, calibrated):
    path = install(mpi, "both.profile", calibrated[1].read_text())
    ranks = ["-H", "a:1,b:1", "-np", 2, COMMAND, "calibrate", "--output", path]
    skip_if_busy(mpi.launch(ranks, host=HOST_OPTIONS, around=usable(RIGS / "netns")))
    job = on_two_hosts(mpi, "ring", on_b=2, env=UNMEASURED).succeeded()
    assert {decision["on_node"] for decision in job.report["decisions"]} == {False, True}
    assert sources(job) == {("profile", str(path))}


def test_calibrate_says_what_to_do(mpi):
    mpi.command(COMMAND, "calibrate").failed().said("mpirun -np 2", times=1)
    calibrate(mpi, ranks=1).failed().said("mpirun -np 2", times=1)
    one_core = ["taskset", "-c", min(os.sched_getaffinity(0))]
    calibrate(mpi, inside=one_core).failed().said("share cores", "--bind-to", times=1)
    assert not (mpi.folder / "fairlead").exists()


@pytest.mark.usefixtures("calibrated")
@pytest.mark.parametrize(("output", "cause"), [(".", "folder"), ("no/such", "No such file")])
def test_calibrate_refuses_a_bad_output_before_measuring(mpi, output, cause):
    job = calibrate(mpi, "--output", output).failed().said("cannot write", cause, times=1)
    assert "Measuring" not in job.out
