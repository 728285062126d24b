#include "support/fake_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/error.h"
#include "datatype/reduction.h"
#include "support/dice.h"

namespace fairlead::test {
namespace {

std::mutex allocations_mutex;
std::map<const std::byte*, Allocation*> allocations;  // All but those of the host's memory.

Allocation* allocation_at(const void* address) {
  const std::scoped_lock lock(allocations_mutex);
  const auto* byte = static_cast<const std::byte*>(address);
  const auto above = allocations.upper_bound(byte);
  if (above == allocations.begin()) return nullptr;
  Allocation* allocation = std::prev(above)->second;
  return std::less{}(byte, allocation->address() + allocation->contents().size()) ? allocation : nullptr;
}

FakeMemory* opening = nullptr;

struct Run {
  std::uintptr_t address;
  std::size_t bytes;
};

/// The rest of the run that holds byte `offset` of the stream of the node at word `place`.
Run run_at(const fairlead_layout& layout, std::uint64_t place, std::uintptr_t first, std::size_t offset) {
  fairlead_layout_node node;
  std::memcpy(&node, layout.words + place, sizeof node);
  first += offset / node.size * node.extent;
  offset %= node.size;
  if (node.blocks == 0) return {first + offset, node.size - offset};
  fairlead_layout_block block{};
  std::size_t end = node.size;
  if (node.block_bytes != 0) {
    const std::size_t index = offset / node.block_bytes;
    block = {index * node.block_bytes, node.table == 0 ? index * node.stride : layout.words[node.table + index],
             node.child};
    end = block.start + node.block_bytes;
  } else {
    for (std::size_t index = node.blocks; index-- != 0; end = block.start) {
      std::memcpy(&block, layout.words + node.table + index * 3, sizeof block);
      if (block.start <= offset) break;
    }
  }
  if (block.child != 0) return run_at(layout, block.child, first + block.displacement, offset - block.start);
  return {first + block.displacement + (offset - block.start), end - offset};
}

}  // namespace

Allocation::Allocation(fairlead_memory_kind kind, Bytes contents)
    : kind_(kind), contents_(std::move(contents)), address_(contents_.data()) {
  if (kind == FAIRLEAD_MEMORY_HOST || contents_.empty()) return;
  if (kind == FAIRLEAD_MEMORY_GPU) {
    void* forbidden = mmap(nullptr, contents_.size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (forbidden == MAP_FAILED) fatal("fake memory: no addresses are left");
    address_ = static_cast<std::byte*>(forbidden);
  }
  const std::scoped_lock lock(allocations_mutex);
  allocations.emplace(address_, this);
}

Allocation::~Allocation() {
  const std::scoped_lock lock(allocations_mutex);
  allocations.erase(address_);
  if (address_ != contents_.data()) munmap(address_, contents_.size());
}

fairlead_memory_kind Allocation::kind_at(const void* address) {
  const Allocation* allocation = allocation_at(address);
  return allocation == nullptr ? FAIRLEAD_MEMORY_HOST : allocation->kind();
}

std::byte* Allocation::reachable(const void* address, std::size_t bytes) {
  auto* byte = static_cast<std::byte*>(const_cast<void*>(address));
  Allocation* allocation = allocation_at(address);
  if (allocation == nullptr) return byte;
  const std::size_t offset = byte - allocation->address_;
  if (bytes > allocation->contents_.size() - offset) fatal("fake memory: a copy leaves its allocation");
  return allocation->contents_.data() + offset;
}

void Allocation::copy(void* to, const void* from, std::size_t bytes) {
  if (bytes != 0) std::memcpy(reachable(to, bytes), reachable(from, bytes), bytes);
}

class FakeMemory::State {
 public:
  explicit State(FakeMemory& memory) : memory_(memory), dice_(memory.seed_++) {}

  static State& of(fairlead_memory_state* state) { return *reinterpret_cast<State*>(state); }

  void* allocate(std::size_t bytes) {
    if (bytes > memory_.options_.staging_bytes - staging_bytes_) {
      ++memory_.usage_.refusals;
      return nullptr;
    }
    staging_bytes_ += bytes;
    memory_.usage_.staging_bytes += bytes;
    memory_.usage_.peak_staging_bytes = std::max(memory_.usage_.peak_staging_bytes, memory_.usage_.staging_bytes);
    Bytes staging(bytes);
    void* address = staging.data();
    stagings_.emplace(address, std::move(staging));
    return address;
  }

  void free(void* staging) {
    const auto entry = stagings_.extract(staging);
    if (entry.empty()) fatal("fake memory: that is no staging memory");
    staging_bytes_ -= entry.mapped().size();
    memory_.usage_.staging_bytes -= entry.mapped().size();
  }

  void copy(void* to, const void* from, std::size_t bytes, void* token) {
    ++memory_.usage_.copies;
    start(token, [=] { Allocation::copy(to, from, bytes); });
  }

  bool move(bool packs, const void* packed, const void* first, const fairlead_layout& layout, std::size_t offset,
            std::size_t bytes, void* token) {
    if (!memory_.options_.has_kernels) return false;
    std::vector<Run> runs;
    for (std::size_t done = 0; done < bytes; done += runs.back().bytes) {
      runs.push_back(run_at(layout, 0, reinterpret_cast<std::uintptr_t>(first), offset + done));
      runs.back().bytes = std::min(runs.back().bytes, bytes - done);
    }
    ++memory_.usage_.copies;
    start(token, [=, next = static_cast<std::byte*>(const_cast<void*>(packed))]() mutable {
      for (const Run& run : runs) {
        void* user = reinterpret_cast<void*>(run.address);
        Allocation::copy(packs ? next : user, packs ? user : next, run.bytes);
        next += run.bytes;
      }
    });
    return true;
  }

  bool can_reduce(fairlead_scalar scalar) const {
    return memory_.options_.has_kernels && scalar != FAIRLEAD_LONG_DOUBLE;
  }

  bool reduce(Operator op, Scalar scalar, const void* left, const void* right, void* out, std::size_t count,
              void* token) {
    ++memory_.usage_.reductions;
    start(token, [=, bytes = count * size_of(scalar)] {
      find_kernel(op, scalar)(Allocation::reachable(left, bytes), Allocation::reachable(right, bytes),
                              Allocation::reachable(out, bytes), count);
    });
    return true;
  }

  void* allocate_scratch(std::size_t bytes) {
    if (bytes > memory_.options_.scratch_bytes - scratch_bytes_) return nullptr;
    scratch_bytes_ += bytes;
    memory_.usage_.scratch_bytes += bytes;
    auto scratch = std::make_unique<Allocation>(FAIRLEAD_MEMORY_GPU, Bytes(bytes));
    void* address = scratch->address();
    scratches_.emplace(address, std::move(scratch));
    return address;
  }

  void free_scratch(void* scratch) {
    const auto entry = scratches_.extract(scratch);
    if (entry.empty()) fatal("fake memory: that is no scratch memory");
    scratch_bytes_ -= entry.mapped()->contents().size();
    memory_.usage_.scratch_bytes -= entry.mapped()->contents().size();
  }

  void locate(fairlead_gpu_info& info) const {
    memory_.options_.sysfs_device.copy(info.sysfs_device, sizeof info.sysfs_device - 1);
    info.is_on_cpu_link = memory_.options_.is_on_cpu_link ? 1 : 0;
  }

  int poll(fairlead_copy_done done, void* context) {
    std::list<Copy> due;
    for (auto next = copies_.begin(); next != copies_.end();) {
      const auto copy = next++;
      if (copy->delay-- == 0) due.splice(due.end(), copies_, copy);
    }
    for (const Copy& copy : due) {
      const bool fails = memory_.options_.copies_fail;
      if (!fails) copy.work();
      done(context, copy.token, fails ? "the device is gone" : nullptr);
    }
    return static_cast<int>(due.size());
  }

 private:
  struct Copy {
    std::function<void()> work;
    void* token;
    std::size_t delay;
  };

  void start(void* token, std::function<void()> work) {
    copies_.push_back({std::move(work), token, dice_.up_to(memory_.options_.max_delay)});
  }

  FakeMemory& memory_;
  Dice dice_;
  std::map<void*, Bytes> stagings_;
  std::size_t staging_bytes_ = 0;
  std::map<void*, std::unique_ptr<Allocation>> scratches_;
  std::size_t scratch_bytes_ = 0;
  std::list<Copy> copies_;
};

const fairlead_memory* FakeMemory::table() {
  using Handle = fairlead_memory_state*;
  static constexpr fairlead_memory kTable = {
      .size = sizeof(fairlead_memory),
      .latency_seconds = 5e-6,
      .bytes_per_second = 20e9,
      .open = [](fairlead_reason*) { return reinterpret_cast<Handle>(new State(*opening)); },
      .close = [](Handle state) { delete &State::of(state); },
      .classify = [](Handle, const void* address) { return Allocation::kind_at(address); },
      .allocate_staging = [](Handle state, std::size_t bytes) { return State::of(state).allocate(bytes); },
      .free_staging = [](Handle state, void* staging) { State::of(state).free(staging); },
      .copy = [](Handle state, void* to, const void* from, std::size_t bytes,
                 void* token) { State::of(state).copy(to, from, bytes, token); },
      .poll = [](Handle state, fairlead_copy_done done, void* context) { return State::of(state).poll(done, context); },
      .pack = [](Handle state, void* packed, const void* first, const fairlead_layout* layout, std::size_t offset,
                 std::size_t bytes, void* token) -> int {
        return State::of(state).move(true, packed, first, *layout, offset, bytes, token);
      },
      .unpack = [](Handle state, const void* packed, void* first, const fairlead_layout* layout, std::size_t offset,
                   std::size_t bytes, void* token) -> int {
        return State::of(state).move(false, packed, first, *layout, offset, bytes, token);
      },
      .can_reduce = [](Handle state, fairlead_operator, fairlead_scalar scalar) -> int {
        return State::of(state).can_reduce(scalar);
      },
      .reduce = [](Handle state, fairlead_operator op, fairlead_scalar scalar, const void* left, const void* right,
                   void* out, std::size_t count, void* token) -> int {
        return State::of(state).reduce(static_cast<Operator>(op), static_cast<Scalar>(scalar), left, right, out, count,
                                       token);
      },
      .allocate_scratch = [](Handle state, const void*,
                             std::size_t bytes) { return State::of(state).allocate_scratch(bytes); },
      .free_scratch = [](Handle state, void* scratch) { State::of(state).free_scratch(scratch); },
      .is_shared_with_cpu = nullptr,
      .locate = [](Handle state, const void*, fairlead_gpu_info* info) { State::of(state).locate(*info); },
      .find_allocation = nullptr,
      .export_dma_buf = nullptr,
  };
  opening = this;
  return &kTable;
}

}  // namespace fairlead::test
