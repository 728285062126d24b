// The Lennard-Jones potential, cut and shifted to zero at 2.5, in its own units of length, energy and mass.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "md/domain.h"

namespace md {

inline constexpr double kCutoff = 2.5;
/// Pairs are listed this far beyond the cutoff, so a list holds until some atom has moved half of it.
inline constexpr double kSkin = 0.3;
inline constexpr double kReach = kCutoff + kSkin;

/// A rank's share of the sums over all pairs.
struct PairSums {
  double energy = 0;
  double virial = 0;
};

/// The atoms and ghosts around a brick, sorted into cells at least half as wide as the reach.
class Cells {
 public:
  Cells(const Domain& domain, const std::vector<Vector>& positions) : members_(positions.size()) {
    for (int axis = 0; axis < 3; ++axis) {
      const double extent = domain.high()[axis] - domain.low()[axis] + 2 * kReach;
      origin_[axis] = domain.low()[axis] - kReach;
      counts_[axis] = static_cast<int>(2 * extent / kReach);
      per_length_[axis] = counts_[axis] / extent;
    }
    starts_.resize(index({counts_[0], 0, 0}) + 1);
    for (const Vector& position : positions) ++starts_[index(cell_of(position))];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (int i = 0; i < std::ssize(positions); ++i) members_[--starts_[index(cell_of(positions[i]))]] = i;
  }

  /// Calls `visit` with everything that may be within reach and has no smaller x.
  template <typename Visit>
  void ahead_of(const Vector& position, Visit visit) const {
    const Cell centre = cell_of(position);
    const auto first = [&](int axis) { return std::max(centre[axis] - 2, 0); };
    const auto end = [&](int axis) { return std::min(centre[axis] + 3, counts_[axis]); };
    for (int x = centre[0]; x < end(0); ++x) {
      for (int y = first(1); y < end(1); ++y) {
        const int stop = starts_[index({x, y, end(2)})];
        for (int at = starts_[index({x, y, first(2)})]; at < stop; ++at) visit(members_[at]);
      }
    }
  }

 private:
  using Cell = std::array<int, 3>;

  Cell cell_of(const Vector& position) const {
    const auto along = [&](int axis) {
      return std::clamp(static_cast<int>((position[axis] - origin_[axis]) * per_length_[axis]), 0, counts_[axis] - 1);
    };
    return {along(0), along(1), along(2)};
  }

  int index(const Cell& cell) const { return (cell[0] * counts_[1] + cell[1]) * counts_[2] + cell[2]; }

  Vector origin_{}, per_length_{};
  Cell counts_{};
  std::vector<int> members_;  ///< Cell after cell.
  std::vector<int> starts_;   ///< Of each cell, in `members_`.
};

/// Lists each pair within reach once in the whole job: under the atom whose position sorts first.
class Pairs {
 public:
  void list(const Domain& domain, const Atoms& atoms) {
    const Cells cells(domain, atoms.position);
    listed_at_.assign(atoms.position.begin(), atoms.position.begin() + atoms.owned());
    partners_.resize(atoms.owned());
    near_.resize(atoms.position.size());
    for (int i = 0; i < atoms.owned(); ++i) {
      const Vector here = atoms.position[i];
      int count = 0;
      cells.ahead_of(here, [&](int j) {
        const Vector& there = atoms.position[j];
        const bool is_second = here[0] != there[0] ? here[0] < there[0] : here < there;
        near_[count] = j;
        count += is_second & (squared(here - there) < kReach * kReach);  // A branch would be guessed wrong too often.
      });
      partners_[i].assign(near_.begin(), near_.begin() + count);
    }
  }

  /// The furthest that one of this rank's atoms has moved since the listing.
  double furthest_move(const Atoms& atoms) const {
    double furthest = 0;
    for (int i = 0; i < atoms.owned(); ++i) furthest = std::max(furthest, squared(atoms.position[i] - listed_at_[i]));
    return std::sqrt(furthest);
  }

  /// Sets the forces on atoms and ghosts.
  PairSums apply(Atoms& atoms) const {
    constexpr double kSixthAtCutoff = 1 / (kCutoff * kCutoff * kCutoff * kCutoff * kCutoff * kCutoff);
    constexpr double kShift = 4 * kSixthAtCutoff * (kSixthAtCutoff - 1);
    atoms.force.assign(atoms.position.size(), Vector{});
    PairSums sums;
    for (int i = 0; i < atoms.owned(); ++i) {
      const Vector here = atoms.position[i];
      Vector total{};
      for (const int j : partners_[i]) {
        const Vector apart = here - atoms.position[j];
        const double within = squared(apart) < kCutoff * kCutoff;
        const double second = within / squared(apart);  // Inverse powers of the distance.
        const double sixth = second * second * second;
        const double virial = 48 * sixth * (sixth - 0.5);
        const Vector force = virial * second * apart;
        total = total + force;
        atoms.force[j] = atoms.force[j] - force;
        sums.energy += 4 * sixth * (sixth - 1) - within * kShift;
        sums.virial += virial;
      }
      atoms.force[i] = atoms.force[i] + total;
    }
    return sums;
  }

 private:
  std::vector<std::vector<int>> partners_;
  std::vector<int> near_;
  std::vector<Vector> listed_at_;
};

}  // namespace md
