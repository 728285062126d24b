"""Collectives against serial references, on one host and on two."""

import math
import random
import re
import struct
from fractions import Fraction

import pytest
from folders import ROOT
from launcher import RIGS, usable
from test_two_hosts import HOST_OPTIONS

PROGRAM = "all_collectives"
RANDOM_CASES = ("random_movements", "random_reductions", "random_user_operations")
SUM_CASES = ("write_predefined_sums", "write_user_sums", "the_count_changes_no_bit")
COUNT = 2100  # As in sums.c.
MOST = 1.7976931348623157e308
SPECIAL_LISTS = [
    [MOST, MOST, -MOST],
    [MOST, MOST, 1.0],
    [-MOST, -(2.0**970), 0.0],
    [MOST, 2.0**970, -5e-324],
    [math.inf, -MOST, -MOST],
    [math.inf, 1.0, -math.inf],
    [1.0, math.nan, 2.0],
    [5e-324, 1e300, -1e300],
    [2.0**-1022, -5e-324, 0.0],
    [1.0, 2.0**-53, 5e-324],
    [1.0, 2.0**-53, 0.0],
    [-0.0, -0.0, -0.0],
    [1.0, -1.0, -0.0],
]


def documented_algorithms():
    """Each collective's algorithms, from the manual's table."""
    algorithms: dict[str, list[str]] = {}
    rows = re.findall(r"^\| `(\w+)` \|.*\| `([a-z_ ]+)` \|$", (ROOT / "docs/collectives.md").read_text(), re.MULTILINE)
    for algorithm, collectives in rows:
        for collective in collectives.split():
            algorithms.setdefault(collective, []).append(algorithm)
    return algorithms


ALGORITHMS = documented_algorithms()


def run(mpi, hosts, *cases, env=None, rig=()):
    """`hosts` has a letter for each rank, such as "aab"."""
    if set(hosts) == {"a"}:
        return mpi.run(PROGRAM, *cases, ranks=len(hosts), env=env).succeeded()
    groups = [
        ["-H", f"{host}:{hosts.count(host)}", *mpi.ranks(hosts.count(host), PROGRAM, *cases, env=env)] for host in "ab"
    ]
    return mpi.launch(*groups, host=HOST_OPTIONS, around=usable("env", *rig, RIGS / "netns")).succeeded()


def packed(values):
    return struct.pack(f"{len(values)}d", *values)


def pairwise(values):
    if len(values) == 1:
        return values[0]
    split = 1 << (len(values) - 1).bit_length() - 1
    return pairwise(values[:split]) + pairwise(values[split:])


def tree_on(hosts):
    nodes = [[rank for rank, host in enumerate(hosts) if host == name] for name in dict.fromkeys(hosts)]
    return lambda values: pairwise([pairwise([values[rank] for rank in node]) for node in nodes])


def rounded_once(values):
    if not all(map(math.isfinite, values)):
        total = sum(value for value in values if not math.isfinite(value))
        return math.nan if math.isnan(total) else total
    if values and packed(values) == packed([-0.0] * len(values)):
        return -0.0
    total = sum(map(Fraction, values))
    try:
        return float(total)
    except OverflowError:
        return math.inf if total > 0 else -math.inf


def ill_conditioned(dice, count):
    """Terms of many sizes, which all but cancel."""
    terms = [dice.uniform(-1, 1) * 2.0 ** dice.randrange(30) for _ in range(count - 1)]
    terms.append(dice.random() - sum(terms))
    dice.shuffle(terms)
    return terms


def write_terms(mpi, ranks, special=()):
    """Returns each element's terms."""
    dice = random.Random(ranks)
    elements = [terms + [-0.0] * (ranks - len(terms)) for terms in special]
    elements += [ill_conditioned(dice, ranks) for _ in range(COUNT - len(elements))]
    for rank in range(ranks):
        (mpi.folder / f"terms.{rank}").write_bytes(packed([terms[rank] for terms in elements]))
    return elements


def take_sums(mpi, stem, ranks):
    paths = [mpi.folder / f"{stem}.{rank}" for rank in range(ranks)]
    sums = [path.read_bytes() for path in paths]
    for path in paths:
        path.unlink()
    return sums


