#pragma once

#include <compare>
#include <cstdint>
#include <type_traits>

namespace fairlead::host {

/// A handle of any kind, be it an address or an int, as a key that no other kind shares.
class AnyHandle {
 public:
  AnyHandle(const void* handle) : key_(reinterpret_cast<std::uintptr_t>(handle)) {}
  AnyHandle(int handle) : key_(kBeyondAddresses | static_cast<unsigned>(handle)) {}

  std::uintptr_t key() const { return key_; }
  auto operator<=>(const AnyHandle&) const = default;

 private:
  static constexpr std::uintptr_t kBeyondAddresses = ~(UINTPTR_MAX >> 1);
  std::uintptr_t key_;
};

inline std::uintptr_t key_of(AnyHandle handle) { return handle.key(); }

/// The handle that this key, or this argument of a call, stands for.
template <typename Handle>
Handle handle_from(std::uintptr_t word) {
  if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<Handle>(word);
  } else {
    return static_cast<Handle>(word);
  }
}

/// Zero is no handle in any host, and stands for "none" here. `null` is the host's MPI_..._NULL.
template <typename Handle>
bool is_null(Handle handle, std::type_identity_t<Handle> null) {
  return handle == Handle{} || handle == null;
}

}  // namespace fairlead::host
