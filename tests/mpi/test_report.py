"""What real jobs put in their reports and traces."""

import itertools
import json

import pytest
from folders import BUILD

COMMAND = BUILD / "apps" / "fairlead" / "fairlead"
TRACED = {"FAIRLEAD_TRACE": "trace.json"}
LARGE = (1 << 20) + 24


def events_in(mpi, phase):
    return [
        event for event in json.loads((mpi.folder / "trace.json").read_text())["traceEvents"] if event["ph"] == phase
    ]


def nanoseconds(microseconds):
    return round(microseconds * 1000)


def check_timeline(mpi):
    """Perfetto needs a name for each track, and drops slices that overlap on one."""
    slices = sorted(events_in(mpi, "X"), key=lambda event: (event["tid"], event["ts"], event["dur"]))
    named = {(event["pid"], event["tid"]) for event in events_in(mpi, "M") if event["name"] == "thread_name"}
    assert {(event["pid"], event["tid"]) for event in slices} == named
    assert len({thread for _, thread in named}) == len(named)
    assert all(event["pid"] > 0 and event["ts"] >= 0 and event["dur"] >= 0 for event in slices)
    for first, second in itertools.pairwise(slices):
        end = nanoseconds(first["ts"]) + nanoseconds(first["dur"])
        assert first["tid"] != second["tid"] or end <= nanoseconds(second["ts"])
    return slices


def shown(mpi, *reports):
    for place, report in enumerate(reports):
        (mpi.folder / f"{place}.json").write_text(json.dumps(report))
    result = mpi.command(COMMAND, "report", "--json", *(f"{place}.json" for place in range(len(reports))))
    return json.loads(result.require(result.status == 0, "an answer").out)


def test_a_late_sender_is_named_in_the_report_and_the_trace(mpi):
    report = mpi.run("observed", "rank_2_is_late", ranks=3, env=TRACED).succeeded().report
    slices = check_timeline(mpi)
    receive, send = (
        next(event for event in slices if (event["pid"], event["name"], event.get("args", {}).get("tag")) == key)
        for key in [(1, "MPI_Recv", 7), (3, "MPI_Send", 7)]
    )
    assert receive["args"] == {"peer": 2, "tag": 7, "late_sender": 2}
    assert receive["ts"] < send["ts"] < receive["ts"] + receive["dur"]
    delay = (send["ts"] - receive["ts"]) / 1e6
    late = next(sender for sender in report["late_senders"] if sender["rank"] == 2)
    assert delay * 0.95 <= late["seconds"]
    rank = report["ranks"][0]
    assert delay * 0.95 <= rank["waiting_seconds"] <= rank["mpi_seconds"] <= rank["seconds"]

    sizes = {size["from"]: (size["messages"], size["bytes"]) for size in report["sizes"] if size["from"] >= 512}
    assert sizes == {512: (1, 1000), 1 << 20: (1, LARGE)}
    assert [cell for cell in report["matrix"]["cells"] if cell[2] >= 512] == [[1, 0, 1000], [2, 0, LARGE]]
    assert (report["host_calls"], report["fallbacks"], report["partial"]) == ([], [], None)
    assert report["job"]["program"] == mpi.program("observed").name


def test_calls_left_to_the_host_have_their_causes_and_compare_with_the_host_alone(mpi):
    report = mpi.run("observed", "uses_the_host", env={"FAIRLEAD_SUMS": "host"}).succeeded().report
    left = {(call["function"], call["cause"]): call["calls"] for call in report["host_calls"]}
    assert {key: calls for key, calls in left.items() if key[1] != "making a communicator"} == {
        ("MPI_Irecv", "an intercommunicator"): 2,
        ("MPI_Send", "an intercommunicator"): 2,
        ("MPI_Wait", "requests that the host made"): 2,
        ("MPI_Allreduce", "FAIRLEAD_SUMS=host"): 2,
        ("MPI_File_open", "MPI-IO"): 2,
        ("MPI_File_write_at_all", "MPI-IO"): 2,
        ("MPI_File_close", "MPI-IO"): 2,
    }
    # The calls that the host's I/O makes are not the program's.
    assert (report["calls"]["MPI_Send"]["calls"], report["calls"]["MPI_Allreduce"]["calls"]) == (4, 4)

    alone = mpi.run("observed", "uses_the_host", env={"FAIRLEAD_DISABLE": "1"}).succeeded().report
    comparison = shown(mpi, report, alone)
    assert comparison["comparable"] and comparison["before"]["disabled"]
    assert all(call["calls_before"] == call["calls_after"] for call in comparison["calls"])


