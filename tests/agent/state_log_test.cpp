#include "agent/state_log.h"

#include <gtest/gtest.h>

namespace rackgauge::agent {
namespace {

using sources::State;

TEST(StateLog, NewErrorsAreNewsButNotEverySecond) {
  StateLog log;
  const auto is_news = [&](int second, State state, uint64_t errors, const char* reason) {
    return log.is_news({.source = "nvidia",
                        .state = state,
                        .reason = reason,
                        .monotonic_ns = second * kSecond,
                        .costs = {.errors = errors}});
  };
  EXPECT_TRUE(is_news(1, State::kOk, 0, ""));
  EXPECT_FALSE(is_news(2, State::kOk, 0, "a remark"));
  EXPECT_TRUE(is_news(3, State::kOk, 1, "GPU 0"));
  EXPECT_FALSE(is_news(4, State::kOk, 2, "GPU 1"));
  EXPECT_TRUE(is_news(63, State::kOk, 3, "GPU 1"));
  EXPECT_TRUE(is_news(64, State::kFailed, 4, "GPU 1"));
  EXPECT_FALSE(is_news(500, State::kFailed, 5, "GPU 1"));
}

}  // namespace
}  // namespace rackgauge::agent