def expected_sums(elements, total, prefix):
    """What sums.c writes on each rank."""
    ranks = len(elements[0])
    whole = packed([total(terms) for terms in elements])
    scans = [b""] + [packed([prefix(terms[: rank + 1]) for terms in elements]) for rank in range(ranks)]
    blocks = [whole[len(whole) // ranks * rank :][: len(whole) // ranks] for rank in range(ranks)]
    return [2 * (whole + scans[rank + 1] + block + scans[rank] + block + whole) for rank, block in enumerate(blocks)]


def check_sums(mpi, stem, expected):
    found = take_sums(mpi, stem, len(expected))
    wrong = [rank for rank, sums in enumerate(found) if sums != expected[rank]]
    assert not wrong, f"{stem} differ from the reference"


def check_fixed_sums(mpi, hosts, *cases, env):
    elements = write_terms(mpi, len(hosts))
    assert any(tree_on(hosts)(terms) != rounded_once(terms) for terms in elements)
    job = run(mpi, hosts, *SUM_CASES, *cases, env=env)
    expected = expected_sums(elements, tree_on(hosts), pairwise)
    check_sums(mpi, "sums", expected)
    check_sums(mpi, "user_sums", expected)
    return job


@pytest.mark.parametrize("hosts", ["a", "aa", "aaaaa", "abbb"])
def test_random_calls_match_a_serial_reference(mpi, hosts):
    job = run(mpi, hosts, env={"COLLECTIVE_SEED": len(hosts)})
    assert set(job.report["collectives"]) == set(ALGORITHMS)


@pytest.mark.parametrize("turn", range(len(ALGORITHMS["allreduce"])))
@pytest.mark.one_host
def test_forced_algorithms_keep_results_and_fixed_bits(mpi, turn):
    forced = {collective: names[turn % len(names)] for collective, names in ALGORITHMS.items()}
    setting = ",".join(f"{collective}={name}" for collective, name in forced.items())
    env = {"FAIRLEAD_ALGORITHMS": setting, "COLLECTIVE_SEED": 10 + turn, "COLLECTIVE_ROUNDS": 2}
    used = check_fixed_sums(mpi, "aaabb", *RANDOM_CASES, env=env).report["collectives"]
    for collective in ("barrier", "bcast", "reduce", "allreduce", "gather", "scatter", "allgather", "alltoall"):
        assert forced[collective] in used[collective]


@pytest.mark.parametrize(("hosts", "transports"), [("aaaaaaa", ""), ("aaaaaaa", "mpi"), ("abbbb", "mpi")])
@pytest.mark.one_host
def test_fixed_sums_are_the_serial_tree_on_any_transport(mpi, hosts, transports):
    check_fixed_sums(mpi, hosts, env={"FAIRLEAD_TRANSPORTS": transports}).carried_by(transports or "shm")


def test_host_sums_have_the_hosts_bits(mpi):
    elements = write_terms(mpi, 5)
    threads = {"MPIR_CVAR_DEFAULT_THREAD_LEVEL": "MPI_THREAD_MULTIPLE"} if mpi.host.name.startswith("mpich5") else {}
    mpi.launch(mpi.ranks(5, PROGRAM, *SUM_CASES[:2], preload=[], env=threads)).finished()
    hosts_own = {stem: take_sums(mpi, stem, 5) for stem in ("sums", "user_sums")}
    assert hosts_own["sums"] != expected_sums(elements, pairwise, pairwise)
    job = run(mpi, "aaaaa", *SUM_CASES[:2], env={"FAIRLEAD_SUMS": "host"})
    assert set(job.report["collectives"]) == {"barrier"}
    for stem, expected in hosts_own.items():
        check_sums(mpi, stem, expected)


@pytest.mark.parametrize("hosts", ["aaa", "aabbbbb"])
@pytest.mark.one_host
def test_exact_sums_are_correctly_rounded(mpi, hosts):
    elements = write_terms(mpi, len(hosts), SPECIAL_LISTS)
    env = {"FAIRLEAD_SUMS": "exact", "COLLECTIVE_ROUNDS": 2}
    run(mpi, hosts, "write_predefined_sums", "the_count_changes_no_bit", "random_reductions", env=env)
    check_sums(mpi, "sums", expected_sums(elements, rounded_once, rounded_once))


@pytest.mark.parametrize("ranks", [1, 2, 3, 7])
@pytest.mark.parametrize("program", ["summands", "summands_in_fortran"])
def test_summands_give_the_same_bits_on_any_number_of_ranks(mpi, program, ranks):
    dice = random.Random(1)
    lists = [[], *SPECIAL_LISTS, [MOST] * 3000 + [-MOST] * 2999, *(ill_conditioned(dice, n) for n in (5, 100, 10000))]
    lists.append([math.ldexp(dice.uniform(-1, 1), dice.randrange(-1074, 1000)) for _ in range(1000)])
    (mpi.folder / "lists").write_bytes(b"".join(struct.pack("q", len(values)) + packed(values) for values in lists))
    job = mpi.run(program, ranks=ranks).succeeded()
    expected = [struct.pack(">d", rounded_once(values)).hex().upper() for values in lists]
    assert re.findall(r"^sum (\w+)", job.out, re.MULTILINE) == expected


def test_summands_need_no_running_fairlead(mpi):
    (mpi.folder / "lists").write_bytes(struct.pack("q3d", 3, MOST, MOST, -MOST))
    job = mpi.run("summands", ranks=3, env={"FAIRLEAD_DISABLE": "1"}).succeeded()
    assert "sum 7FEFFFFFFFFFFFFF" in job.out


@pytest.mark.one_host
def test_a_large_allreduce_crosses_the_cable_once_each_way(mpi):
    job = run(mpi, "aabb", "allreduce_4_mib_of_doubles_and_4_of_ints", rig=["RATE0=400mbit"])
    sent = [rank["transports"].get("mpi", {}).get("bytes", 0) for rank in job.report["ranks"]]
    assert [sum(sent[:2]), sum(sent[2:])] == pytest.approx([8 << 20, 8 << 20], abs=1024)
    assert sum(job.report["collectives"]["allreduce"].values()) == 2 * 4


def test_bad_arguments_give_the_standards_classes(mpi):
    cases = ("bad_roots_counts_and_buffers", "bad_types_and_operations", "in_place_away_from_the_root")
    run(mpi, "aa", *cases, "a_broadcast_too_long_for_its_buffer")


def test_user_operations_may_call_mpi(mpi):
    mpi.run("user_operations", timeout=20).succeeded()
