"""fairlead report, on what the report plugin writes for simulated jobs."""

import copy
import json
import re
import subprocess
from html.parser import HTMLParser

import pytest
from folders import BUILD

COMMAND = BUILD / "apps" / "fairlead" / "fairlead"
SIMULATED_JOB = BUILD / "tests" / "report" / "simulated_job"
# Markup, a terminal's escapes in seven and eight bits, a new line, a change of direction, and a byte that is no text.
HOSTILE = '</title><script>alert(1)</script><img src="x">&amp;\x1b[2J\x9b\n\u202e'.encode() + b"\xff"


def simulate(folder, ranks, pattern="halo", name="model"):
    path = folder / f"{pattern}-{ranks}.json"
    subprocess.run([SIMULATED_JOB, path, str(ranks), pattern, name], check=True, timeout=120)
    return path


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("report"), 4).read_text()


@pytest.fixture
def report(whole):
    return json.loads(whole)


class Command:
    def __init__(self, folder):
        self.folder = folder

    def run(self, *arguments):
        """A dictionary stands for a file that holds it."""
        words = list(arguments)
        for place, word in enumerate(words):
            if isinstance(word, dict):
                words[place] = f"{place}.json"
                (self.folder / words[place]).write_text(json.dumps(word))
        command = [COMMAND, "report", *words]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=120, check=False)

    def text(self, *arguments):
        result = self.run(*arguments)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def html(self, *arguments):
        assert self.text(*arguments, "--html", "out.html") == ""
        return Html((self.folder / "out.html").read_text())

    def refusal(self, *arguments):
        result = self.run(*arguments)
        assert (result.returncode, result.stdout) == (1, "")
        assert re.fullmatch(r"fairlead: .*\n", result.stderr)
        return result.stderr


