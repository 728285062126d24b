#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "topology/graph.h"

namespace fairlead::explain {

/// Links that a route crosses side by side.
struct Stage {
  std::string from;
  std::string to;
  std::string link;
  double bytes_per_second = 0;
  bool estimate = false;
};

/// A member of a stripe.
struct Rail {
  std::string transport;
  std::string device;
  Seconds time{};  ///< Alone.
};

/// A transport or an algorithm. It has a time or a reason for being out.
struct Option {
  std::string name;
  std::optional<Seconds> time{};
  std::string rejected{};
  std::string note{};
  // Of a route.
  std::string device{};
  std::string protocol{};
  std::vector<Stage> hops{};
  // Of a stripe, whose name and hops are those of the first, and fastest, of its rails.
  std::vector<Rail> rails{};
  double rails_bytes_per_second = 0;
  // Of an algorithm.
  std::size_t rounds = 0;
  std::vector<std::string> transports{};
  std::string busiest_link{};
};

/// What is chosen for the sizes from `first` to `last`.
struct Row {
  std::size_t first = 0;
  std::size_t last = 0;
  Option chosen;                     ///< With the time at `first`.
  std::optional<Seconds> last_time;  ///< None for a row without an end.
};

struct Answer {
  // The question: two endpoints, or a collective.
  std::string from;
  std::string to;
  std::string collective;
  std::string memory;
  std::string sums;  ///< Empty unless it reduces.
  int ranks = 0;
  int nodes = 0;
  std::optional<std::size_t> bytes;

  std::vector<Option> options;  ///< With a size, the chosen one is first. Without, only those that are out.
  std::vector<Row> rows;        ///< Only without a size.
  std::optional<double> bus_bytes_per_second;  ///< As nccl-tests define it.
  bool measured = false;
  std::vector<std::string> notes;

  // For the picture.
  std::vector<topology::DeviceId> ends;
  std::vector<topology::LinkId> links;
};

/// The question, in a few words.
std::string heading(const Answer& answer);
std::string as_text(const topology::Graph& graph, const Answer& answer);
std::string as_json(const topology::Graph& graph, const Answer& answer);
std::string as_svg(const topology::Graph& graph, const Answer& answer);

}  // namespace fairlead::explain
