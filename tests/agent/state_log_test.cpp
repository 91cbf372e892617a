#include "agent/state_log.h"

#include <gtest/gtest.h>

namespace rackgauge::agent {
namespace {

TEST(StateLog, NewErrorsAreNewsButNotEverySecond) {
  StateLog log;
  const auto should_log = [&](int second, SourceState state, uint64_t errors, const char* reason) {
    return log.should_log({.source = "nvidia",
                           .state = state,
                           .reason = reason,
                           .monotonic_ns = second * kSecond,
                           .costs = {.errors = errors}});
  };
  EXPECT_TRUE(should_log(1, SourceState::kOk, 0, ""));
  EXPECT_FALSE(should_log(2, SourceState::kOk, 0, "a remark"));
  EXPECT_TRUE(should_log(3, SourceState::kOk, 1, "GPU 0"));
  EXPECT_FALSE(should_log(4, SourceState::kOk, 2, "GPU 1"));
  EXPECT_TRUE(should_log(63, SourceState::kOk, 3, "GPU 1"));
  EXPECT_TRUE(should_log(64, SourceState::kFailed, 4, "GPU 1"));
  EXPECT_FALSE(should_log(500, SourceState::kFailed, 5, "GPU 1"));
}

}  // namespace
}  // namespace rackgauge::agent
