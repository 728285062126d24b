// Settings, units, the selectors and the report. tests/test_command.py covers the loader and the installation.
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/error.h"
#include "base/installation.h"
#include "base/settings.h"
#include "base/signals_blocked.h"
#include "base/units.h"
#include "base/unread_output.h"
#include "base/words.h"
#include "select/lower_envelope.h"
#include "select/observer.h"
#include "support/dice.h"
#include "transport/devices.h"
#include "transport/loader.h"

namespace fairlead {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

RawSettings from_environment(std::vector<const char*> environment) {
  environment.push_back(nullptr);
  return RawSettings::read({}, environment.data());
}

template <typename Table>
Table built_plugin(fairlead_plugin_kind kind, const std::string& name) {
  const auto loaded = Loader({}, Installation::find()).load_private<Table>(kind, name);
  if (!loaded.table) throw Error(loaded.problem);
  return *loaded.table;
}

TEST(Units, SizesAreReadAsPeopleTypeThem) {
  EXPECT_EQ(parse_bytes("0"), 0U);
  EXPECT_EQ(parse_bytes(" 64 kib "), 65536U);
  EXPECT_EQ(parse_bytes("64K"), 65536U);
  EXPECT_EQ(parse_bytes("64kB"), 64000U);
  EXPECT_EQ(parse_bytes("1.5GiB"), 3U << 29);
  EXPECT_EQ(parse_bytes("1e6 bytes"), 1000000U);
  for (const char* bad : {"", "-5", "KiB", "1,5GiB", "64.000", "1.5", "0x10", "nan", "2PiB", "1e999", "4 apples"}) {
    EXPECT_EQ(parse_bytes(bad), std::nullopt) << bad;
  }
}

TEST(Units, TimesAreSecondsUnlessTheySayOtherwise) {
  EXPECT_EQ(parse_seconds("20"), Seconds(20));
  EXPECT_EQ(parse_seconds("500 MS"), Seconds(0.5));
  EXPECT_EQ(parse_seconds("2min"), Seconds(120));
  EXPECT_EQ(parse_seconds("soon"), std::nullopt);
}

TEST(Units, TimesPastTheLimitAreRefusedInEveryUnit) {
  EXPECT_EQ(parse_seconds("1e9"), Seconds(1e9));
  EXPECT_EQ(parse_seconds("1e12ms"), Seconds(1e9));
  for (const char* text : {"1.1e9", "2e7min", "3e5h", "1e308H", "1e308ns", "1e309"}) {
    EXPECT_EQ(parse_seconds(text), std::nullopt) << text;
  }
  EXPECT_THROW(from_environment({"FAIRLEAD_HANG_SECONDS=1e308h"}).parse({}), Error);
}

TEST(Settings, HaveTheirDefaults) {
  const Settings settings = RawSettings().parse({});
  EXPECT_TRUE(settings.transports.allows("shm"));
  EXPECT_EQ(settings.selector, "cost");
  EXPECT_EQ(settings.unexpected_bytes, 256U << 20);
  EXPECT_EQ(settings.start_wait, Seconds(20));
  EXPECT_TRUE(settings.measure);
  EXPECT_FALSE(settings.disable);
}

TEST(LastMessage, IsWaitedForUntilItsReaderHasIt) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  ASSERT_EQ(write(ends[1], "x", 1), 1);
  EXPECT_FALSE(wait_until_read(ends[1], Seconds(0.01)));
  std::atomic<bool> is_reading = false;
  std::thread launcher([&] {
    std::this_thread::sleep_for(Seconds(0.02));
    is_reading = true;
    char letter = 0;
    EXPECT_EQ(read(ends[0], &letter, 1), 1);
  });
  EXPECT_TRUE(wait_until_read(ends[1], Seconds(3600)));
  EXPECT_TRUE(is_reading);
  launcher.join();
  for (const int end : ends) close(end);
  EXPECT_TRUE(wait_until_read(ends[1], Seconds(0)));
}

TEST(OwnThreads, TakeTheirFaultsButNoneOfTheProgramsSignals) {
  sigset_t mask;
  const auto look = [&] { pthread_sigmask(SIG_BLOCK, nullptr, &mask); };
  {
    const SignalsBlocked blocked;
    std::thread(look).join();
  }
  EXPECT_TRUE(sigismember(&mask, SIGTERM) && sigismember(&mask, SIGALRM));
  EXPECT_FALSE(sigismember(&mask, SIGBUS) || sigismember(&mask, SIGSEGV));
  look();
  EXPECT_FALSE(sigismember(&mask, SIGTERM));
}

