#include "base/host_list.h"

#include <fmt/format.h>
#include <rapidcheck.h>

#include <set>

#include "support/errors.h"
#include "support/generators.h"

namespace rackgauge {
namespace {

TEST(HostList, RangesKeepTheirWidthAndMultiply) {
  EXPECT_THAT(expand_host_list("gpu[008-010,5] login1,,n[9-10]-ib"),
              ElementsAre("gpu008", "gpu009", "gpu010", "gpu5", "login1", "n9-ib", "n10-ib"));
  EXPECT_THAT(expand_host_list("r[1-2]n[1-2]"), ElementsAre("r1n1", "r1n2", "r2n1", "r2n2"));
}

TEST(HostList, WhatIsNoHostOrTooManyIsRefused) {
  for (const char* text : {"a[1", "a]", "a[]", "a[2-1]", "a[1-2-3]", "a[x]", "-oProxyCommand", "a;b",
                           "a[1-999999999999]", "a[1-999]b[1-999]"})
    EXPECT_THAT(usage_error_of([&] { expand_host_list(text); }), HasSubstr("write hosts like")) << text;
}

TEST(HostList, IsWrittenAsRanges) {
  const std::vector<std::string> hosts = expand_host_list("gpu010,gpu[008-009],n[9-11],gpu128,login,n9");
  EXPECT_EQ(host_ranges(hosts, RangeStyle::kSlurm), "gpu[008-010,128],login,n[9-11]");
  const std::vector<std::string> long_names = expand_host_list("n[1-2]-ib.rack7.example");
  EXPECT_EQ(host_ranges(long_names, RangeStyle::kShortest), "n[1-2]-ib.rack7.example");
  EXPECT_EQ(host_ranges(long_names, RangeStyle::kSlurm), "n1-ib.rack7.example,n2-ib.rack7.example");
}

TEST(HostList, WhatIsWrittenIsReadBack) {
  EXPECT_TRUE(rc::check([] {
    std::vector<std::string> hosts(any_from(1, 40));
    for (std::string& host : hosts)
      host = fmt::format("{}{:0{}}{}", any_from(0, 1) == 0 ? "a" : "b1-", any_from(0, 12) + 90 * any_from(0, 1),
                         any_from(1, 3), any_from(0, 3) == 0 ? ".x" : "");
    const std::vector<std::string> read = expand_host_list(host_ranges(hosts, static_cast<RangeStyle>(any_from(0, 1))));
    const std::set<std::string> each_once(hosts.begin(), hosts.end());
    RC_ASSERT(std::ranges::is_permutation(read, each_once));
  }));
}

}  // namespace
}  // namespace rackgauge
