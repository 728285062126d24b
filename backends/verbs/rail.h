#pragma once

#include <ctime>
#include <list>
#include <map>

#include "connection.h"
#include "inbound.h"

namespace fairlead::verbs {

/// One port: its listener, its connections to peers and theirs to it.
class Rail {
 public:
  Rail(const Port& port, const fairlead_job& job, const fairlead_events& events);
  Rail(const Rail&) = delete;
  Rail& operator=(const Rail&) = delete;
  ~Rail();

  void describe(fairlead_rail_info& info) const;
  Connection* connect(std::int32_t peer, const std::optional<Address>& address);
  void disconnect(Connection& connection);
  int poll();
  bool expose(const void* data, std::size_t bytes, fairlead_memory_kind kind, fairlead_exposure& exposure);
  void withdraw(void* handle) { exposures_.erase(static_cast<Exposure*>(handle)->self); }

 private:
  struct Exposure {
    Key key;
    Registry::Lease lease;
    std::list<Exposure>::iterator self;
  };

  bool is_due();
  int tend();
  int hear_events();
  void answer(CmId id, std::span<const std::byte> data);
  void lose_device();
  int report_reads();
  void say_goodbye();

  Station station_;
  CmId listener_;
  Address address_{};
  std::list<Exposure> exposures_;
  std::map<std::int32_t, Connection> connections_;
  std::vector<std::unique_ptr<Outbound>> abandoned_;
  std::map<std::pair<std::int32_t, std::uint64_t>, std::unique_ptr<Inbound>> callers_;  ///< By rank and rail.
  std::vector<EndedRead> reporting_;
  long last_tick_ = -1;
  int eager_polls_ = 0;
};

}  // namespace fairlead::verbs
