// MPICH runs the destructors of MPI_COMM_SELF's attributes, Fairlead's among them, when the last of the world and the
// sessions ends. It goes on past one that fails.

#include <atomic>

#include "interpose/own.h"

namespace fairlead::interpose {
namespace {

std::atomic<bool> has_world_ended = false;

}  // namespace

int own::Finalize() {
  has_world_ended = true;
  const host::HostEnding ending;
  return api.Finalize();
}

int own::Session_finalize(MPI_Session* session) {
  if (has_world_ended) {
    const host::HostEnding ending;
    return api.Session_finalize(session);
  }
  const InHost waiting;
  return api.Session_finalize(session);
}

}  // namespace fairlead::interpose
