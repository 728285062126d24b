#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "select/declaration.h"
#include "select/pricing.h"
#include "topology/path_finder.h"

namespace fairlead {

/// What decides routes, apart from the machine.
struct RouteTerms {
  std::vector<Declaration> declarations;
  std::map<std::string, std::string> barred;  ///< Transports that a job would not use, and why.
  const Selector* selector = nullptr;
  /// As for Router::learn: off node, on node. Only a profile of the very machine belongs here.
  std::array<std::vector<Measurement>, 2> measured;
  bool stripes = true;
};

/// How a candidate's bytes travel.
struct Way {
  const Declaration* transport = nullptr;
  std::string link_kind;
  std::size_t passage = 0;  ///< Which of those by that kind of link.
  bool staged = false;
  std::string name;  ///< The transports of its legs, joined by "+".
  topology::Path path;
  /// Of a stripe, whose other fields are those of the first of these candidates.
  std::vector<std::size_t> members{};
};

struct Rejection {
  std::string transport;
  std::string reason;
};

/// The routes between two endpoints, and the selector's choice among them.
struct RoutePlan {
  Situation situation;
  std::vector<Offer> offers;
  std::vector<Candidate> candidates;
  std::vector<Way> ways;              ///< One for each candidate.
  std::vector<Range> ranges;          ///< Empty if there is no candidate.
  std::vector<Rejection> rejections;  ///< The transports that have no route of their own, without staging.

  /// The index of a candidate.
  std::size_t chosen_for(std::size_t bytes) const;
  /// What a stripe's paths carry together.
  double stripe_bytes_per_second(const topology::Graph& graph, const Way& stripe) const;
};

/// Does for a graph what the router does for open rails.
class RoutePlanner {
 public:
  RoutePlanner(const topology::Graph& graph, const RouteTerms& terms);

  /// Throws Error if the selector's choice is not open.
  RoutePlan plan(topology::DeviceId from, topology::DeviceId to, bool contiguous = true);
  /// The path of the same way between two other endpoints, if they have one.
  std::optional<topology::Path> retrace(const Way& way, topology::DeviceId from, topology::DeviceId to);

  topology::PathFinder& finder() { return finder_; }

 private:
  struct Ends;

  std::string add_transport(RoutePlan& plan, const Ends& ends, const Declaration& transport);
  void add_rail(RoutePlan& plan, const Ends& ends, const Way& way, const topology::Passage& passage);
  void leave_spare_adapters_out(RoutePlan& plan, const Ends& ends);
  std::optional<topology::Path> staged_path(topology::DeviceId from, const topology::Path& between,
                                            topology::DeviceId to);

  const topology::Graph& graph_;
  const RouteTerms& terms_;
  topology::PathFinder finder_;
  const Declaration* stager_ = nullptr;  ///< Null if no transport that is allowed stages GPU memory.
};

}  // namespace fairlead