def test_fallbacks_are_recorded_with_or_without_a_warning(mpi):
    env = {"FAIRLEAD_UNEXPECTED_BYTES": "4KiB", "FAIRLEAD_REPORTS": "x"}
    texts = [row["text"] for row in mpi.run("observed", "floods_its_peer", env=env).finished().report["fallbacks"]]
    assert len(texts) == 2
    assert any("FAIRLEAD_UNEXPECTED_BYTES" in text for text in texts) and any(
        "FAIRLEAD_REPORTS" in text for text in texts
    )


def test_threads_lose_no_call_and_have_tracks_of_their_own(mpi):
    report = mpi.run("observed", "threads_send", env={**TRACED, "WITH_THREADS": "1"}).succeeded().report
    assert report["calls"]["MPI_Rsend"]["calls"] == 3000
    sends = [(event["tid"], event["args"]["tag"]) for event in check_timeline(mpi) if event["name"] == "MPI_Rsend"]
    assert (len(sends), len(set(sends)), len({thread for thread, _ in sends})) == (3000, 6, 6)


def test_a_full_trace_keeps_the_latest_calls_and_says_so(mpi):
    env = {**TRACED, "FAIRLEAD_TRACE_CALLS": "200", "FAIRLEAD_REPORT": None}
    mpi.run("observed", "sends_tags_in_order", env=env).succeeded()
    slices = check_timeline(mpi)
    tags = [event["args"]["tag"] for event in slices if event["pid"] == 2 and event["name"] == "MPI_Rsend"]
    assert len(slices) == 200 and len(tags) > 90 and tags == list(range(500 - len(tags), 500))
    assert ["earlier calls not kept" in event["name"] for event in events_in(mpi, "i")] == [True, True]
    assert not mpi.report_path.exists()


def test_an_unwritable_trace_is_only_a_warning(mpi):
    job = mpi.run("observed", "sends_tags_in_order", env={"FAIRLEAD_TRACE": "missing/trace.json"})
    assert job.finished().said("missing/trace.json", times=1).report["partial"] is None


def test_the_rank_that_aborts_leaves_a_partial_report(mpi):
    job = mpi.run("observed", "rank_1_aborts", env={**TRACED, "FAIRLEAD_MEASURE": "off"}).failed()
    report = job.report
    assert job.status == 42
    assert report["partial"] == {"ended_by": "MPI_Abort with code 42", "rank": 1, "unfinished_call": None}
    assert report["missing_ranks"] == [0] and job.bytes_over("shm") > LARGE
    assert {event["pid"] for event in check_timeline(mpi)} == {2}
    assert "partial" in shown(mpi, report)["verdict"]


def test_sigterm_leaves_a_partial_report_and_still_ends_the_job(mpi):
    job = mpi.run("observed", "rank_0_is_terminated_in_a_receive", env=TRACED).failed()
    partial = job.report["partial"]
    assert (partial["ended_by"], partial["rank"]) == ("SIGTERM", 0)
    assert partial["unfinished_call"]["function"] == "MPI_Sendrecv" and partial["unfinished_call"]["seconds"] > 0.25
    assert check_timeline(mpi)[-1]["name"] == "MPI_Sendrecv"
    assert not list(mpi.folder.glob(".fairlead-*"))


@pytest.mark.parametrize(
    ("cases", "env"),
    [(["handles_term_itself"], {"HANDLES_TERM": "1"}), (["terminates_a_child", "chains_handlers"], {})],
)
def test_the_programs_own_use_of_sigterm_is_undisturbed(mpi, cases, env):
    assert mpi.run("observed", *cases, ranks=1, env=env).succeeded().report["partial"] is None
