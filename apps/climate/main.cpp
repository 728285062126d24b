// A shallow-water model with the communication of an atmosphere's or ocean's dynamical core.

#include <cmath>
#include <cstdio>
#include <numbers>

#include "climate/shallow_water.h"
#include "common/program.h"

namespace climate {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// Highs and lows with winds of some 20 m/s, in geostrophic balance.
State weather(const Grid& grid) {
  const double scale = grid.cells() * kSpacing / kTurn;
  const auto height = [&](double x, double y) {
    x *= kTurn / grid.cells();
    y *= kTurn / grid.cells();
    const double shape = std::sin(x) * std::sin(y) + 0.3 * std::cos(2 * x + y) + 0.1 * std::sin(x - 3 * y);
    return std::fmin(12 * scale * kCoriolis / kGravity, kDepth / 20) * shape;
  };
  constexpr double kBalance = kGravity / kCoriolis / kSpacing;
  State state(grid);
  grid.each([&](auto at) {
    const double x = grid.x_of(at);
    const double y = grid.y_of(at);
    state.h[at] = height(x + 0.5, y + 0.5);
    state.u[at] = -kBalance * (height(x, y + 1) - height(x, y));
    state.v[at] = kBalance * (height(x + 1, y) - height(x, y));
  });
  return state;
}

/// The longest wave that runs north-east, and so crosses the edges of ranks both ways.
class Wave {
 public:
  explicit Wave(Grid& grid) : grid_(grid), number_(std::numbers::sqrt2 * kTurn / (grid.cells() * kSpacing)) {}

  /// One centimetre high, so that it is linear.
  State start() const {
    constexpr double kHeight = 0.01;
    const double along = kHeight / kDepth * std::sqrt(kGravity * kDepth + std::pow(kCoriolis / number_, 2));
    const double across = kHeight / kDepth * kCoriolis / number_;
    State state(grid_);
    grid_.each([&](auto at) {
      const double face = angle(at) - kTurn / grid_.cells() / 2;
      state.h[at] = kHeight * std::cos(angle(at));
      state.u[at] = (along * std::cos(face) - across * std::sin(face)) / std::numbers::sqrt2;
      state.v[at] = (along * std::cos(face) + across * std::sin(face)) / std::numbers::sqrt2;
    });
    return state;
  }

  /// Finds the crest again. It must have moved less than half a wavelength.
  void follow(const Field& h) {
    const double sine = grid_.sum([&](auto at) { return h[at] * std::sin(angle(at)); });
    const double cosine = grid_.sum([&](auto at) { return h[at] * std::cos(angle(at)); });
    phase_ += std::remainder(std::atan2(sine, cosine) - phase_, kTurn);
  }

  double metres_travelled() const { return phase_ / number_; }

 private:
  double angle(std::ptrdiff_t at) const { return kTurn * (grid_.x_of(at) + grid_.y_of(at)) / grid_.cells(); }

  Grid& grid_;
  double number_;
  double phase_ = 0;
};

void print_fingerprint(const Grid& grid, const State& state) {
  model::Fingerprint fingerprint;
  grid.each([&](auto at) {
    const std::uint64_t cell = std::uint64_t{1} * grid.y_of(at) * grid.cells() + grid.x_of(at);
    fingerprint.add(3 * cell, state.u[at]);
    fingerprint.add(3 * cell + 1, state.v[at]);
    fingerprint.add(3 * cell + 2, state.h[at]);
  });
  fingerprint.print();
}

void simulate(model::Options& options) {
  const int cells = options.whole("--cells", 32, 4, 40'000, "cells of 100 km along each side");
  const int steps = options.whole("--steps", 1000, 1, 1'000'000'000, "steps to take");
  const double dt = options.real("--dt", 900, 1, 86'400, "seconds a step");
  const bool is_wave = options.picks("--start", "weather", "wave", "or wave: a gravity wave, whose speed is measured");
  const bool reproducible =
      options.picks("--sums", "plain", "reproducible", "or reproducible: the same bits on any number of ranks");
  if (!options.finish("Shallow water on a rotating, doubly periodic plane.")) return;

  Grid grid(cells, reproducible);
  Wave wave(grid);
  ShallowWater water(grid, is_wave ? wave.start() : weather(grid), dt);
  const double first_mass = water.mass();
  const double first_energy = water.energy();

  const double start = MPI_Wtime();
  double energy = first_energy;
  for (int step = 1; step <= steps; ++step) {
    water.step();
    if (is_wave) wave.follow(water.state().h);
    energy = water.energy();
    if (!(energy < 2 * first_energy)) {
      throw model::Failure("the flow blew up in step " + std::to_string(step) + "; use a shorter --dt");
    }
  }
  const double seconds = MPI_Wtime() - start;

  const double mass = water.mass();
  if (model::is_first_rank()) {
    std::printf("grid: %d x %d cells on %d x %d ranks\n", cells, cells, grid.parts()[0], grid.parts()[1]);
    std::printf("solver iterations: %ld\n", water.iterations());
    std::printf("relative change of mass: %.3g\n", (mass - first_mass) / first_mass);
    std::printf("relative change of energy: %.17g\n", (energy - first_energy) / first_energy);
    if (is_wave) std::printf("wave speed: %.3f m/s\n", wave.metres_travelled() / (steps * dt));
    std::printf("time: %.4f s\n", seconds);
  }
  print_fingerprint(grid, water.state());
}

}  // namespace
}  // namespace climate

int main(int count, char** arguments) { return model::run("climate", count, arguments, climate::simulate); }
