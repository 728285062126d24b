// A square, doubly periodic grid, cut into one rectangle for each rank.
#pragma once

#include <dlfcn.h>
#include <fairlead.h>
#include <mpi.h>

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "common/program.h"

namespace climate {

/// A rank's values, row after row, with a halo of one cell all round.
using Field = std::vector<double>;

class Grid {
 public:
  Grid(int cells, bool reproducible) : cells_(cells) {
    // Looked up at run time, so that the model needs only MPI.
    if (reproducible) exact_sum_ = reinterpret_cast<decltype(exact_sum_)>(dlsym(RTLD_DEFAULT, "fairlead_sum"));
    if (reproducible && exact_sum_ == nullptr) {
      throw model::Failure("--sums reproducible needs Fairlead; start the model with `fairlead run`");
    }
    int ranks = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 2, parts_.data());
    if (parts_[0] > cells) {
      throw model::Failure(std::to_string(ranks) + " ranks need --cells " + std::to_string(parts_[0]) + " or more");
    }
    std::array periodic = {1, 1};
    std::array place = {0, 0};
    MPI_Cart_create(MPI_COMM_WORLD, 2, parts_.data(), periodic.data(), 0, &comm_);
    MPI_Cart_get(comm_, 2, parts_.data(), periodic.data(), place.data());
    for (const int axis : {kX, kY}) {
      const auto edge = [&](long part) { return static_cast<int>(part * cells / parts_[axis]); };
      first_[axis] = edge(place[axis]);
      size_[axis] = edge(place[axis] + 1) - first_[axis];
      MPI_Cart_shift(comm_, axis, 1, &below_[axis], &above_[axis]);
    }
    MPI_Type_vector(size_[kY], 1, size_[kX] + 2, MPI_DOUBLE, &column_);
    MPI_Type_commit(&column_);
  }

  Grid(const Grid&) = delete;
  Grid& operator=(const Grid&) = delete;
  ~Grid() {
    MPI_Type_free(&column_);
    MPI_Comm_free(&comm_);
  }

  int cells() const { return cells_; }
  const std::array<int, 2>& parts() const { return parts_; }
  Field field() const { return Field(row() * (size_[kY] + 2)); }

  /// From the index of a cell, east is 1 further and north is this much.
  std::ptrdiff_t row() const { return size_[kX] + 2; }
  /// A cell's place in the whole grid.
  int x_of(std::ptrdiff_t at) const { return first_[kX] + static_cast<int>(at % row()) - 1; }
  int y_of(std::ptrdiff_t at) const { return first_[kY] + static_cast<int>(at / row()) - 1; }

  /// Calls `visit` with the index of each of this rank's cells.
  template <typename Visit>
  void each(Visit visit) const {
    for (std::ptrdiff_t y = 1; y <= size_[kY]; ++y) {
      for (std::ptrdiff_t at = y * row() + 1, end = at + size_[kX]; at < end; ++at) visit(at);
    }
  }

  /// Of `term` over the cells of all ranks.
  template <typename Term>
  double sum(Term term) {
    double total = 0;
    if (exact_sum_ != nullptr) {
      terms_.clear();
      each([&](auto at) { terms_.push_back(term(at)); });
      exact_sum_(terms_.data(), static_cast<MPI_Count>(terms_.size()), &total, comm_);
    } else {
      double mine = 0;
      each([&](auto at) { mine += term(at); });
      const double part = mine;  // Keeps `mine` in a register.
      MPI_Allreduce(&part, &total, 1, MPI_DOUBLE, MPI_SUM, comm_);
    }
    return total;
  }

  /// Fills the halo but for its corners, which is enough for a five-point stencil.
  void exchange(Field& field) const {
    std::array<MPI_Request, 8> requests{};
    start_swap(kX, &field[row()], 1, column_, &requests[0]);
    start_swap(kY, &field[1], size_[kX], MPI_DOUBLE, &requests[4]);
    MPI_Waitall(8, requests.data(), MPI_STATUSES_IGNORE);
  }

  /// The rows go second, and take the ends of the new columns along.
  void exchange_with_corners(Field& field) const {
    std::array<MPI_Request, 4> requests{};
    start_swap(kX, &field[row()], 1, column_, requests.data());
    MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE);
    start_swap(kY, field.data(), size_[kX] + 2, MPI_DOUBLE, requests.data());
    MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE);
  }

 private:
  static constexpr int kX = 0;
  static constexpr int kY = 1;

  /// `halo` is the start of the lower halo along this axis. Makes four requests.
  void start_swap(int axis, double* halo, int count, MPI_Datatype type, MPI_Request* requests) const {
    const std::ptrdiff_t step = axis == kX ? 1 : row();
    const int upward = 2 * axis;
    const int downward = upward + 1;
    MPI_Irecv(halo, count, type, below_[axis], upward, comm_, &requests[0]);
    MPI_Irecv(halo + step * (size_[axis] + 1), count, type, above_[axis], downward, comm_, &requests[1]);
    MPI_Isend(halo + step * size_[axis], count, type, above_[axis], upward, comm_, &requests[2]);
    MPI_Isend(halo + step, count, type, below_[axis], downward, comm_, &requests[3]);
  }

  int cells_;
  std::array<int, 2> parts_{};
  std::array<int, 2> first_{};
  std::array<int, 2> size_{};
  std::array<int, 2> below_{};
  std::array<int, 2> above_{};
  MPI_Comm comm_ = MPI_COMM_NULL;
  MPI_Datatype column_ = MPI_DATATYPE_NULL;
  decltype(&fairlead_sum) exact_sum_ = nullptr;
  std::vector<double> terms_;
};

}  // namespace climate
