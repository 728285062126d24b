#include "host/buffer_use.h"

#include <algorithm>
#include <vector>

#include "datatype/layout.h"
#include "host/neighbors.h"
#include "host/signature.h"

namespace fairlead::host {
namespace {

using Blocks = BufferUse::Blocks;
using Form = BufferUse::Form;
using Ranks = BufferUse::Ranks;

struct Group {
  explicit Group(MPI_Comm comm) {
    api.Comm_test_inter(comm, &is_inter);
    api.Comm_rank(comm, &rank);
    api.Comm_size(comm, &size);
    peers = size;
    if (is_inter != 0) api.Comm_remote_size(comm, &peers);
  }

  bool is_among(Ranks ranks, Argument root) const {
    const bool is_root = root == (is_inter != 0 ? MPI_ROOT : rank);
    const bool is_served = root >= 0 && root < peers;
    return ranks == Ranks::kRoot ? is_root : is_served && (ranks == Ranks::kServed || !is_root);
  }

  int is_inter = 0;
  int rank = 0;
  int size = 0;
  int peers = 0;
};

bool is_valid(MPI_Datatype type) { return !is_null(type, MPI_DATATYPE_NULL); }

class Reader {
 public:
  Reader(const BufferUse& use, Signature signature, std::span<const Argument> arguments)
      : use_(use), signature_(signature), arguments_(arguments) {}

  /// The blocks from `first` up to `last`. Those whose peer is nobody are never touched.
  const BlockList& read(int first, int last, std::span<const int> peers = {}) {
    if (use_.form == Form::kEqual && peers.empty()) {
      add(0, count() * (last - first), type());
    } else if (use_.form == Form::kPacked || use_.form == Form::kExternal) {
      add_rest();
    } else if (use_.form == Form::kListed) {
      Argument total = 0;
      for (int block = first; block < last && arguments_[use_.count] != 0; ++block) total += item(use_.count, block);
      add(0, total, type());
    } else {
      for (int block = first; block < last; ++block) {
        if (peers.empty() || peers[block] != collective::Neighbors::kNobody) add_block(block);
      }
    }
    return blocks_;
  }

 private:
  template <typename T>
  const T* list(int place) const {
    return reinterpret_cast<const T*>(arguments_[place]);
  }
  Argument item(int place, int index) const {
    if (signature_[place] == Role::kCounts) return list<MPI_Count>(place)[index];
    return signature_[place] == Role::kInts ? list<int>(place)[index] : list<MPI_Aint>(place)[index];
  }
  Argument count() const { return use_.count == BufferUse::kNone ? 1 : arguments_[use_.count]; }
  MPI_Datatype type() const {
    return use_.type == BufferUse::kNone ? MPI_BYTE : handle_from<MPI_Datatype>(arguments_[use_.type]);
  }

  MPI_Count extent() const {
    MPI_Count lower = 0;
    MPI_Count extent = 0;
    if (is_valid(type())) api.Type_get_extent_x(type(), &lower, &extent);
    return extent;
  }

  void add(std::ptrdiff_t offset, Argument count, MPI_Datatype type) {
    if (count <= 0 || !is_valid(type)) return;
    blocks_.push_back({displaced(list<std::byte>(use_.data), offset), static_cast<std::size_t>(count), type});
  }

  void add_block(int block) {
    if (use_.form == Form::kEqual) return count() > 0 ? add(block * count() * extent(), count(), type()) : void();
    if (arguments_[use_.count] == 0 || arguments_[use_.places] == 0 || arguments_[use_.type] == 0) return;
    const Argument count = item(use_.count, block);
    if (count <= 0) return;
    if (use_.form == Form::kVaried) return add(item(use_.places, block) * extent(), count, type());
    add(item(use_.places, block), count, list<MPI_Datatype>(use_.type)[block]);
  }

  void add_rest() {
    const Argument position = arguments_[use_.places] != 0 ? item(use_.places, 0) : -1;
    if (position >= 0) add(position, count() - position, MPI_BYTE);
  }

  const BufferUse& use_;
  Signature signature_;
  std::span<const Argument> arguments_;
  BlockList blocks_;
};

}  // namespace

BlockList blocks_of(const BufferUse& use, Signature signature, std::span<const Argument> arguments, MPI_Comm comm) {
  const auto is_in_place = [&](int place) { return reinterpret_cast<void*>(arguments[place]) == MPI_IN_PLACE; };
  if (is_in_place(use.data)) return {};
  Reader reader(use, signature, arguments);
  if (use.blocks == Blocks::kOne && use.ranks == Ranks::kAll) return reader.read(0, 1);
  if (is_null(comm, MPI_COMM_NULL)) return {};
  const Group group(comm);
  if (use.ranks == Ranks::kAllButFirst && group.rank == 0 && !is_in_place(0)) return {};
  if (use.root != BufferUse::kNone && !group.is_among(use.ranks, arguments[use.root])) return {};
  if (use.blocks == Blocks::kOne) return reader.read(0, 1);
  if (use.blocks == Blocks::kShare && !is_in_place(0)) return reader.read(group.rank, group.rank + 1);
  if (use.blocks < Blocks::kSources) {
    return reader.read(0, use.blocks == Blocks::kPeers ? group.peers : group.size);
  }
  const auto neighbors = group.is_inter != 0 ? nullptr : neighbors_in(comm);
  if (!neighbors) return {};
  const std::vector<int>& peers = use.blocks == Blocks::kSources ? neighbors->sources : neighbors->destinations;
  return reader.read(0, static_cast<int>(peers.size()), peers);
}

}  // namespace fairlead::host
