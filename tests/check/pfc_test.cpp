// PFC comes from netlink, so no tree of files can plant it.
#include <gmock/gmock.h>

#include "check/node/registry.h"

namespace rackgauge::node {
namespace {

Inventory roce_node(const std::vector<unsigned>& masks) {
  Inventory node;
  for (const unsigned mask : masks) {
    const size_t index = node.adapters.size();
    const std::string address = fmt::format("0000:0{}:00.0", index);
    node.pci.push_back({.pci = address, .role = PciRole::kAdapter, .id = "15b3:1021"});
    const AdapterPort port{
        .state = PortState::kUp, .link_layer = "Ethernet", .mtu_bytes = 9000, .pfc_priorities = mask};
    node.adapters.push_back({.name = fmt::format("mlx5_{}", index), .pci = address, .ports = {port}});
  }
  return node;
}

std::vector<std::string> blamed_for_pfc(const Inventory& node, const Inventory* baseline = nullptr) {
  Findings out(node, baseline, std::nullopt, false);
  check_ethernet(out);
  std::vector<std::string> names;
  for (const Draft& draft : out.drafts()) {
    EXPECT_EQ(draft.code, "pfc");
    EXPECT_EQ(draft.outcome, Outcome::kFail);
    names.push_back(draft.about.subjects.front());
  }
  return names;
}

TEST(Pfc, BlamesThePortThatDiffers) {
  EXPECT_THAT(blamed_for_pfc(roce_node({8, 8, 8, 8})), testing::IsEmpty());
  EXPECT_THAT(blamed_for_pfc(roce_node({8, 8, 0, 8})), testing::ElementsAre("mlx5_2"));
  EXPECT_THAT(blamed_for_pfc(roce_node({8, 32, 8, 8})), testing::ElementsAre("mlx5_1"));
  EXPECT_THAT(blamed_for_pfc(roce_node({0, 8})), testing::ElementsAre("mlx5_0"));
}

TEST(Pfc, OffEverywhereNeedsABaseline) {
  const Inventory good = roce_node({8, 8});
  EXPECT_THAT(blamed_for_pfc(roce_node({0, 0})), testing::IsEmpty());
  EXPECT_THAT(blamed_for_pfc(roce_node({0, 0}), &good), testing::ElementsAre("mlx5_0", "mlx5_1"));
}

TEST(Pfc, TheBaselineSaysWhichSideIsRight) {
  const Inventory good = roce_node({8, 8, 8, 8});
  EXPECT_THAT(blamed_for_pfc(roce_node({0, 0, 0, 8}), &good), testing::ElementsAre("mlx5_0", "mlx5_1", "mlx5_2"));
}

}  // namespace
}  // namespace rackgauge::node
