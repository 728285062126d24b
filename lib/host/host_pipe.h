#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "engine/pipe.h"
#include "host/api.h"
#include "host/relay.h"

namespace fairlead::host {

class HostPipe final : public Pipe {
 public:
  explicit HostPipe(MPI_Comm comm) : comm_(comm), byte_(MPI_BYTE) {}

  fairlead_ticket* send(int peer, int tag, const void* data, std::size_t bytes, bool synchronous) override;
  fairlead_ticket* receive(int peer, int tag, void* data, std::size_t capacity) override;
  bool test(fairlead_ticket* ticket, std::int32_t* peer, std::size_t* bytes) override;
  void cancel(fairlead_ticket* ticket) override;
  bool takes_gpu_memory() const override { return host_takes_device_memory(); }

  /// While the engine is in the host, whatever the host calls must leave the engine alone.
  bool is_in_host() const { return in_host_; }

 private:
  /// A receive from any peer that the host is given only once a probe has named the peer. Over UCX, MPICH 5.0 can
  /// lose the message that a receive from MPI_ANY_SOURCE should get.
  struct Wildcard {
    int tag;
    void* data;
    std::size_t capacity;
    std::optional<MPI_Request> request;
  };
  using Wildcards = std::map<std::uintptr_t, Wildcard>;  ///< By ticket, and so oldest first.

  template <typename Function, typename... Arguments>
  void call(Function function, Arguments... arguments);
  MPI_Request post(int source, int tag, void* data, std::size_t capacity);
  void probe_up_to(Wildcards::iterator last);
  bool test_request(MPI_Request request, std::int32_t* peer, std::size_t* bytes);

  MPI_Comm comm_;
  MPI_Datatype byte_;
  bool in_host_ = false;
  bool probes_ = is_newer_mpich();
  Wildcards wildcards_;
  std::uintptr_t last_wildcard_ = 0;  ///< The other tickets are keys of handles, which are far larger.
};

}  // namespace fairlead::host
