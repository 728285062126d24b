// The ucx transport on a stand-in for an adapter that UCX drives directly.

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <thread>

#include "support/fake_uct.h"
#include "ucx/rail.h"

namespace fairlead::test {
namespace {

using namespace ucx;

/// Rank 0, connected to rank 1.
class UcxAdapter : public testing::Test {
 protected:
  UcxAdapter() {
    end_loading();
    fake_uct = {};
    job_.ranks = 2;
    events_.context = &read_errors;
    events_.read_done = [](void* errors, void*, const char* error) {
      static_cast<std::vector<std::string>*>(errors)->emplace_back(error == nullptr ? "" : error);
    };
    open();
    connection = rail->connect(1, view_of(rail->port().address()));
    rail->poll();
    fake_uct.bring(kHelloId, view_of(Hello{job_.key, 1, 0, 1, 1, {}, rail->port().address()}));
    settle();
    endpoints_when_connected = fake_uct.endpoints.size();
  }

  void open() { rail.emplace(FakeUct::adapter(), job_, events_); }

  /// Long enough for the chores to come round.
  void settle() {
    for (int round = 0; round < 3; ++round) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      rail->poll();
    }
  }

  void send() {
    ASSERT_NE(connection->reserve(), nullptr);
    connection->commit(8);
  }

  void read() { connection->read(view_of(Key{1, 0, landing_.size(), {}}), 0, landing_.data(), landing_.size(), this); }

  void expect_a_clean_end() {
    fake_uct.is_full = fake_uct.holds_completions = false;
    settle();
    EXPECT_EQ(fake_uct.stray_completions, 0);
    EXPECT_EQ(fake_uct.endpoints.size(), endpoints_when_connected - 1);
  }

 private:
  fairlead_job job_{};
  fairlead_events events_{};
  std::array<std::byte, 100> landing_{};

 protected:
  std::vector<std::string> read_errors;
  std::optional<Rail> rail;
  Connection* connection = nullptr;
  std::size_t endpoints_when_connected = 0;
};

TEST_F(UcxAdapter, AnEndpointOutlivesItsCompletionsWhenThePeerSaysGoodbye) {
  fake_uct.holds_completions = true;
  send();
  fake_uct.bring_packet({1, 1, 0, static_cast<std::uint32_t>(Kind::kGoodbye)}, {});
  settle();
  EXPECT_GT(fake_uct.cancellations, 0);
  expect_a_clean_end();
}

TEST_F(UcxAdapter, AnEndpointWithAFullQueueIsCancelledOnceItHasRoom) {
  send();
  fake_uct.is_full = fake_uct.holds_completions = true;
  connection->disconnect();
  settle();
  fake_uct.is_full = false;
  settle();
  EXPECT_GT(fake_uct.cancellations, 0);
  expect_a_clean_end();
}

TEST_F(UcxAdapter, AReadThatIsGivenUpEndsOnceAndIsUnpinnedBeforeItsCompletionComes) {
  fake_uct.holds_completions = true;
  read();
  EXPECT_EQ(fake_uct.pins, 1);
  connection->disconnect();
  EXPECT_EQ(fake_uct.pins, 0);
  settle();
  expect_a_clean_end();
  EXPECT_EQ(read_errors, std::vector<std::string>{"the connection was ended"});
}

TEST_F(UcxAdapter, ClosingEndsTheEndpointsThatNeverComplete) {
  fake_uct.holds_completions = true;
  read();
  rail.reset();
  EXPECT_TRUE(fake_uct.endpoints.empty());
  EXPECT_EQ(fake_uct.pins, 0);
}

TEST_F(UcxAdapter, NoPeerKeepsSendBuffersWhereNoMoreMayBePinned) {
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_MEMLOCK, &usual), 0);
  const rlimit low{std::min<rlim_t>(usual.rlim_max, 8 << 20), usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &low), 0);
  open();
  setrlimit(RLIMIT_MEMLOCK, &usual);
  EXPECT_EQ(fake_uct.options["RC_TX_CQ_MODERATION"], "0");
  EXPECT_EQ(fake_uct.options["IB_ALLOC"], "mmap");
}

}  // namespace
}  // namespace fairlead::test