TEST(Settings, RankZeroHoldsForTheJobButNotForLocalValues) {
  const RawSettings first = from_environment({"FAIRLEAD_TRANSPORTS=^ Pigeon", "FAIRLEAD_PLUGIN_PATH=/first"});
  RawSettings other = from_environment({"FAIRLEAD_SUMS=wrong", "FAIRLEAD_PLUGIN_PATH= /My Plugins "});
  EXPECT_EQ(other.parse_local().plugin_path.at(0), "/My Plugins");
  other.adopt(first.job_wide({"pigeon"}));
  const Settings settings = other.parse({});
  EXPECT_FALSE(settings.transports.allows("pigeon"));
  EXPECT_EQ(settings.sums, Sums::kFixed);
  EXPECT_EQ(settings.plugin_path.at(0), "/My Plugins");
  EXPECT_THROW(other.adopt(first.job_wide({}).substr(0, 30)), Error);
}

TEST(Settings, DevicesAreMatchedByNameWithOrWithoutPort) {
  const auto allowed = [](const char* setting) {
    const DeviceFilter filter = from_environment({setting}).parse_local().devices;
    std::vector<std::string> devices = {"e0", "e01", "enP1s0", "docker0", "mlx5_0:1", "mlx5_0:2", "mlx5_1:1"};
    std::erase_if(devices, [&](const std::string& device) { return !filter.allows(device); });
    return join(devices, " ");
  };
  EXPECT_EQ(allowed("FAIRLEAD_DEVICES="), "e0 e01 enP1s0 docker0 mlx5_0:1 mlx5_0:2 mlx5_1:1");
  EXPECT_EQ(allowed("FAIRLEAD_DEVICES=e0, MLX5_0:1"), "e0 mlx5_0:1");
  EXPECT_EQ(allowed("FAIRLEAD_DEVICES=mlx5_0,enP1s0"), "enP1s0 mlx5_0:1 mlx5_0:2");
  EXPECT_EQ(allowed("FAIRLEAD_DEVICES=mlx5_[01]:1,e?"), "e0 mlx5_0:1 mlx5_1:1");
  EXPECT_EQ(allowed("FAIRLEAD_DEVICES=^docker*,mlx5_0,^e0*"), "enP1s0 mlx5_1:1");
}

TEST(Settings, NumbersReachTransportsAndTheGidIndexStaysLocal) {
  RawSettings raw = from_environment({"FAIRLEAD_GID_INDEX=0", "FAIRLEAD_SERVICE_LEVEL=3"});
  raw.adopt(from_environment({"FAIRLEAD_GID_INDEX=5", "FAIRLEAD_TRAFFIC_CLASS=0106", "FAIRLEAD_PARTITION_KEY=0XFFFF"})
                .job_wide({}));
  EXPECT_TRUE(raw.errors({}).empty());
  fairlead_job job{};
  job.context = &raw;
  job.setting = [](void* context, const char* name) { return static_cast<RawSettings*>(context)->text(name); };
  EXPECT_EQ(number_setting(job, "FAIRLEAD_GID_INDEX"), 0U);
  EXPECT_EQ(number_setting(job, "FAIRLEAD_TRAFFIC_CLASS"), 106U);
  EXPECT_EQ(number_setting(job, "FAIRLEAD_PARTITION_KEY"), 0xFFFFU);
  EXPECT_EQ(number_setting(job, "FAIRLEAD_SERVICE_LEVEL"), std::nullopt);
  EXPECT_EQ(number_setting(job, "FAIRLEAD_NOTHING"), std::nullopt);
}

TEST(Settings, TextsOutliveAMove) {
  RawSettings before = from_environment({"FAIRLEAD_SUMS= Ex act"});
  const char* text = before.text("FAIRLEAD_SUMS");
  const RawSettings after = std::move(before);
  EXPECT_EQ(after.text("FAIRLEAD_SUMS"), text);
  EXPECT_STREQ(text, "exact");
  EXPECT_STREQ(after.text("FAIRLEAD_REPORT"), "");
  EXPECT_EQ(after.text("FAIRLEAD_NOTHING"), nullptr);
}

const Route& route_for(const std::vector<Range>& ranges, std::size_t bytes) {
  return std::ranges::lower_bound(ranges, bytes, {}, &Range::up_to)->route;
}

/// Small whole costs, so that ties are common and exact.
std::vector<Candidate> random_candidates(test::Dice& dice) {
  const auto cost = [&](std::size_t limit) { return Seconds(static_cast<double>(dice.below(limit))); };
  std::vector<Candidate> candidates;
  for (std::uint8_t rail = 0; rail < 6; ++rail) {
    const std::size_t bend = 1 + dice.below(100);
    candidates.push_back(
        {{rail, static_cast<Protocol>(dice.below(4)), 64},
         "",
         "",
         rail == 5 || dice.percent(50) ? SIZE_MAX : dice.below(200),
         dice.percent(50) ? CostCurve({cost(200), cost(5)}) : CostCurve::through({{bend, cost(200)}}, cost(5))});
  }
  return candidates;
}

