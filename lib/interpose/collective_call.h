#pragma once

#include <boost/container/small_vector.hpp>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <optional>
#include <span>

#include "interpose/arguments.h"
#include "interpose/own.h"

namespace fairlead::interpose {

/// Some of the host's collectives crash on a null one.
inline void require_communicator(MPI_Comm comm) {
  if (host::is_null(comm, MPI_COMM_NULL)) fail({}, MPI_ERR_COMM, "the communicator is MPI_COMM_NULL");
}

/// A list of counts or displacements, of either width.
class Numbers {
 public:
  Numbers(const int* numbers) : data_(numbers), is_wide_(false) {}
  template <std::signed_integral Wide>
  requires(sizeof(Wide) == sizeof(std::int64_t)) Numbers(const Wide* numbers) : data_(numbers), is_wide_(true) {}

  const void* data() const { return data_; }
  std::int64_t operator[](std::size_t index) const {
    if (!is_wide_) return static_cast<const int*>(data_)[index];
    std::int64_t number = 0;
    std::memcpy(&number, static_cast<const std::byte*>(data_) + index * sizeof number, sizeof number);
    return number;
  }

 private:
  const void* data_;
  bool is_wide_;
};

/// One collective call on a communicator that Fairlead owns, blocking or not. The lock is held while it is made, and
/// while it is destroyed.
class CollectiveCall final : public host::Task {
 public:
  using Blocks = boost::container::small_vector<Buffer, 16>;

  explicit CollectiveCall(Communicator& on) : on_(on) {}

  bool test() override { return run.done; }
  bool truncated() const override { return run.truncated; }

  MPI_Comm comm() const { return on_.errors.comm; }
  collective::Team& team() const { return on_.team; }
  int size() const { return on_.size; }
  int rank() const { return on_.index; }

  /// Fails if `root` is no rank.
  bool is_root(int root) const {
    if (static_cast<unsigned>(root) >= static_cast<unsigned>(size())) {
      fail(comm(), MPI_ERR_ROOT, "the root is ", root, ", in a communicator of ", size(), " ranks");
    }
    return root == rank();
  }

  [[gnu::always_inline]] std::int64_t total(std::int64_t count, std::size_t blocks) const {
    std::int64_t all = 0;
    if (count < 0 || __builtin_mul_overflow(count, blocks, &all)) fail(comm(), MPI_ERR_COUNT, "the count is ", count);
    return all;
  }

  /// `blocks` times `count` elements. No elements need no valid datatype.
  [[gnu::always_inline]] Buffer buffer(const void* data, std::int64_t count, MPI_Datatype type,
                                       std::size_t blocks = 1) const {
    if (count == 0) return {};
    return buffer_of(data, total(count, blocks), type, comm());
  }

  [[gnu::always_inline]] collective::OrInPlace or_in_place(const void* data, std::int64_t count, MPI_Datatype type,
                                                           std::size_t blocks = 1) const {
    if (data == MPI_IN_PLACE) return collective::kInPlace;
    return buffer(data, count, type, blocks);
  }

  /// For a `v` form, whose displacements count elements. In a neighbourhood, `peers` has one for each block.
  Blocks blocks(const void* data, Numbers counts, Numbers displacements, MPI_Datatype type, std::size_t blocks,
                std::span<const int> peers = {}) const {
    require_lists(blocks, counts, displacements);
    Blocks all;
    for (std::size_t i = 0; i < blocks; ++i) {
      const std::ptrdiff_t extent = counts[i] > 0 ? runtime->datatypes.layout_of(type, comm()).extent() : 0;
      all.push_back(buffer(at(data, extent * displacements[i]), counts[i], type, copies(peers, i)));
    }
    return all;
  }

  /// For a `w` form, whose displacements count bytes.
  Blocks blocks(const void* data, Numbers counts, Numbers displacements, const MPI_Datatype* types, std::size_t blocks,
                std::span<const int> peers = {}) const {
    require_lists(blocks, counts, displacements);
    if (blocks != 0) require(types, "types", comm());
    Blocks all;
    for (std::size_t i = 0; i < blocks; ++i) {
      all.push_back(buffer(at(data, displacements[i]), counts[i], types[i], copies(peers, i)));
    }
    return all;
  }

  /// Fails if the communicator has no topology.
  const collective::Neighbors& neighbors() const;

  /// Null if the reduction is left to the host. Every member comes to the same answer.
  const collective::Reduction* reduction(MPI_Op op, MPI_Datatype type);
  /// For a reduction of no data, whose datatype may be empty or null.
  void check_operation(MPI_Op op, MPI_Datatype type);

  collective::Run run;

 private:
  struct UserReduction {
    UserReduction(MPI_Op op, MPI_Datatype type, const Layout& element);
    host::HeldOperations::Hold op;
    host::HeldDatatypes::Hold type;
    collective::Reduction reduction;
  };

  /// Out of line, so that a call without one pays only for a test.
  struct DeleteUser {
    void operator()(UserReduction* user) const;
  };

  static const void* at(const void* data, std::ptrdiff_t offset) {
    return data == MPI_IN_PLACE ? data : displaced(static_cast<const std::byte*>(data), offset);
  }

  /// The block of a missing neighbour is never touched, so it may lie anywhere.
  static std::size_t copies(std::span<const int> peers, std::size_t block) {
    return peers.empty() || peers[block] != collective::Neighbors::kNobody ? 1 : 0;
  }

  void require_lists(std::size_t blocks, Numbers counts, Numbers displacements) const {
    if (blocks == 0) return;
    require(counts.data(), "counts", comm(), MPI_ERR_COUNT);
    require(displacements.data(), "displacements", comm());
  }

  void require_reducing(MPI_Op op) const;
  const collective::Reduction* unusual_reduction(MPI_Op op, MPI_Datatype type);

  Communicator& on_;
  std::unique_ptr<UserReduction, DeleteUser> user_;
};

}  // namespace fairlead::interpose
