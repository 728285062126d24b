// What a job takes a copy between its GPU and host memory to cost.
#include "gpu_rails/fixture.h"
#include "support/cluster.h"

namespace fairlead::test {
namespace {

/// What staging adds to a small message, as the GB/s of its copy.
double leg_speed() {
  constexpr std::size_t kBytes = 64 << 10;
  Cluster job({.fabric = {.devices = 1}, .memory_plugin = cuda_memory()});
  EXPECT_TRUE(job.connect_all());
  EXPECT_EQ(start_driver(), "");
  const OwnContext context;
  const auto seconds = [&](Kind kind) {
    const Memory memory(kind, kBytes);
    Buffer buffer = memory.buffer();
    job[0].classify(buffer);
    return job[0].candidates(1, buffer).front().cost.at(kBytes).count();
  };
  return kBytes / (seconds(Kind::kDevice) - seconds(Kind::kPageable) - cuda_memory()->latency_seconds) / 1e9;
}

TEST_F(OnShapes, GraceHoppersLegIsPricedAsNvlinkC2cAndAnothersAsPcie) {
  run_processes({{{"CUDA_STAND_IN_C2C", "1"}}, [](const Line&) { EXPECT_NEAR(leg_speed(), 450, 1); }},
                {{}, [](const Line&) { EXPECT_LT(leg_speed(), 100); }});
}

}  // namespace
}  // namespace fairlead::test
