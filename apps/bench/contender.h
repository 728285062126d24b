#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "host/api.h"

namespace fairlead::bench {

/// Ranks that are measured together. World rank 0 is the first of each.
struct Team {
  std::string name;
  MPI_Comm comm = MPI_COMM_NULL;
  int rank = 0;
  int size = 0;
  int other = -1;  ///< In a pair, the other's world rank.
};

/// One way to do a team's communication. Messages go between the two ranks of a pair.
class Contender {
 public:
  static constexpr std::size_t kWindow = 64;

  explicit Contender(std::string name) : name(std::move(name)) {}
  virtual ~Contender() = default;

  /// Says what later messages hold: `count` doubles, perhaps strided as Extent has it.
  virtual void describe(std::size_t count, bool strided) = 0;
  virtual void send(const double* data) = 0;
  virtual void receive(double* data) = 0;
  /// Of up to kWindow messages that lie one after another, all under way at once.
  virtual void send_many(const double* data, std::size_t messages) = 0;
  virtual void receive_many(double* data, std::size_t messages) = 0;
  /// Of an empty message.
  virtual void answer() = 0;
  virtual void await_answer() = 0;

  virtual bool takes(std::size_t /*bytes*/) const { return true; }

  const std::string name;
  host::Api calls;  ///< For collectives; a forced route has none.
};

using Contenders = std::vector<std::unique_ptr<Contender>>;

/// The host, then Fairlead as a program gets it.
Contenders both_libraries(const Team& team, bool on_gpu);

/// Collective over a pair. Adds every route that both ranks have for such buffers.
void add_forced_routes(Contenders& contenders, const Team& pair, bool on_gpu, bool strided);

/// As in "ucx:eth0/copy".
std::string route_text(const std::string& transport, const std::string& device, std::string_view protocol);

}  // namespace fairlead::bench
