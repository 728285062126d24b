"""Settings and the report, as a job sees them."""

import json

import pytest
from launcher import ROUTES


def test_a_healthy_run_prints_nothing_and_leaves_no_file(mpi):
    job = mpi.run("ring", "every_pair_exchanges", env={"FAIRLEAD_REPORT": None}).succeeded()
    assert (job.out, job.err) == ("case every_pair_exchanges\ndone\n", "")
    assert list(mpi.folder.iterdir()) == []


@pytest.mark.parametrize("routes", ROUTES)
def test_the_report_counts_the_payload_of_all_ranks(mpi, routes):
    job = mpi.run("ring", "counted_traffic", ranks=3, env=ROUTES[routes]).succeeded().took(routes)
    transports = job.report["transports"].values()
    assert job.report["format"] == 1
    assert sum(transport["bytes"] for transport in transports) == job.payload
    assert sum(transport["messages"] for transport in transports) >= 3 * 16


def test_each_job_gets_its_own_report(mpi):
    for _ in range(2):
        mpi.run("ring", env={"FAIRLEAD_REPORT": "Job-%j-%%j.json"}).succeeded()
    reports = list(mpi.folder.glob("Job-[0-9]*-%j.json"))
    assert [json.loads(path.read_text())["format"] for path in reports] == [1, 1]


@pytest.mark.parametrize("path", ["missing/report.json", "folder"])
@pytest.mark.one_host
def test_an_unwritable_report_is_only_a_warning(mpi, path):
    (mpi.folder / "folder").mkdir()
    mpi.run("ring", env={"FAIRLEAD_REPORT": path}).finished().said(path, times=1)


@pytest.mark.parametrize("program", ["requests", "callbacks", "send_modes"])
def test_disable_leaves_everything_to_the_host(mpi, program):
    if mpi.host.abi == "mpich" and program != "send_modes":
        pytest.skip("MPICH 4.0 alone fails this program")
    job = mpi.run(program, "--host-alone", env={"FAIRLEAD_DISABLE": 1}).succeeded().carried_by()
    assert job.report["format"] == 1


@pytest.mark.parametrize(("value", "transport"), [(" MPI ", "mpi"), ("^shm", "mpi"), ("^ Mpi, ucx", "shm")])
@pytest.mark.one_host
def test_transports_are_chosen_in_any_case_and_spacing(mpi, value, transport):
    mpi.run("ring", env={"FAIRLEAD_TRANSPORTS": value}).succeeded().carried_by(transport)


def test_each_broken_plugin_in_front_of_a_good_one_gets_one_warning(mpi):
    files = ["transport-shm.so", "selector-cost.so", "observer-report.so"]
    for file in files:
        (mpi.folder / file).write_text("not a plugin")
    job = mpi.run("ring", env={"FAIRLEAD_PLUGIN_PATH": mpi.folder}).finished().took("default")
    for file in files:
        job.said(str(mpi.folder / file), "using", times=1)


def test_a_list_that_allows_no_device_gets_one_warning_with_those_there_are(mpi):
    job = mpi.run("ring", ranks=3, env={"FAIRLEAD_DEVICES": "pigeon*"}).finished().took("default")
    job.said(times=1).said("FAIRLEAD_DEVICES", "pigeon*", " lo")


def test_an_unknown_setting_gets_one_warning_with_the_nearest_name(mpi):
    job = mpi.run("ring", ranks=3, env={"FAIRLEAD_TRANSPORT": "mpi"}).finished().took("default")
    job.said(times=1).said("FAIRLEAD_TRANSPORTS")


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("FAIRLEAD_TRANSPORTS", "shm,pigeon", "pigeon"),
        ("FAIRLEAD_TRANSPORTS", "^shm,mpi", "FAIRLEAD_TRANSPORTS"),
        ("FAIRLEAD_SUMS", "roughly", "roughly"),
        ("FAIRLEAD_DISABLE", "perhaps", "perhaps"),
        ("FAIRLEAD_UNEXPECTED_BYTES", "-5", "FAIRLEAD_UNEXPECTED_BYTES"),
        ("FAIRLEAD_START_SECONDS", "soon", "soon"),
        ("FAIRLEAD_RULES", "any -> teleport", "teleport"),
        ("FAIRLEAD_SELECTOR", "oracle", "oracle"),
    ],
)
@pytest.mark.one_host
def test_a_bad_setting_stops_the_job_and_names_the_cause(mpi, name, value, cause):
    mpi.run("ring", env={name: value}).failed().said(cause)


@pytest.mark.parametrize(
    ("first", "others", "transports"),
    [
        ({"FAIRLEAD_TRANSPORTS": "mpi"}, {}, ["mpi"]),
        ({"FAIRLEAD_TRANSPORTS": "shm"}, {"FAIRLEAD_TRANSPORTS": "mpi", "FAIRLEAD_DISABLE": 1}, ["shm"]),
        ({"FAIRLEAD_DISABLE": 1}, {}, []),
    ],
)
def test_the_settings_of_rank_0_hold_for_the_job(mpi, first, others, transports):
    groups = mpi.ranks(1, "ring", env=first), mpi.ranks(2, "ring", env={**others, "FAIRLEAD_REPORT": None})
    job = mpi.launch(*groups)
    if mpi.host.name.startswith("mpich5") and "FAIRLEAD_DISABLE" in first | others:
        job.failed().said("FAIRLEAD_DISABLE", "only some ranks", times=1)
    elif mpi.host.abi == "mpich" and "FAIRLEAD_DISABLE" in others:  # Those ranks have started MPICH without threads.
        job.finished().said("FAIRLEAD_DISABLE", "rank 0", times=1).carried_by()
    else:
        job.succeeded().carried_by(*transports)


def test_the_users_configuration_folder_is_read_and_the_environment_wins(mpi):
    (mpi.folder / "fairlead").mkdir()
    (mpi.folder / "fairlead" / "settings.conf").write_text("transports = mpi\n")
    mpi.run("ring").succeeded().carried_by("mpi")
    mpi.run("ring", env={"FAIRLEAD_TRANSPORTS": "shm"}).succeeded().carried_by("shm")
