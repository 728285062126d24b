#pragma once

#include <boost/container/static_vector.hpp>

#include "collective/problem.h"

namespace fairlead::collective {

/// A round, as its busiest member sees it.
struct Round {
  double near = 0;   ///< Messages to or from its own node.
  double far = 0;    ///< Those to or from other nodes.
  double bytes = 0;  ///< In each.
  double busy = 1;   ///< The share of a node's members that are as busy.
};

/// Prices the patterns that algorithms are made of, in time that grows with the logarithm of the team's size. It takes
/// every node to be as large as the largest.
class Pricer {
 public:
  explicit Pricer(const Problem& problem);

  /// Which forks of the tree.
  enum class Reach : std::uint8_t { kAll, kInsideNodes, kBetweenNodes };

  double size() const { return size_; }
  double nodes() const { return nodes_; }
  double node_size() const { return node_size_; }
  double bytes() const { return static_cast<double>(problem_.shape.bytes); }
  double block() const { return bytes() / size_; }
  Order order() const { return problem_.shape.order; }

  Seconds round(const Round& round) const;
  /// A round in which every member exchanges one message with any other.
  Seconds exchange(double bytes) const;
  /// Local work, by every member or by a share of them.
  Seconds copy(double bytes, double steps = 1, double busy = 1) const;
  Seconds reduce(double bytes, double busy = 1) const;

  Seconds all_to_all(double bytes) const;
  /// One member sends to, or receives from, all others.
  Seconds star(double bytes) const;
  /// Reducing a message from every other member.
  Seconds fold(double bytes, double busy = 1) const;
  Seconds ring(double bytes) const;
  /// A scatter and a ring among one member of each node.
  Seconds leaders_ring(double bytes) const;

  /// A message carries `bytes`, and `bytes_each` for every member on one side of its fork.
  struct Load {
    double bytes = 0;
    double bytes_each = 0;
    bool reduces = false;
  };
  Seconds tree(Load load, Reach reach = Reach::kAll) const;
  /// Between nodes, only their leaders take part.
  Seconds doubling(Load load, Reach reach = Reach::kAll) const;
  Seconds halving(bool reduces) const;
  /// Rounds of an algorithm whose distances double, whatever the placement.
  double log_rounds() const;

 private:
  /// The forks at one height of the tree.
  struct Level {
    bool far;
    double side;            ///< Members on the larger side.
    double fanout;          ///< How many times the smaller side that is, at a ragged fork.
    double unevenness = 1;  ///< And because nodes differ in size.
  };

  void add_levels(int parts, double part_size, bool far);
  Seconds cross(const Level& level, double messages, double bytes, double busy, bool reduces) const;
  static bool is_in(const Level& level, Reach reach);
  double slowdown(double busy) const;

  const Problem& problem_;
  const Model& model_;
  double size_;
  double nodes_;
  double node_size_;
  boost::container::static_vector<Level, 64> levels_;
};

}  // namespace fairlead::collective
