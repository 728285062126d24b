"""apps/climate and apps/md, against physics."""

import math

import pytest


def start(mpi, name, options, ranks=2, **how):
    return mpi.launch(mpi.ranks(ranks, name, *options.split(), **how))


def run(mpi, name, options, ranks=2, **how):
    """What the model printed, by label."""
    job = start(mpi, name, options, ranks, **how)
    job.require(job.status == 0 and not job.messages, "the model to finish")
    return dict(line.split(": ") for line in job.out.splitlines() if ": " in line)


def test_climate_keeps_its_mass_to_rounding_and_most_of_its_energy(mpi):
    printed = run(mpi, "climate", "--cells 25 --steps 200 --sums reproducible")
    assert abs(float(printed["relative change of mass"])) < 1e-15
    assert abs(float(printed["relative change of energy"])) < 0.02


@pytest.mark.one_host
def test_climate_has_gravity_waves_of_the_known_speed(mpi):
    # Rotation makes this wave 4.5% faster than sqrt(g H).
    gravity, depth, coriolis, wavenumber = 9.81, 10e3, 1e-4, math.sqrt(2) * 2 * math.pi / (85 * 100e3)
    printed = run(mpi, "climate", "--start wave --cells 85 --dt 120 --steps 150", ranks=4)
    speed = math.sqrt(gravity * depth + (coriolis / wavenumber) ** 2)
    assert float(printed["wave speed"].split()[0]) == pytest.approx(speed, rel=1e-3)


def test_climate_gives_the_same_bits_on_any_number_of_ranks_with_reproducible_sums(mpi):
    def results(ranks, sums):
        printed = run(mpi, "climate", f"--cells 23 --steps 8 --sums {sums}", ranks)
        return printed["fingerprint"], printed["relative change of energy"]

    one, *others = (results(ranks, "reproducible") for ranks in (1, 2, 3, 4))
    assert others == [one] * 3
    assert results(2, "plain")[0] != one[0], "the fingerprint does not see the last bits"


@pytest.mark.one_host
def test_md_keeps_its_atoms_and_its_energy(mpi):
    printed = run(mpi, "md", "--cells 4 --settle 200 --steps 2000")
    assert printed["atoms"].startswith("256 ")
    assert abs(float(printed["drift of energy per atom"])) < 1e-3


@pytest.mark.one_host
def test_md_reaches_a_published_state_point(mpi):
    """The equation of state of M. Thol, G. Rutkai, R. Span, J. Vrabec and R. Lustig, Int. J. Thermophys. 36, 25 (2015),
    as evaluated in GUIDE.md of the examples for M. P. Allen and D. J. Tildesley's Computer Simulation of Liquids."""
    printed = run(mpi, "md", "--cells 4 --density 0.75 --temperature 1 --ensemble nvt --settle 1500 --steps 5000")
    assert float(printed["mean energy per atom"]) == pytest.approx(-2.9286, abs=0.015)
    assert float(printed["mean pressure"]) == pytest.approx(0.9897, abs=0.08)


@pytest.mark.one_host
def test_md_follows_one_trajectory_however_the_box_is_cut(mpi):
    """Five ranks have slabs much thinner than the cutoff, and eight cut every axis."""
    energies = [float(run(mpi, "md", "--settle 60 --steps 60", ranks)["mean energy per atom"]) for ranks in (1, 5, 8)]
    assert energies == pytest.approx([energies[0]] * 3, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "options"), [("climate", "--steps 20"), ("md", "--settle 50 --steps 50")], ids=["climate", "md"]
)
def test_a_model_gives_the_same_bits_without_fairlead(mpi, name, options):
    assert run(mpi, name, options, preload=[])["fingerprint"] == run(mpi, name, options)["fingerprint"]


@pytest.mark.one_host
@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("climate", "--cells 8.5", "--cells takes a whole number from 4 to 40000, not '8.5'"),
        ("climate", "--sums reproducible", "needs Fairlead"),
        ("climate", "--dt=20000", "use a shorter --dt"),
        ("md", "--dt 0.1", "use a shorter --dt"),
        ("md", "--step 5", "there is no option '--step'"),
    ],
    ids=["bad value", "no fairlead", "unstable flow", "unstable atoms", "unknown option"],
)
def test_a_model_says_once_what_is_wrong(mpi, name, options, message):
    job = start(mpi, name, options, preload=[])
    job.require(job.status != 0 and job.err.count(message) == 1, message)