TEST(CostSelector, AgreesWithTryingEveryCandidateAtEverySize) {
  const auto selector = built_plugin<SelectorTable>(FAIRLEAD_PLUGIN_SELECTOR, "cost").create({}, {}, nullptr);
  test::Dice dice(1);
  for (int round = 0; round < 200; ++round) {
    const std::vector<Candidate> candidates = random_candidates(dice);
    const Situation situation{.buffered_bytes = dice.below(100)};
    const std::vector<Range> ranges = selector->plan(situation, candidates);
    ASSERT_EQ(ranges.back().up_to, SIZE_MAX);
    ASSERT_EQ(std::ranges::adjacent_find(ranges, {}, &Range::route), ranges.end());
    for (std::size_t bytes = 0; bytes < 400; ++bytes) {
      const auto rank = [&](const Candidate& one) {
        const bool blocks = bytes <= situation.buffered_bytes && waits_for_receiver(one.route.protocol);
        return std::tuple(bytes > one.max_bytes, blocks, one.cost.at(bytes).count());
      };
      ASSERT_EQ(route_for(ranges, bytes), std::ranges::min_element(candidates, {}, rank)->route)
          << "round " << round << ", " << bytes << " bytes";
    }
  }
}

Candidate offer(std::uint8_t rail, Protocol protocol, double fixed, std::size_t max_bytes = SIZE_MAX) {
  return {{rail, protocol, 64},
          rail == 0 ? "shm" : "mpi",
          rail == 0 ? "/dev/A" : "b",
          max_bytes,
          CostCurve({Seconds(fixed), Seconds(1e-9)})};
}

std::vector<Candidate> offers() {
  return {offer(0, Protocol::kInline, 1, 1000), offer(0, Protocol::kCopy, 3), offer(0, Protocol::kRead, 4),
          offer(1, Protocol::kInline, 5, 1000), offer(1, Protocol::kCopy, 2)};
}

/// The plan as "UP_TO:TRANSPORT/PROTOCOL ...".
std::string plan_under(const std::string& rules,
                       const Situation& situation = {.on_node = true, .buffered_bytes = 500}) {
  const Settings settings = from_environment({("FAIRLEAD_RULES=" + rules).c_str()}).parse({});
  fairlead_reason why{};
  const auto table = built_plugin<SelectorTable>(FAIRLEAD_PLUGIN_SELECTOR, settings.selector);
  const auto selector = table.create(settings, {"shm", "mpi"}, &why);
  if (!selector) return why.text;
  std::string plan;
  for (const auto& [up_to, route] : selector->plan(situation, offers())) {
    plan += concat(up_to == SIZE_MAX ? "" : concat(up_to, ":"), route.rail == 0 ? "shm/" : "mpi/",
                   name_of(route.protocol), up_to == SIZE_MAX ? "" : " ");
  }
  return plan;
}

TEST(Rules, TheFirstMatchWinsAndCostsDecideTheRest) {
  const std::string rules = "size>=64KiB on-node -> shm/read; size<100 -> mpi; any -> copy";
  EXPECT_EQ(plan_under(rules), "99:mpi/inline 65535:mpi/copy shm/read");
  EXPECT_EQ(plan_under(rules, {.on_node = false, .buffered_bytes = 500}), "99:mpi/inline mpi/copy");
  EXPECT_EQ(plan_under("any -> mpi"), "500:mpi/inline mpi/copy");
  EXPECT_EQ(plan_under("any -> shm:/dev/a"), "1000:shm/inline shm/copy");
  EXPECT_EQ(plan_under("SIZE > 2 KB, size<=3000 and On Node->SHM : /dev/A / Read # why"),
            "1000:shm/inline 2000:mpi/copy 3000:shm/read mpi/copy");
}

TEST(Rules, ARouteThatIsNotOpenIsLeftToCosts) {
  EXPECT_EQ(plan_under("any -> mpi/inline; any -> read"), "1000:mpi/inline mpi/copy");
  EXPECT_EQ(plan_under("any -> shm:other"), plan_under(""));
}

TEST(Rules, MatchMemoryAndLayout) {
  const std::string rules = "gpu noncontiguous -> shm/copy; host contiguous -> read";
  EXPECT_EQ(plan_under(rules, {.memory = FAIRLEAD_MEMORY_GPU, .contiguous = false}), "shm/copy");
  EXPECT_EQ(plan_under(rules, {.memory = FAIRLEAD_MEMORY_GPU}), "1000:shm/inline mpi/copy");
  EXPECT_EQ(plan_under(rules), "shm/read");
}