class Html(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.attributes, self.text = source, [], [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data + "\n"


@pytest.fixture
def command(tmp_path):
    return Command(tmp_path)


def on_the_host(report, extra_seconds):
    """The same job without Fairlead, in which each rank spends so much longer in MPI_Waitall."""
    alone = copy.deepcopy(report)
    alone["job"]["disabled"] = True
    for rank in alone["ranks"]:
        rank["seconds"] += extra_seconds
        rank["mpi_seconds"] += extra_seconds
        alone["calls"]["MPI_Waitall"]["seconds"] += extra_seconds
    return alone


def test_the_text_starts_with_the_verdict_and_has_every_section(command, report):
    text = command.text(report)
    assert text.startswith("Late senders hold this run up")
    assert "Rank 2 caused the most" in " ".join(text.split("\n\n")[0].split())
    for row in [
        r"MPI_Isend +320,000 +500 ms .* 500 ms +6\.25 us",
        r"2 +model-0 +60\.0 s .* 0 s +MPI_Waitall",
        r"shm +memory +eager +320,000 +7\.15 GiB +100%",
        r"16 KiB +32 KiB +320,000 +100%",
        r"0 +2 +shm +916 MiB",
        r"allreduce +halving +400,000",
        r"MPI_File_write_all +40 +1\.50 s .* MPI-IO",
        r"1 +0 +ucx +model +2 +back +model lost its carrier",
    ]:
        assert re.search(row, text), row


@pytest.mark.parametrize(
    ("in_mpi", "waiting", "in_host", "transport", "verdict"),
    [
        (2, 0, 0, "shm", "MPI took only 3.3%"),
        (30, 0, 24, "shm", "80% of its MPI time is in calls that only the host serves"),
        (30, 27, 0, "shm", "90% of its MPI time is waiting"),
        (30, 0, 0, "mpi", "most of its bytes went through the host"),
        (30, 3, 3, "shm", "MPI took 50% of this run, and Fairlead served 90%"),
    ],
)
def test_the_verdict_follows_the_figures(command, report, in_mpi, waiting, in_host, transport, verdict):
    for rank in report["ranks"]:
        rank.update(mpi_seconds=in_mpi, waiting_seconds=waiting)
    report["host_calls"][0]["seconds"] = 4 * in_host
    report["transports"] = {transport: report["transports"]["shm"]}
    answer = command.json(report)
    assert verdict in answer["verdict"]
    assert [answer[f"{key}_seconds"] for key in ("mpi", "waiting", "host")] == [in_mpi, waiting, in_host]


@pytest.mark.parametrize(
    ("extra", "verdict"), [(15, "1.25 times as fast"), (1, "no clear difference"), (-4, "1.07 times as slow")]
)
def test_two_reports_show_the_gain_in_either_order(command, report, extra, verdict):
    alone = on_the_host(report, extra)
    for files in [(alone, report), (report, alone)]:
        answer = command.json(*files)
        assert verdict in answer["verdict"] and answer["speed_up"] == pytest.approx((60 + extra) / 60)
        assert answer["calls"][0]["function"] == "MPI_Waitall"
    assert verdict in command.text(alone, report).splitlines()[0]
    assert command.html(alone, report).tags.count("svg") == 2


def test_a_gain_outside_mpi_is_doubted(command, report):
    alone = on_the_host(report, 1)
    alone["ranks"] = [{**rank, "seconds": 90} for rank in alone["ranks"]]
    assert any("outside MPI" in finding for finding in command.json(alone, report)["findings"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda report: report["job"].update(program="other"), "their program: other and model"),
        (lambda report: report["job"].update(ranks=8), "ranks: 8 and 4"),
        (lambda report: report["job"].update(nodes=2), "nodes: 2 and 1"),
        (lambda report: report["job"].update(ranks_per_core=2), "ranks to a core"),
        (lambda report: report["ranks"].pop(), "lacks 1 rank"),
        (lambda report: report.update(partial={"ended_by": "SIGTERM", "rank": 0}), "is partial"),
        (lambda report: report["calls"]["MPI_Isend"].update(calls=640000), "640,000 and 320,000 calls of MPI_Isend"),
    ],
)
def test_unlike_runs_are_not_comparable(command, report, change, cause):
    alone = on_the_host(report, 15)
    change(alone)
    answer = command.json(alone, report)
    assert (answer["comparable"], answer["speed_up"]) == (False, None)
    assert "not comparable" in answer["verdict"] and cause in answer["findings"][0]


def test_more_polls_are_not_other_work(command, report):
    alone = on_the_host(report, 15)
    alone["calls"]["MPI_Test"] = {"calls": 10**9, "seconds": 1}
    assert command.json(alone, report)["comparable"]


def test_names_from_the_job_stay_text(command, tmp_path):
    path = simulate(tmp_path, 36, name=HOSTILE).rename(tmp_path / "<b>\x1b.json")
    for files in [(path,), (path, path)]:
        page = command.html(*files)
        assert not {"script", "img", "b"} & set(page.tags)
        for text in (page.text, command.text(*files), " ".join(command.json(*files)["findings"])):
            assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text)
        assert r'<script>alert(1)</script><img src="x">&amp;\x1b[2J' in page.text


def test_a_large_job_has_a_small_report_and_one_page_that_needs_nothing_else(command, tmp_path):
    path = simulate(tmp_path, 1024, "everyone")
    assert path.stat().st_size < 2_000_000
    report = json.loads(path.read_text())
    assert [len(report[key]) for key in ("late_senders", "fallbacks", "failovers", "decisions")] == [64] * 4
    assert (len(report["ranks"]), report["failed_links"], len(report["matrix"]["cells"])) == (1024, 1024, 64 * 64)
    assert sum(cell[2] for cell in report["matrix"]["cells"]) == sum(route["bytes"] for route in report["routes"])
    assert (report["late_senders"][0]["rank"], report["late_senders"][0]["waiting_ranks"]) == (682, 1023)

    page = command.html(path)
    assert len(page.source) < 1_000_000 and page.tags.count("svg") == 2 and "rank 682:" in page.text
    assert [value for name, value in page.attributes if name in ("src", "href")] == ["data:,"]
    assert not re.search(r"url\(|@import|//", page.source) and "script" not in page.tags


