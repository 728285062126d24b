#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "host/current_call.h"

// What the name of an MPI function says about it, for observers.
namespace fairlead::interpose::traits {

constexpr bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

constexpr bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
}

/// The others take the name that this gives a large-count function.
constexpr std::string_view usual_form(std::string_view name) {
  return name.ends_with("_c") ? name.substr(0, name.size() - 2) : name;
}

constexpr bool is_blocking_send(std::string_view name) {
  return is_among(name, {"MPI_Send", "MPI_Ssend", "MPI_Rsend", "MPI_Bsend"});
}

/// Whether its fourth and fifth arguments are a peer and a tag.
constexpr bool names_peer(std::string_view name) {
  return is_blocking_send(name) || is_among(name, {"MPI_Isend", "MPI_Issend", "MPI_Irsend", "MPI_Ibsend", "MPI_Recv",
                                                   "MPI_Irecv", "MPI_Sendrecv", "MPI_Sendrecv_replace"});
}

/// A message that comes during a send, or a call that returns at once, has not held the rank up.
constexpr bool waits_for_messages(std::string_view name) {
  return !is_blocking_send(name) && !starts_with_any(name, {"MPI_I", "MPI_Test", "MPI_Start"});
}

/// For the functions that are always the host's.
constexpr host::HostCause standing_cause(std::string_view name) {
  using host::HostCause;
  if (name.starts_with("MPI_File_")) return HostCause::kFiles;
  if (name.starts_with("MPI_Win_") ||
      is_among(name, {"MPI_Put", "MPI_Get", "MPI_Accumulate", "MPI_Get_accumulate", "MPI_Fetch_and_op",
                      "MPI_Compare_and_swap", "MPI_Rput", "MPI_Rget", "MPI_Raccumulate", "MPI_Rget_accumulate"})) {
    return HostCause::kOneSided;
  }
  if (name.ends_with("_init") && !name.ends_with("end_init") && !name.ends_with("ecv_init") &&
      name != "MPI_Session_init") {
    return HostCause::kPersistentCollective;
  }
  const bool makes_communicator =
      starts_with_any(name, {"MPI_Comm_dup", "MPI_Comm_idup", "MPI_Comm_split", "MPI_Comm_create", "MPI_Comm_spawn",
                             "MPI_Comm_accept", "MPI_Comm_connect", "MPI_Cart_create", "MPI_Cart_sub",
                             "MPI_Graph_create", "MPI_Dist_graph_create", "MPI_Intercomm_"}) &&
      !name.ends_with("_keyval");
  return makes_communicator ? HostCause::kNewCommunicator : HostCause::kNone;
}

}  // namespace fairlead::interpose::traits
