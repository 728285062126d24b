#pragma once

#include "climate/grid.h"

namespace climate {

/// Solves x - stiffness * laplacian(x) = b by conjugate gradients: a halo exchange and two global sums an iteration.
class Helmholtz {
 public:
  Helmholtz(Grid& grid, double stiffness)
      : grid_(grid), stiffness_(stiffness), residual_(grid.field()), direction_(grid.field()), image_(grid.field()) {}

  /// `x` comes as the first guess. Its halo is filled, before and after.
  void solve(Field& x, const Field& b) {
    const double goal = kTolerance * kTolerance * grid_.sum([&](auto at) { return b[at] * b[at]; });
    grid_.each([&](auto at) { direction_[at] = residual_[at] = b[at] - x[at] + coupling(x, at); });
    for (double error = squared_residual(); error > goal; ++iterations_) {
      grid_.exchange(direction_);
      grid_.each([&](auto at) { image_[at] = direction_[at] - coupling(direction_, at); });
      const double length = error / grid_.sum([&](auto at) { return direction_[at] * image_[at]; });
      grid_.each([&](auto at) {
        x[at] += length * direction_[at];
        residual_[at] -= length * image_[at];
      });
      const double before = error;
      error = squared_residual();
      grid_.each([&, keep = error / before](auto at) { direction_[at] = residual_[at] + keep * direction_[at]; });
    }
    grid_.exchange(x);
  }

  /// The term stiffness * laplacian(x), in one cell.
  double coupling(const Field& x, std::ptrdiff_t at) const {
    return stiffness_ * (x[at - 1] + x[at + 1] + x[at - grid_.row()] + x[at + grid_.row()] - 4 * x[at]);
  }

  /// Of all solves so far.
  long iterations() const { return iterations_; }

 private:
  static constexpr double kTolerance = 1e-8;

  double squared_residual() {
    return grid_.sum([&](auto at) { return residual_[at] * residual_[at]; });
  }

  Grid& grid_;
  double stiffness_;
  Field residual_;
  Field direction_;
  Field image_;
  long iterations_ = 0;
};

}  // namespace climate