def test_a_report_cut_anywhere_says_so(command, whole):
    for length in [1, 2, 12, *range(100, len(whole) - 2, len(whole) // 23), len(whole) - 2]:
        (command.folder / "cut.json").write_text(whole[:length])
        assert f"cut.json is cut short after {length} bytes" in command.refusal("cut.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b" \n", "is empty"),
        (b'{"format": 1, "jo' + bytes(100), "is cut short after 17 bytes"),
        (b"Step Temp\n0 1.44\n", "is not a report"),
        (b"\x7fELF\0\0", "is not a report"),
        (b"[" * 100_000, "is not a report"),
        (b'{"a": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", "is not a report"),
        (b'{"format": 1, "fingerprint": "a profile"}', "is not a report"),
        (b'{"traceEvents": []}', "is a trace"),
        (b'{"format": 2}', "is in format 2, which is newer"),
        (b'{"format": 1} {"format": 1}', "is damaged: it stops being JSON at byte 15"),
        (b'{"format": 1e999}', "is damaged: a number"),
    ],
    ids=range(12),
)
def test_what_is_no_report_is_refused_with_the_cause(command, content, message):
    (command.folder / "file").write_bytes(content)
    assert f"file {message}" in command.refusal("file")


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["format"], "1", "format must be a whole number"),
        (["format"], 0, "format is 0"),
        (["job"], [], "job must be an object"),
        (["job", "ranks"], 0, "job.ranks is 0, but must be from 1"),
        (["job", "program"], 5, "job.program must be text"),
        (["job", "disabled"], "no", "job.disabled must be true or false"),
        (["ranks"], [], "ranks must be a list of at least one rank"),
        (["ranks", 1], None, "ranks[1] is missing"),
        (["ranks", 1, "rank"], 0, "ranks must be in rising order"),
        (["ranks", 3, "seconds"], -1, "ranks[3].seconds must be a time"),
        (["ranks", 0, "peers", 0, "peer"], 4, "ranks[0].peers[0].peer is 4, but must be from 0 to 3"),
        (["calls", "MPI_Isend", "calls"], 1.5, "calls.MPI_Isend.calls must be a whole number"),
        (["transports"], None, "transports is missing"),
        (["routes"], {}, "routes must be a list"),
        (["matrix", "ranks_per_cell"], 0, "matrix.ranks_per_cell is 0"),
        (["matrix", "cells", 0], [0, 1], "matrix.cells[0] must be a list of three numbers"),
    ],
)
def test_a_wrong_value_is_named(command, report, place, value, message):
    holder = report
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    assert f"0.json is damaged: {message}" in command.refusal(report)


def test_only_the_first_keys_of_the_format_are_needed(command):
    job = {"ranks": 1, "nodes": 1, "disabled": False}
    least = {
        "format": 1,
        "job": job,
        "ranks": [{"rank": 0, "seconds": 0, "mpi_seconds": 0}],
        "calls": {},
        "transports": {},
    }
    assert not re.search(r"\b(nan|inf)\b", command.text(least) + command.html(least, least).source)


def test_files_that_cannot_be_read_or_written(command, report):
    assert "cannot read absent: No such file" in command.refusal("absent")
    assert "cannot read .: Is a directory" in command.refusal(".")
    assert "is not a report" in command.refusal("/dev/zero")
    assert "cannot read absent" in command.refusal(report, "absent")
    assert "cannot write no/page.html" in command.refusal(report, "--html", "no/page.html")
    assert "cannot write 0.json: it holds JSON" in command.refusal(report, "--html", "0.json")
    assert json.loads((command.folder / "0.json").read_text()) == report
