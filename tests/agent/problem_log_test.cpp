#include "agent/outputs/problem_log.h"

#include <gtest/gtest.h>

namespace rackgauge::agent {
namespace {

TEST(ProblemLog, OnlyAChangeIsNews) {
  ProblemLog log;
  EXPECT_FALSE(log.should_log("", kHour));
  EXPECT_TRUE(log.should_log("refused", kHour));
  EXPECT_FALSE(log.should_log("refused", kDay));
  EXPECT_TRUE(log.should_log("", kDay));
}

TEST(ProblemLog, EverNewWordsGetABurstAndThenALineAMinute) {
  ProblemLog log;
  int lines = 0;
  for (int second = 0; second <= 3600; ++second)
    lines += log.should_log(std::to_string(second), second * kSecond) ? 1 : 0;
  EXPECT_EQ(lines, 10 + 60);
  EXPECT_FALSE(log.should_log("", 3601 * kSecond));
  EXPECT_TRUE(log.should_log("", 3660 * kSecond));
}

}  // namespace
}  // namespace rackgauge::agent
