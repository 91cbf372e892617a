#include "result/bench/gpu_findings.h"

#include "support/errors.h"

namespace rackgauge {
namespace {

LinkEntries link_with_gpu(const std::string& prefix, const char* distance, const char* acs_ports = "") {
  return {{prefix + "device", "mlx5_0"},        {prefix + "memory", "cuda:0"},
          {prefix + "gpu_pci", "0000:19:00.0"}, {prefix + "device_pci", "0000:1a:00.0"},
          {prefix + "gpu_distance", distance},  {prefix + "gpu_acs_ports", acs_ports}};
}

TEST(GpuFindings, AGpuIsFarOnceItsTrafficCrossesTheRootComplex) {
  for (const char* distance : {"PIX", "PXB", "unknown"})
    EXPECT_THAT(gpu_findings(link_with_gpu("", distance), {"near", "far"}), IsEmpty()) << distance;
  for (const char* distance : {"PHB", "NODE", "SYS"}) {
    const std::vector<Finding> findings = gpu_findings(link_with_gpu("", distance), {"near", "far"});
    ASSERT_EQ(findings.size(), 1) << distance;
    EXPECT_EQ(findings[0].code, "far-gpu");
    EXPECT_EQ(findings[0].severity, Severity::kWarning);
    EXPECT_THAT(findings[0].subjects, ElementsAre("near", "mlx5_0", "0000:19:00.0", "0000:1a:00.0"));
  }
}

TEST(GpuFindings, AcsAtTheServerBlamesTheServersPorts) {
  const std::vector<Finding> findings =
      gpu_findings(link_with_gpu("peer_", "PIX", "0000:17:01.0 0000:17:02.0"), {"near", "far"});
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].code, "acs");
  EXPECT_THAT(findings[0].subjects,
              ElementsAre("far", "mlx5_0", "0000:19:00.0", "0000:1a:00.0", "0000:17:01.0", "0000:17:02.0"));
}

TEST(GpuFindings, TwoEndsThatShareAGpuGetOneFinding) {
  LinkEntries link = link_with_gpu("", "SYS");
  for (const auto& entry : link_with_gpu("peer_", "SYS")) link.push_back(entry);
  EXPECT_EQ(gpu_findings(link, {"only"}).size(), 1);
  EXPECT_EQ(gpu_findings(link, {"near", "far"}).size(), 2);
}

}  // namespace
}  // namespace rackgauge
