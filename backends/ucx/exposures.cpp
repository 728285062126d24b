#include "exposures.h"

#include <atomic>
#include <cerrno>

#include "base/text.h"
#include "tuning.h"

namespace fairlead::ucx {

std::string pinning_advice() {
  const std::optional<std::size_t> limit = pinning_limit();
  return limit ? concat("`ulimit -l` is ", *limit >> 10, " KiB; make it unlimited for full speed") : "";
}

Pin Memory::pin(const void* data, std::size_t bytes, unsigned access) {
  uct_mem_h memory = nullptr;
  errno = 0;
  if (uct_md_mem_reg(port_.domain(), const_cast<void*>(data), bytes, access, &memory) == UCS_OK) {
    return {memory, {port_.domain()}};
  }
  static std::atomic_flag warned;                                      // The limit is the process's, not the rail's.
  const std::string advice = errno == EFAULT ? "" : pinning_advice();  // UCX cannot register read-only memory.
  if (!advice.empty() && !warned.test_and_set()) {
    const std::string text = concat("ucx cannot pin ", bytes, " bytes for ", port_.device().name,
                                    ", and copies large messages instead. ", advice, ".");
    job_.warn(job_.context, text.c_str());
  }
  return nullptr;
}

Key* Memory::expose(const void* data, std::size_t bytes) {
  Exposure exposure{{++serials_, reinterpret_cast<std::uintptr_t>(data), bytes, {}}, nullptr};
  if (!port_.device().is_tcp()) {
    exposure.pin = pin(data, bytes, UCT_MD_MEM_ACCESS_LOCAL_READ | UCT_MD_MEM_ACCESS_REMOTE_GET);
    if (!exposure.pin || uct_md_mkey_pack(port_.domain(), exposure.pin.get(), &exposure.key.remote_key) != UCS_OK) {
      return nullptr;
    }
  }
  return &exposures_.emplace(serials_, std::move(exposure)).first->second.key;
}

const std::byte* Memory::find(const Request& request) const {
  const auto found = exposures_.find(request.exposure);
  if (found == exposures_.end() || !found->second.key.covers(request.offset, request.bytes)) return nullptr;
  return reinterpret_cast<const std::byte*>(found->second.key.address) + request.offset;
}

}  // namespace fairlead::ucx
