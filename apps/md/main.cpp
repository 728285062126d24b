// Molecular dynamics of a Lennard-Jones fluid, with the communication of a short-range MD code.

#include <cmath>
#include <cstdio>

#include "common/program.h"
#include "md/domain.h"
#include "md/pairs.h"

namespace md {
namespace {

/// No sound step takes an atom this far between two listings of pairs.
constexpr double kLongestMove = 0.5;

template <std::size_t N>
std::array<double, N> over_ranks(std::array<double, N> values, MPI_Op operation = MPI_SUM) {
  MPI_Allreduce(MPI_IN_PLACE, values.data(), N, MPI_DOUBLE, operation, MPI_COMM_WORLD);
  return values;
}

/// This rank's part of a face-centred cubic crystal. An atom's velocity depends only on its id.
Atoms crystal(const Domain& domain, int cells, double side) {
  const double spacing = side / (2 * cells);
  const auto first_site = [&](double edge) { return static_cast<int>(std::ceil(edge / spacing - 0.5)); };
  const auto random = [](std::uint64_t seed) { return static_cast<double>(model::scramble(seed)) * 0x1p-64 - 0.5; };
  Atoms atoms;
  for (int x = first_site(domain.low()[0]); x < first_site(domain.high()[0]); ++x) {
    for (int y = first_site(domain.low()[1]); y < first_site(domain.high()[1]); ++y) {
      for (int z = first_site(domain.low()[2]); z < first_site(domain.high()[2]); ++z) {
        if ((x + y + z) % 2 != 0) continue;
        const std::uint64_t id = (std::uint64_t{2} * cells * x + y) * 2 * cells + z;
        atoms.add({id,
                   spacing * Vector{x + 0.5, y + 0.5, z + 0.5},
                   {random(3 * id + 1), random(3 * id + 2), random(3 * id + 3)}});
      }
    }
  }
  return atoms;
}

/// Of the whole fluid. The energy is per atom.
struct Readings {
  double atoms, temperature, energy, pressure;
};

class Fluid {
 public:
  Fluid(int cells, double density, double temperature)
      : count_(4.0 * cells * cells * cells),
        side_(std::cbrt(count_ / density)),
        domain_(side_, kReach, kLongestMove),
        atoms_(crystal(domain_, cells, side_)) {
    Vector momentum{};
    for (const Vector& velocity : atoms_.velocity) momentum = momentum + velocity;
    momentum = over_ranks(momentum);
    for (Vector& velocity : atoms_.velocity) velocity = velocity - 1 / count_ * momentum;
    relist();
    find_forces();
    steer(temperature, 1);
  }

  /// Velocity Verlet.
  void step(double dt) {
    kick(dt / 2);
    for (int i = 0; i < atoms_.owned(); ++i) atoms_.position[i] = atoms_.position[i] + dt * atoms_.velocity[i];
    const auto [moved] = over_ranks<1>({pairs_.furthest_move(atoms_)}, MPI_MAX);
    if (moved >= kLongestMove) throw model::Failure("atoms are flying apart; use a shorter --dt");
    if (moved > kSkin / 2) {
      relist();
    } else {
      domain_.update_ghosts(atoms_);
    }
    find_forces();
    kick(dt / 2);
  }

  /// Berendsen's thermostat: closes this `share` of the gap to the temperature.
  void steer(double temperature, double share) {
    const double scale = std::sqrt(1 + share * (temperature / read().temperature - 1));
    for (Vector& velocity : atoms_.velocity) velocity = scale * velocity;
  }

  Readings read() const {
    double mine = 0;
    for (const Vector& velocity : atoms_.velocity) mine += squared(velocity) / 2;
    const auto [atoms, kinetic, potential, virial] =
        over_ranks<4>({static_cast<double>(atoms_.owned()), mine, sums_.energy, sums_.virial});
    const double temperature = 2 * kinetic / (3 * count_ - 3);
    const double pressure = (count_ * temperature + virial / 3) / (side_ * side_ * side_);
    return {atoms, temperature, (kinetic + potential) / count_, pressure};
  }

  const Domain& domain() const { return domain_; }

  void print_fingerprint() const {
    model::Fingerprint fingerprint;
    for (int i = 0; i < atoms_.owned(); ++i) {
      for (int axis = 0; axis < 3; ++axis) fingerprint.add(3 * atoms_.id[i] + axis, atoms_.position[i][axis]);
    }
    fingerprint.print();
  }

 private:
  void relist() {
    domain_.migrate(atoms_);
    domain_.make_ghosts(atoms_);
    pairs_.list(domain_, atoms_);
  }

  void find_forces() {
    sums_ = pairs_.apply(atoms_);
    domain_.return_forces(atoms_);
  }

  void kick(double dt) {
    for (int i = 0; i < atoms_.owned(); ++i) atoms_.velocity[i] = atoms_.velocity[i] + dt * atoms_.force[i];
  }

  double count_;
  double side_;
  Domain domain_;
  Atoms atoms_;
  Pairs pairs_;
  PairSums sums_;
};

void simulate(model::Options& options) {
  constexpr int kMostSteps = 1'000'000'000;
  const int cells = options.whole("--cells", 3, 2, 400, "crystal cells of 4 atoms along each side");
  const double density = options.real("--density", 0.75, 0.01, 1.5, "atoms in a unit of volume");
  const double temperature = options.real("--temperature", 1, 0.01, 100, "at the start, and of the thermostat");
  const double dt = options.real("--dt", 0.005, 1e-6, 0.1, "length of a step");
  const int settle = options.whole("--settle", 500, 0, kMostSteps, "steps with the thermostat, before measuring");
  const int steps = options.whole("--steps", 10'000, 1, kMostSteps, "steps to measure");
  const bool is_steered = options.picks("--ensemble", "nve", "nvt", "or nvt: the thermostat stays on");
  if (!options.finish("A Lennard-Jones fluid, cut and shifted at 2.5, in reduced units.")) return;

  Fluid fluid(cells, density, temperature);
  const auto advance = [&](bool steered) {
    constexpr double kRelaxationTime = 0.2;
    fluid.step(dt);
    if (steered) fluid.steer(temperature, dt / kRelaxationTime);
  };

  const double start = MPI_Wtime();
  for (int step = 0; step < settle; ++step) advance(true);
  const Readings first = fluid.read();
  Readings last = first;
  Vector total{};
  int samples = 0;
  for (int step = 1; step <= steps; ++step) {
    advance(is_steered);
    if (step % 10 != 0 && step != steps) continue;
    last = fluid.read();
    total = total + Vector{last.temperature, last.energy, last.pressure};
    ++samples;
  }
  const double seconds = MPI_Wtime() - start;

  if (model::is_first_rank()) {
    const auto [x, y, z] = fluid.domain().parts();
    std::printf("atoms: %.0f on %d x %d x %d ranks\n", last.atoms, x, y, z);
    std::printf("mean temperature: %.12g\n", total[0] / samples);
    std::printf("mean energy per atom: %.12g\n", total[1] / samples);
    std::printf("mean pressure: %.12g\n", total[2] / samples);
    if (!is_steered) std::printf("drift of energy per atom: %.3g\n", last.energy - first.energy);
    std::printf("time: %.4f s\n", seconds);
  }
  fluid.print_fingerprint();
}

}  // namespace
}  // namespace md

int main(int count, char** arguments) { return model::run("md", count, arguments, md::simulate); }
