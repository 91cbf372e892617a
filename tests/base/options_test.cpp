#include "base/options.h"

#include <gmock/gmock.h>

#include "base/units.h"

namespace rackgauge {
namespace {

struct SamplePlan {
  unsigned threads = 1;
  std::optional<uint64_t> size;
  Nanos warmup = 200 * kMillisecond;
  bool explain = true;
  std::vector<uint64_t> cpus;
};

class SampleOptions : public testing::Test {
 protected:
  static void declare(Options& options, SamplePlan& plan) {
    options.add("--threads", plan.threads, parsers::count(1, 8), "Workers");
    options.add("--size", plan.size, parsers::size(1, kGiB), "Bytes");
    options.add("--warmup", plan.warmup, parsers::time(0, kHour), "Before");
    options.add_switch("--no-explain", plan.explain, "Less");
    options.add("--cpus", plan.cpus, parsers::list(parsers::count(0, 9)), "Where");
  }

  SampleOptions() { declare(options_, plan_); }
  ~SampleOptions() override { set_dialect({}); }

  SamplePlan plan_;
  Options options_;
};

TEST_F(SampleOptions, TheHelpShowsTheMembersDefault) {
  EXPECT_EQ(options_["--warmup"].description(), "Before (200ms)");
  EXPECT_EQ(options_["--size"].description(), "Bytes");
}

TEST_F(SampleOptions, ValuesCarryAPlanToAnotherEndExactly) {
  plan_ = {.threads = 8, .size = kMiB + 1, .warmup = kHour - 1, .explain = false, .cpus = {3, 0}};
  SamplePlan theirs;
  Options other_end;
  declare(other_end, theirs);
  for (const auto& [name, text] : options_.values()) other_end.set(name, text);
  EXPECT_EQ(theirs.threads, 8);
  EXPECT_EQ(theirs.size, 1'048'577);
  EXPECT_EQ(theirs.warmup, 3'599'999'999'999);
  EXPECT_FALSE(theirs.explain);
  EXPECT_THAT(theirs.cpus, testing::ElementsAre(3, 0));
}

TEST_F(SampleOptions, AValueOutOfRangeIsRefusedInTheUsersDialect) {
  set_dialect([](std::string_view) { return "-n"; });
  EXPECT_THAT([&] { options_.set("--threads", "9"); }, testing::ThrowsMessage<Error>(testing::StartsWith("-n: ")));
  EXPECT_EQ(plan_.threads, 1);
  EXPECT_FALSE(options_.given("--threads"));
}

TEST_F(SampleOptions, AnOptionIsGivenOnce) {
  options_.set("--threads", "2");
  EXPECT_THROW(options_.set("--threads", "2"), Error);
}

TEST_F(SampleOptions, AMisspeltNameIsABug) { EXPECT_THROW(options_.given("--thread"), std::logic_error); }

}  // namespace
}  // namespace rackgauge
