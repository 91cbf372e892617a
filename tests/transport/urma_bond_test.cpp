#include <gtest/gtest.h>

#include "transport/urma/bond.h"

namespace rackgauge::urma {
namespace {

std::string bonding_for(bool before_2606, std::initializer_list<std::pair<const char*, const char*>> values) {
  TransportOptions options;
  for (const auto& [name, value] : values) options.set(name, value);
  return describe_bonding(choose_bonding(options, before_2606));
}

TEST(UrmaBond, TheLevelFollowsThePathType) {
  EXPECT_EQ(bonding_for(false, {}), "standalone by port");
  EXPECT_EQ(bonding_for(false, {{"bond-mode", "balance"}}), "balance by port");
  EXPECT_EQ(bonding_for(false, {{"ctp", ""}}), "standalone by iodie");
  EXPECT_EQ(bonding_for(false, {{"ctp", ""}, {"bond-level", "port"}}), "standalone by port");
}

// bondp_create_jetty of UMDK 25.12 refuses a single path unless the jetty is RC and the bond standalone.
TEST(UrmaBond, TheOlderReleaseBondsByPortOnlyForStandaloneRc) {
  EXPECT_EQ(bonding_for(true, {}), "standalone by iodie");
  EXPECT_EQ(bonding_for(true, {{"link-mode", "rc"}}), "standalone by port");
  EXPECT_EQ(bonding_for(true, {{"link-mode", "rc"}, {"bond-mode", "active_backup"}}), "active_backup by iodie");
  EXPECT_THROW(bonding_for(true, {{"bond-level", "port"}}), Error);
}

}  // namespace
}  // namespace rackgauge::urma
