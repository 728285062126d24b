#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "collective/catalog.h"
#include "unit/collective/call.h"
#include "unit/collective/simulation.h"

namespace fairlead::collective {

/// Checks an algorithm's schedules for one call, on symbols. An element is one byte.
class Proof {
 public:
  struct Setting {
    Call call;
    std::vector<DomainIds> levels;
    Order order = Order::kAny;
    bool streams = true;
    std::size_t slice_bytes = Model{}.slice_bytes;
  };

  explicit Proof(Setting setting);

  Problem problem(int member);
  std::vector<Schedule> schedules(Algorithm algorithm);
  /// What is wrong; empty if nothing is.
  std::string fault_in(std::vector<Schedule> schedules);
  /// In the latest check, from the outermost domain with this id to the others.
  std::size_t bytes_leaving(std::int32_t domain) const { return bytes_leaving_.at(domain); }

 private:
  Simulation::Member member_at_start(int index, Schedule schedule) const;
  void check_output(int index, Simulation::Member& member);
  bool is_right_reduction(Term term, int contributors);

  Setting setting_;
  const Call& call_ = setting_.call;
  Placement placement_;
  Model model_;
  Terms terms_;
  Sizes sizes_;
  std::vector<Sizes> input_offsets_;
  std::vector<Term> approved_;  ///< By the number of contributors, the latest term that was right.
  std::vector<std::size_t> bytes_leaving_;
};

}  // namespace fairlead::collective
