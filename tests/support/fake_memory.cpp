#include "support/fake_memory.h"

#include <sys/mman.h>

#include <cstring>
#include <list>
#include <map>
#include <mutex>
#include <utility>

#include "base/error.h"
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
    copies_.push_back({to, from, bytes, token, dice_.up_to(memory_.options_.max_delay)});
  }

  int poll(fairlead_copy_done done, void* context) {
    std::list<Copy> due;
    for (auto next = copies_.begin(); next != copies_.end();) {
      const auto copy = next++;
      if (copy->delay-- == 0) due.splice(due.end(), copies_, copy);
    }
    for (const Copy& copy : due) {
      const bool fails = memory_.options_.copies_fail;
      if (!fails) Allocation::copy(copy.to, copy.from, copy.bytes);
      done(context, copy.token, fails ? "the device is gone" : nullptr);
    }
    return static_cast<int>(due.size());
  }

 private:
  struct Copy {
    void* to;
    const void* from;
    std::size_t bytes;
    void* token;
    std::size_t delay;
  };

  FakeMemory& memory_;
  Dice dice_;
  std::map<void*, Bytes> stagings_;
  std::size_t staging_bytes_ = 0;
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
  };
  opening = this;
  return &kTable;
}

}  // namespace fairlead::test