TEST(Rules, AMistakeNamesTheRuleAndTheCause) {
  const std::pair<const char*, const char*> mistakes[] = {{"any", "CONDITION -> ROUTE"},
                                                          {"-> shm", "no condition"},
                                                          {"any ->", "no route"},
                                                          {"any -> ucx", "this job can use (shm, mpi)"},
                                                          {"any -> shm/fly", "no protocol"},
                                                          {"on-nod -> shm", "did you mean on-node"},
                                                          {"size -> shm", "needs a comparison"},
                                                          {"size<1,000 -> shm", "is not a size"},
                                                          {"size<0 -> shm", "no size can match"},
                                                          {"on-node off-node -> shm", "contradicts"},
                                                          {"size!=4 -> shm", "is compared by"},
                                                          {"any -> shm any -> mpi", "more than one"}};
  for (const auto& [rule, cause] : mistakes) {
    const std::string message = plan_under(concat("size=1 -> shm; ", rule));
    EXPECT_NE(message.find(concat('"', rule, '"')), std::string::npos) << message;
    EXPECT_NE(message.find(cause), std::string::npos) << message;
  }
}

class Report : public testing::Test {
 protected:
  Report() { fs::create_directory(folder); }
  ~Report() override { fs::remove_all(folder); }

  /// Returns the warnings.
  std::string publish(const std::string& path) const {
    const auto observer = built_plugin<ObserverTable>(FAIRLEAD_PLUGIN_OBSERVER, "report");
    RankRecord record;
    record.elapsed = Seconds(9);
    record.traffic = {{"shm", "bad\xFF", Protocol::kRead, 2, 100},
                      {"pcie+shm", "", Protocol::kCopy, 1, 10},
                      {"self", "", Protocol::kInline, 1, 7}};
    record.calls = {{"MPI_Send", 4, Seconds(0.5)}};
    record.decisions = {{{}, offers(), lower_envelope(offers(), 0), true}};
    record.collectives = {{"allreduce", "ring", 3}};
    const std::string summary = observer.summarize(record);
    JobRecord job;
    job.ranks = 3;
    testing::internal::CaptureStderr();
    observer.publish(path, Settings(), job, {summary, "", summary});
    return testing::internal::GetCapturedStderr();
  }

  const fs::path folder = fs::temp_directory_path() / concat("fairlead-report-", getpid());
};

TEST_F(Report, SumsTheRanks) {
  EXPECT_EQ(publish(folder / "report.json"), "");
  Json report = Json::parse(std::ifstream(folder / "report.json"));
  EXPECT_EQ(report["format"], 1);
  EXPECT_EQ(report["transports"],
            R"({"shm": {"messages": 6, "bytes": 220}, "pcie": {"messages": 2, "bytes": 20}})"_json);
  EXPECT_EQ(report["self"]["bytes"], 14);
  EXPECT_EQ(report["routes"].size(), 2U);
  EXPECT_EQ(report["calls"]["MPI_Send"],
            R"({"calls": 8, "seconds": 1.0, "max_rank_seconds": 0.5, "max_rank": 0})"_json);
  EXPECT_EQ(report["collectives"], R"({"allreduce": {"ring": 6}})"_json);
  EXPECT_EQ(report["ranks"][1]["rank"], 2);
  EXPECT_EQ(report["ranks"][1]["mpi_seconds"], 0.5);
  EXPECT_EQ(report["missing_ranks"], "[1]"_json);
  ASSERT_EQ(report["decisions"].size(), 1U);
  EXPECT_EQ(report["decisions"][0]["ranks"], "[0, 2]"_json);
  EXPECT_EQ(report["decisions"][0]["ranges"][0]["up_to"], 1000);
  EXPECT_EQ(report["decisions"][0]["ranges"][1]["transport"], "mpi");
}

TEST_F(Report, FollowsALinkAndLeavesNoDraft) {
  fs::create_symlink("real", folder / "link");
  EXPECT_EQ(publish(folder / "link"), "");
  EXPECT_TRUE(Json::accept(std::ifstream(folder / "real")));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 2);
}

TEST_F(Report, GoesAfterWhatTheProgramPrinted) {
  testing::internal::CaptureStdout();
  std::fputs("results ", stdout);
  EXPECT_EQ(publish("/dev/stdout"), "");
  EXPECT_TRUE(testing::internal::GetCapturedStdout().starts_with("results {"));
}

TEST_F(Report, OnlyWarnsIfItCannotBeWritten) {
  ASSERT_EQ(mkfifo((folder / "unread").c_str(), 0600), 0);
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  close(ends[0]);
  for (const fs::path& path : {folder, folder / "no/such", folder / "unread", fs::path(concat("/dev/fd/", ends[1]))}) {
    EXPECT_NE(publish(path).find("fairlead: cannot write the report " + path.string()), std::string::npos) << path;
  }
  close(ends[1]);
}

}  // namespace
}  // namespace fairlead
