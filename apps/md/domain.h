// A periodic cube, cut into one brick for each rank.
#pragma once

#include <mpi.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <ranges>
#include <string>
#include <vector>

#include "common/program.h"

namespace md {

using Vector = std::array<double, 3>;

inline Vector operator+(const Vector& a, const Vector& b) { return {a[0] + b[0], a[1] + b[1], a[2] + b[2]}; }
inline Vector operator-(const Vector& a, const Vector& b) { return {a[0] - b[0], a[1] - b[1], a[2] - b[2]}; }
inline Vector operator*(double scale, const Vector& a) { return {scale * a[0], scale * a[1], scale * a[2]}; }
inline double squared(const Vector& a) { return a[0] * a[0] + a[1] * a[1] + a[2] * a[2]; }

/// A rank's atoms. In `position` and `force`, ghosts follow them: copies of the atoms around its brick.
struct Atoms {
  struct One {
    std::uint64_t id;
    Vector position, velocity;
  };

  int owned() const { return static_cast<int>(id.size()); }
  void add(const One& atom) {
    id.push_back(atom.id);
    position.push_back(atom.position);
    velocity.push_back(atom.velocity);
  }

  std::vector<std::uint64_t> id;
  std::vector<Vector> position, velocity, force;
};

class Domain {
 public:
  /// Ghosts fill a shell as thick as `reach`. An atom moves less than `stride` between migrations.
  Domain(double side, double reach, double stride) : reach_(reach) {
    int ranks = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 3, parts_.data());
    if (side / parts_[0] < stride) {
      throw model::Failure("the box is too small for " + std::to_string(ranks) + " ranks; use more --cells");
    }
    std::array periodic = {1, 1, 1};
    std::array place = {0, 0, 0};
    MPI_Cart_create(MPI_COMM_WORLD, 3, parts_.data(), periodic.data(), 0, &comm_);
    MPI_Cart_get(comm_, 3, parts_.data(), periodic.data(), place.data());
    for (int axis = 0; axis < 3; ++axis) {
      const bool is_last = place[axis] == parts_[axis] - 1;
      low_[axis] = side * place[axis] / parts_[axis];
      high_[axis] = is_last ? side : side * (place[axis] + 1) / parts_[axis];
      hops_[axis] = static_cast<int>(std::ceil(reach * parts_[axis] / side));
      auto& [down, up] = faces_[axis];
      MPI_Cart_shift(comm_, axis, 1, &down.to, &up.to);
      down.from = up.to;
      up.from = down.to;
      down.shift[axis] = place[axis] == 0 ? side : 0;
      up.shift[axis] = is_last ? -side : 0;
    }
  }

  Domain(const Domain&) = delete;
  Domain& operator=(const Domain&) = delete;
  ~Domain() { MPI_Comm_free(&comm_); }

  const std::array<int, 3>& parts() const { return parts_; }
  const Vector& low() const { return low_; }
  const Vector& high() const { return high_; }

  /// Hands atoms that have left the brick to their new ranks, and drops the ghosts.
  void migrate(Atoms& atoms) const {
    for (int axis = 0; axis < 3; ++axis) {
      Atoms staying;
      std::array<std::vector<Atoms::One>, 2> leaving;
      for (int i = 0; i < atoms.owned(); ++i) {
        const Vector& position = atoms.position[i];
        if (position[axis] >= low_[axis] && position[axis] < high_[axis]) {
          staying.add({atoms.id[i], position, atoms.velocity[i]});
        } else {
          const bool up = position[axis] >= high_[axis];
          leaving[up].push_back({atoms.id[i], position + faces_[axis][up].shift, atoms.velocity[i]});
        }
      }
      for (const bool up : {false, true}) {
        const Face& face = faces_[axis][up];
        std::vector<Atoms::One> coming(trade_count(leaving[up].size(), face));
        trade(leaving[up].data(), leaving[up].size(), face.to, coming.data(), coming.size(), face.from);
        for (const Atoms::One& atom : coming) staying.add(atom);
      }
      atoms = std::move(staying);
    }
  }

  /// Axis by axis, passing earlier ghosts on, so that six neighbours bring the edges and corners too. Bricks thinner
  /// than the reach take several hops.
  void make_ghosts(Atoms& atoms) {
    swaps_.clear();
    for (int axis = 0; axis < 3; ++axis) {
      const std::size_t known = atoms.position.size();
      for (const bool up : {false, true}) {
        std::size_t first = 0;
        std::size_t end = known;
        for (int hop = 0; hop < hops_[axis]; ++hop) {
          Swap swap{faces_[axis][up], {}, atoms.position.size()};
          for (std::size_t i = first; i < end; ++i) {
            const double depth = up ? high_[axis] - atoms.position[i][axis] : atoms.position[i][axis] - low_[axis];
            if (depth <= reach_) swap.sent.push_back(i);
          }
          swap.ghosts = trade_count(swap.sent.size(), swap.face);
          first = swap.first_ghost;
          end = first + swap.ghosts;
          atoms.position.resize(end);
          send_positions(swap, atoms);
          swaps_.push_back(std::move(swap));
        }
      }
    }
  }

  void update_ghosts(Atoms& atoms) {
    for (const Swap& swap : swaps_) send_positions(swap, atoms);
  }

  /// Adds the force on each ghost to the atom that it is a copy of.
  void return_forces(Atoms& atoms) {
    for (const auto& swap : std::views::reverse(swaps_)) {
      buffer_.resize(swap.sent.size());
      trade(atoms.force.data() + swap.first_ghost, swap.ghosts, swap.face.from, buffer_.data(), buffer_.size(),
            swap.face.to);
      for (std::size_t k = 0; k < buffer_.size(); ++k) {
        atoms.force[swap.sent[k]] = atoms.force[swap.sent[k]] + buffer_[k];
      }
    }
  }

 private:
  struct Face {
    int to = 0;      ///< The rank beyond it.
    int from = 0;    ///< The rank beyond the opposite face.
    Vector shift{};  ///< What crossing it adds to a position, at the edge of the box.
  };

  struct Swap {
    Face face;
    std::vector<std::size_t> sent;
    std::size_t first_ghost = 0;
    std::size_t ghosts = 0;
  };

  template <typename T>
  void trade(const T* out, std::size_t out_count, int to, T* in, std::size_t in_count, int from) const {
    MPI_Sendrecv(out, static_cast<int>(out_count * sizeof(T)), MPI_BYTE, to, 0, in,
                 static_cast<int>(in_count * sizeof(T)), MPI_BYTE, from, 0, comm_, MPI_STATUS_IGNORE);
  }

  std::size_t trade_count(std::size_t going, const Face& face) const {
    std::size_t coming = 0;
    trade(&going, 1, face.to, &coming, 1, face.from);
    return coming;
  }

  void send_positions(const Swap& swap, Atoms& atoms) {
    buffer_.resize(swap.sent.size());
    for (std::size_t k = 0; k < buffer_.size(); ++k) buffer_[k] = atoms.position[swap.sent[k]] + swap.face.shift;
    trade(buffer_.data(), buffer_.size(), swap.face.to, atoms.position.data() + swap.first_ghost, swap.ghosts,
          swap.face.from);
  }

  double reach_;
  std::array<int, 3> parts_{};
  std::array<int, 3> hops_{};
  Vector low_{}, high_{};
  std::array<std::array<Face, 2>, 3> faces_{};  ///< For each axis: down, up.
  MPI_Comm comm_ = MPI_COMM_NULL;
  std::vector<Swap> swaps_;
  std::vector<Vector> buffer_;
};

}  // namespace md
