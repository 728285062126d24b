// The shallow-water equations on a rotating plane, in SI units:
//
//   du/dt = (f + vorticity) v - d(g h + K)/dx       h is the surface's height above its level at rest
//   dv/dt = -(f + vorticity) u - d(g h + K)/dy      K is (u^2 + v^2) / 2
//   dh/dt = -div((H + h) (u, v))                    H is the depth at rest
//
// Gravity waves are implicit, so that a step may be several times as long as they take to cross a cell. The slow
// terms are extrapolated from the last two steps (Adams-Bashforth).
#pragma once

#include <utility>

#include "climate/grid.h"
#include "climate/helmholtz.h"

namespace climate {

inline constexpr double kGravity = 9.81;
inline constexpr double kDepth = 10e3;
inline constexpr double kCoriolis = 1e-4;
inline constexpr double kSpacing = 100e3;

/// An Arakawa C grid: h lies at a cell's centre, u on its west face and v on its south face.
struct State {
  explicit State(const Grid& grid) : u(grid.field()), v(grid.field()), h(grid.field()) {}
  Field u, v, h;
};

class ShallowWater {
 public:
  ShallowWater(Grid& grid, State start, double dt)
      : grid_(grid),
        dt_(dt),
        solver_(grid, kGravity * kDepth * (kAhead * dt / kSpacing) * (kAhead * dt / kSpacing)),
        now_(std::move(start)),
        next_(grid),
        slow_(grid),
        old_slow_(grid) {
    fill_halos();
  }

  void step() {
    std::swap(slow_, old_slow_);
    find_slow_terms();
    if (std::exchange(is_first_step_, false)) old_slow_ = slow_;
    predict();
    solver_.solve(now_.h, next_.h);
    correct();
    fill_halos();
  }

  const State& state() const { return now_; }
  long iterations() const { return solver_.iterations(); }

  /// Both are means over the grid: in metres of water, and in joules per kilogram.
  double mass() {
    return mean([&](auto at) { return kDepth + now_.h[at]; });
  }
  double energy() {
    const Field& h = now_.h;
    return mean([&](auto at) { return ((kDepth + h[at]) * kinetic(at) + kGravity * h[at] * h[at] / 2) / kDepth; });
  }

 private:
  /// All terms are taken this far into the step. Beyond a half, that damps the waves which a step cannot resolve.
  static constexpr double kAhead = 0.6;

  template <typename Term>
  double mean(Term term) {
    return grid_.sum(term) / grid_.cells() / grid_.cells();
  }

  double kinetic(std::ptrdiff_t at) const {
    const auto& [u, v, h] = now_;
    return (u[at] * u[at] + u[at + 1] * u[at + 1] + v[at] * v[at] + v[at + grid_.row()] * v[at + grid_.row()]) / 4;
  }

  double divergence(const State& flow, std::ptrdiff_t at) const {
    return (flow.u[at + 1] - flow.u[at] + flow.v[at + grid_.row()] - flow.v[at]) / kSpacing;
  }

  void find_slow_terms() {
    const Field& u = now_.u;
    const Field& v = now_.v;
    const Field& h = now_.h;
    const std::ptrdiff_t row = grid_.row();
    // The absolute vorticity at a cell's south-west corner, and what flows through its west and south faces.
    const auto spin = [&](auto at) { return kCoriolis + (v[at] - v[at - 1] - u[at] + u[at - row]) / kSpacing; };
    const auto eastward = [&](auto at) { return u[at] * (h[at - 1] + h[at]) / 2; };
    const auto northward = [&](auto at) { return v[at] * (h[at - row] + h[at]) / 2; };
    grid_.each([&](auto at) {
      const double mean_v = (v[at - 1] + v[at] + v[at + row - 1] + v[at + row]) / 4;
      const double mean_u = (u[at - row] + u[at - row + 1] + u[at] + u[at + 1]) / 4;
      slow_.u[at] = (spin(at) + spin(at + row)) / 2 * mean_v - (kinetic(at) - kinetic(at - 1)) / kSpacing;
      slow_.v[at] = -(spin(at) + spin(at + 1)) / 2 * mean_u - (kinetic(at) - kinetic(at - row)) / kSpacing;
      slow_.h[at] = -(eastward(at + 1) - eastward(at) + northward(at + row) - northward(at)) / kSpacing;
    });
  }

  /// Gives `next_` all of the step that does not depend on the new height.
  void predict() {
    const auto advanced = [&](Field State::*field, auto at) {
      return (now_.*field)[at] + dt_ * ((1 + kAhead) * (slow_.*field)[at] - kAhead * (old_slow_.*field)[at]);
    };
    const Field& h = now_.h;
    const double push = (1 - kAhead) * dt_ * kGravity / kSpacing;
    grid_.each([&](auto at) {
      next_.u[at] = advanced(&State::u, at) - push * (h[at] - h[at - 1]);
      next_.v[at] = advanced(&State::v, at) - push * (h[at] - h[at - grid_.row()]);
    });
    grid_.exchange(next_.u);
    grid_.exchange(next_.v);
    grid_.each([&](auto at) {
      const double outflow = (1 - kAhead) * divergence(now_, at) + kAhead * divergence(next_, at);
      next_.h[at] = advanced(&State::h, at) - dt_ * kDepth * outflow;
    });
  }

  /// The height is worked out again from fluxes, so that mass is kept however inexact the solver's answer is.
  void correct() {
    const Field& h = now_.h;
    const double push = kAhead * dt_ * kGravity / kSpacing;
    grid_.each([&](auto at) {
      next_.u[at] -= push * (h[at] - h[at - 1]);
      next_.v[at] -= push * (h[at] - h[at - grid_.row()]);
      next_.h[at] += solver_.coupling(h, at);
    });
    std::swap(now_, next_);
  }

  void fill_halos() {
    grid_.exchange_with_corners(now_.u);
    grid_.exchange_with_corners(now_.v);
    grid_.exchange(now_.h);
  }

  Grid& grid_;
  double dt_;
  Helmholtz solver_;
  State now_, next_;
  State slow_, old_slow_;  ///< Rates of change.
  bool is_first_step_ = true;
};

}  // namespace climate
