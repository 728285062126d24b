#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <type_traits>

#include "host/api.h"
#include "host/buffer_use.h"

namespace fairlead::host {

/// What the type of one of an MPI function's parameters says about it. Where handles are ints, it says less.
enum class Role : std::uint8_t {
  kOther,
  kInput,
  kBuffer,
  kNumber,
  kInts,
  kAints,
  kCounts,
  kType,
  kTypes,
  kComm,
  kFile,
  kWindow,
  kRequest
};

template <typename T>
consteval Role role_of() {
  using Pointee = std::remove_const_t<std::remove_pointer_t<T>>;
  if (std::is_same_v<T, const void*>) return Role::kInput;
  if (std::is_same_v<T, void*>) return Role::kBuffer;
  if (std::is_integral_v<T>) return Role::kNumber;
  if (std::is_same_v<Pointee, int>) return Role::kInts;
  if (std::is_same_v<Pointee, MPI_Aint>) return Role::kAints;
  if (std::is_same_v<Pointee, MPI_Count>) return Role::kCounts;
  if (std::is_same_v<T, MPI_Datatype>) return Role::kType;
  if (std::is_same_v<Pointee, MPI_Datatype>) return Role::kTypes;
  if (std::is_same_v<T, MPI_Comm>) return Role::kComm;
  if (std::is_same_v<T, MPI_File>) return Role::kFile;
  if (std::is_same_v<T, MPI_Win>) return Role::kWindow;
  return std::is_same_v<T, MPI_Request*> ? Role::kRequest : Role::kOther;
}

using Signature = std::span<const Role>;

template <typename... Parameters>
inline constexpr std::array<Role, sizeof...(Parameters)> kSignature{role_of<Parameters>()...};

constexpr bool fits(const BufferUse& use, Signature signature) {
  using Form = BufferUse::Form;
  const auto is = [&](int place, Role role) { return place == BufferUse::kNone || signature[place] == role; };
  const bool has_counts = use.form >= Form::kListed && use.form <= Form::kTyped;
  const bool is_read = use.access == BufferUse::Access::kReads;
  const auto is_list = [&](int place) {
    return is(place, Role::kInts) || is(place, Role::kAints) || is(place, Role::kCounts);
  };
  const bool has_types = use.form == Form::kTyped;
  return (is(use.data, Role::kBuffer) || (is_read && is(use.data, Role::kInput))) &&
         (has_counts ? is_list(use.count) : is(use.count, Role::kNumber)) &&
         is(use.type, has_types ? role_of<MPI_Datatype*>() : role_of<MPI_Datatype>()) && is_list(use.places) &&
         is(use.root, Role::kNumber);
}

/// The places of the arguments whose error handlers hear of a call's failure. A file is known by its type.
struct Owner {
  int comm = BufferUse::kNone;
  int window = BufferUse::kNone;
};

constexpr bool fits(Owner owner, Signature signature) {
  return (owner.comm == BufferUse::kNone || signature[owner.comm] == role_of<MPI_Comm>()) &&
         (owner.window == BufferUse::kNone || signature[owner.window] == role_of<MPI_Win>());
}

/// Whether the uses name arguments of the right types, and leave out no buffer.
constexpr bool describes(std::span<const BufferUse> uses, Signature signature) {
  for (int place = 0; place < std::ssize(signature); ++place) {
    const bool is_buffer = signature[place] == Role::kInput || signature[place] == Role::kBuffer;
    if (is_buffer && std::ranges::find(uses, place, &BufferUse::data) == uses.end()) return false;
  }
  return std::ranges::all_of(uses, [&](const BufferUse& use) { return fits(use, signature); });
}

/// What the host would touch of that buffer. It leaves out what is empty, and what the host will refuse unread.
BlockList blocks_of(const BufferUse& use, Signature signature, std::span<const Argument> arguments, MPI_Comm comm);

}  // namespace fairlead::host
