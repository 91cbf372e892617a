#include "compat/cpu_util.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include "support/scratch_folder.h"

namespace rackgauge::compat {
namespace {

TEST(CpuUtil, IsUserTimeOverUserAndIdleTime) {
  const CpuTicks before = CpuTicks::parse("cpu  100 5 1000 200 7 0 0\ncpu0 1 1 1 1\n").value();
  const CpuTicks after = CpuTicks::parse("cpu  130 9 5000 290 8 0 0").value();
  EXPECT_EQ(after.percent_since(before), 25);
  EXPECT_EQ(after.percent_since(after), std::nullopt);
  EXPECT_EQ(before.percent_since(after), std::nullopt);
}

TEST(CpuUtil, MalformedTextGivesNoTicks) {
  for (const char* text : {"", "cpu 1 2 3", "cpu0 1 2 3 4", "cpu x 2 3 4", "cpu 1 2 3\n4"})
    EXPECT_FALSE(CpuTicks::parse(text).has_value()) << text;
}

TEST(CpuUtil, TheMeterReadsOnceAtEachEdgeOfTheWindow) {
  const ScratchFolder proc;
  const std::filesystem::path stat = proc.path() / "stat";
  // Opening a pipe waits for its reader, which tells the test when the window has opened.
  ASSERT_EQ(mkfifo(stat.c_str(), 0600), 0);
  CpuUtilMeter meter({.procfs = proc.path()}, 0, kHour);
  proc.write("stat", "cpu 10 0 0 10");
  std::filesystem::rename(proc.write("later", "cpu 40 0 0 20"), stat);
  EXPECT_EQ(meter.finish(), 75);
}

TEST(CpuUtil, AWindowThatNeverOpenedHasNoFigure) { EXPECT_EQ(CpuUtilMeter({}, kHour, kHour).finish(), std::nullopt); }

}  // namespace
}  // namespace rackgauge::compat
