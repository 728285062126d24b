#include "bench/race.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "host/runtime.h"

namespace fairlead::bench {
namespace {

using host::runtime;

constexpr double kBatchSeconds = 2e-3;
/// A contender whose round takes longer gets no larger size.
constexpr double kLongestRound = 0.5;

/// The largest of the ranks' times. It moves both libraries until all ranks have come, so after it none is left
/// waiting for this rank's engine, and the host can be timed alone.
double slowest(double seconds, const Team& team) {
  MPI_Request request = MPI_REQUEST_NULL;
  host::api.Iallreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, team.comm, &request);
  runtime->wait_for_host(&request, MPI_STATUS_IGNORE);
  return seconds;
}

std::vector<std::size_t> sizes_for(const Test& test, const Team& team, std::size_t largest) {
  if (!test.has_data) return {0};
  if (test.has_part_for_each_rank) largest = std::max<std::size_t>(largest / team.size, sizeof(double));
  std::vector<std::size_t> sizes;
  for (std::size_t bytes = test.strided ? 256 : 8; bytes <= largest; bytes = std::max<std::size_t>(64, 4 * bytes)) {
    sizes.push_back(bytes);
  }
  return sizes;
}

/// The routes whose payload has grown since `before`.
std::vector<std::string> routes_used(const std::vector<Traffic>& before) {
  const auto text = [](const Traffic& one) { return route_text(one.transport, one.device, name_of(one.protocol)); };
  std::vector<std::string> used;
  for (const Traffic& now : runtime->engine.traffic()) {
    const auto is_same = [&](const Traffic& old) { return old.bytes == now.bytes && text(old) == text(now); };
    if (now.bytes != 0 && now.transport != "self" && std::ranges::none_of(before, is_same)) used.push_back(text(now));
  }
  return used;
}

/// One contender at one size.
class Lane {
 public:
  Lane(const Test& test, const Round& round, Series& series) : test_(test), round_(round), series_(series) {
    round_.by.describe(round.message.count, round.message.strided);
  }

  /// Finds how many rounds fill a batch.
  void warm_up() {
    while (time_batch() < kBatchSeconds / 4) rounds_ *= 4;
    rounds_ = std::lround(std::ceil(kBatchSeconds / round_seconds_));
  }

  void take_sample() {
    const std::vector<Traffic> before = runtime->engine.traffic();
    time_batch();
    samples_.push_back(round_seconds_ / static_cast<double>(units_));
    carried_by_ = routes_used(before);
  }

  void record() {
    std::ranges::sort(samples_);
    const auto quartile = [&](std::size_t which) { return samples_[which * samples_.size() / 4]; };
    series_.points.push_back(
        {round_.message.count * sizeof(double), quartile(2), quartile(3) / quartile(1), carried_by_});
  }

  bool is_too_slow() const { return round_seconds_ > kLongestRound; }

 private:
  /// The first round is not timed: it brings the ranks into step, and checks the data in any test and memory.
  double time_batch() {
    runtime->engine.router().cool();  // A rail that another contender used must not weigh on this one's polls.
    play(true);
    const bool touches = test_.times_touching && !round_.out.is_on_gpu();
    const Clock::time_point start = Clock::now();
    for (long round = 0; round < rounds_; ++round) play(touches);
    const double seconds = slowest(since(start).count(), round_.team);
    round_seconds_ = seconds / static_cast<double>(rounds_);
    return seconds;
  }

  void play(bool touches) {
    round_.touches = touches;
    ++round_.value;
    try {
      units_ = test_.play(round_);
    } catch (const Error& error) {
      throw Error(test_.name, " of ", size_text(round_.message.count * sizeof(double)), " by ", round_.by.name, ": ",
                  error.what());
    }
  }

  const Test& test_;
  Round round_;
  Series& series_;
  long rounds_ = 1;
  double round_seconds_ = 0;
  std::size_t units_ = 1;
  std::vector<double> samples_;
  std::vector<std::string> carried_by_;
};

}  // namespace

Table race(const Test& test, const Team& team, const Request& request, Memory& out, Memory& in) {
  Contenders contenders = both_libraries(team, request.on_gpu);
  if (test.is_for_pairs) add_forced_routes(contenders, team, request.on_gpu, test.strided);
  Table table{std::string(test.name), team.name, team.size, test.is_for_pairs ? team.other : 0, {}};
  for (const auto& contender : contenders) table.series.push_back({contender->name, {}});

  slowest(0, team);
  for (const std::size_t bytes : sizes_for(test, team, request.largest)) {
    std::vector<Lane> lanes;
    std::vector<std::size_t> entrants;
    for (std::size_t index = 0; index < contenders.size(); ++index) {
      if (contenders[index] == nullptr || !contenders[index]->takes(bytes)) continue;
      // Lanes count from far apart, so that what one leaves in a buffer cannot pass for another's.
      const Round round{team,
                        *contenders[index],
                        out,
                        in,
                        {0, bytes / sizeof(double), test.strided},
                        true,
                        static_cast<double>(index << 24)};
      lanes.emplace_back(test, round, table.series[index]).warm_up();
      entrants.push_back(index);
    }
    for (int pass = 0; pass < request.passes; ++pass) {
      // Back and forth, so that no contender always follows the same one.
      for (std::size_t turn = 0; turn < lanes.size(); ++turn) {
        lanes[pass % 2 == 0 ? turn : lanes.size() - 1 - turn].take_sample();
      }
    }
    for (std::size_t turn = 0; turn < lanes.size(); ++turn) {
      lanes[turn].record();
      if (lanes[turn].is_too_slow()) contenders[entrants[turn]] = nullptr;
    }
    if (contenders[0] == nullptr || contenders[1] == nullptr) break;
  }
  return table;
}

}  // namespace fairlead::bench
