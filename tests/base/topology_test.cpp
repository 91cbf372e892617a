#include "base/topology.h"

#include <sched.h>

#include "support/errors.h"

namespace rackgauge {
namespace {

TEST(CpuLists, KeepTheOrderGiven) {
  EXPECT_THAT(parse_cpu_list("8, 0-2"), ElementsAre(8, 0, 1, 2));
  EXPECT_EQ(format_cpu_list({8, 0, 1, 2}), "0-2,8");
}

TEST(CpuLists, RefuseNonsense) {
  for (const char* text : {"", "3-1", "1-2-3", "a", "1,", "-1", "8192"}) {
    EXPECT_THAT(usage_error_of([=] { parse_cpu_list(text); }), HasSubstr("0-3,8")) << text;
  }
}

TEST(Topology, APinnedThreadRunsOnItsCpu) {
  const Topology topology;
  for (const unsigned cpu : topology.available()) {
    const ScopedPin pin(topology, cpu);
    EXPECT_EQ(sched_getcpu(), cpu);
  }
  EXPECT_EQ(Topology().available(), topology.available());
}

}  // namespace
}  // namespace rackgauge
