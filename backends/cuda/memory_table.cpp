#include "cuda/memory_table.h"

#include <exception>
#include <optional>

#include "cuda/gpu_memory.h"
#include "transport/reason.h"

namespace fairlead::cuda {
namespace {

using State = fairlead_memory_state*;

Memory& memory_of(State state) { return *reinterpret_cast<Memory*>(state); }

/// Where the engine has another way, a failure only declines. If the GPU is at fault, `copy` will say so.
template <typename Call>
auto or_decline(const Call& call) noexcept -> decltype(call()) {
  try {
    return call();
  } catch (const std::exception&) {
    return decltype(call())();
  }
}

State open(fairlead_reason* why) noexcept {
  return or_decline([why]() -> State {
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): or_decline catches it.
    if (driver().problem.empty()) return reinterpret_cast<State>(new Memory);
    give_reason(why, driver().problem);
    return nullptr;
  });
}

template <bool kPacks, typename Packed, typename First>
int move(State state, Packed packed, First first, const fairlead_layout* layout, std::size_t offset, std::size_t bytes,
         void* token) noexcept {
  return or_decline([&] { return memory_of(state).move(kPacks, packed, first, *layout, offset, bytes, token); });
}

int reduce(State state, fairlead_operator op, fairlead_scalar scalar, const void* left, const void* right, void* out,
           std::size_t count, void* token) noexcept {
  return or_decline([&] { return memory_of(state).reduce(op, scalar, left, right, out, count, token); });
}

int export_dma_buf(State state, const void* data, std::size_t bytes) noexcept {
  return or_decline([&] { return std::optional(memory_of(state).export_dma_buf(data, bytes)); }).value_or(-1);
}

constexpr fairlead_memory kTable = {
    .size = sizeof(fairlead_memory),
    .latency_seconds = 5e-6,
    .bytes_per_second = 24e9,  // PCIe 4.
    .open = open,
    .close = [](State state) { delete &memory_of(state); },
    .classify = [](State state, const void* address) { return memory_of(state).classify(address); },
    .allocate_staging =
        [](State state, std::size_t bytes) {
          return or_decline([&] { return memory_of(state).allocate_staging(bytes); });
        },
    .free_staging = [](State state, void* staging) { memory_of(state).free_staging(staging); },
    .copy = [](State state, void* to, const void* from, std::size_t bytes,
               void* token) { memory_of(state).copy(to, from, bytes, token); },
    .poll = [](State state, fairlead_copy_done done, void* context) { return memory_of(state).poll(done, context); },
    .pack = move<true>,
    .unpack = move<false>,
    .can_reduce = [](State, fairlead_operator, fairlead_scalar scalar) -> int { return has_body(scalar); },
    .reduce = reduce,
    .allocate_scratch =
        [](State state, const void* near, std::size_t bytes) {
          return or_decline([&] { return memory_of(state).allocate_scratch(near, bytes); });
        },
    .free_scratch = [](State state, void* scratch) { memory_of(state).free_scratch(scratch); },
    .is_shared_with_cpu = [](State, const void* address) -> int { return Pointer::at(address).managed != 0; },
    .locate = [](State, const void* address,
                 fairlead_gpu_info* info) { or_decline([&] { Memory::locate(address, *info); }); },
    .find_allocation = [](State, const void* address, const void** base,
                          std::size_t* bytes) { return Memory::find_allocation(address, base, bytes); },
    .export_dma_buf = export_dma_buf,
};

}  // namespace

const fairlead_memory& memory_table() { return kTable; }

}  // namespace fairlead::cuda
