#include "base/cgroup_limits.h"

#include <gmock/gmock.h>

#include "support/scratch_folder.h"

namespace rackgauge {
namespace {

CgroupLimits allowance_of(std::string_view memberships, const std::map<std::string, std::string>& cgroup_files) {
  const ScratchFolder root;
  root.write("self/cgroup", memberships);
  for (const auto& [name, text] : cgroup_files) root.write("fs/cgroup/" + name, text + '\n');
  return CgroupLimits::read({.sysfs = root.path(), .procfs = root.path()});
}

TEST(CgroupLimits, IsTheLeastOfTheCgroupsAboveUs) {
  const CgroupLimits cgroup_limits = allowance_of("0::/job:7/step\n", {{"job:7/cpu.max", "150000 100000"},
                                                                       {"job:7/step/cpu.max", "400000 100000"},
                                                                       {"job:7/memory.max", "max"},
                                                                       {"job:7/step/memory.max", "1048576"},
                                                                       {"other/memory.max", "4096"}});
  EXPECT_EQ(cgroup_limits.cpus, 1.5);
  EXPECT_EQ(cgroup_limits.memory_bytes, 1 << 20);
  EXPECT_TRUE(cgroup_limits.can_run(1));
  EXPECT_FALSE(cgroup_limits.can_run(2));
}

TEST(CgroupLimits, ReadsAContainerOfVersion1ThatSeesOnlyItsOwnCgroup) {
  const CgroupLimits cgroup_limits = allowance_of("5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n3:memory:/docker/abc\n",
                                                  {{"cpu/cpu.cfs_quota_us", "50000"},
                                                   {"cpu/cpu.cfs_period_us", "100000"},
                                                   {"memory/memory.limit_in_bytes", "2097152"}});
  EXPECT_EQ(cgroup_limits.cpus, 0.5);
  EXPECT_EQ(cgroup_limits.memory_bytes, 2 << 20);
}

TEST(CgroupLimits, IsTheWholeMachineWithoutALimit) {
  const CgroupLimits cgroup_limits =
      allowance_of("2:cpu:/\n1:memory:/\n0::/\n", {{"cpu/cpu.cfs_quota_us", "-1"},
                                                   {"cpu/cpu.cfs_period_us", "100000"},
                                                   {"cpu.max", "max 100000"},
                                                   {"memory/memory.limit_in_bytes", "9223372036854771712"}});
  EXPECT_EQ(cgroup_limits.cpus, std::nullopt);
  EXPECT_EQ(cgroup_limits.memory_bytes, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

}  // namespace
}  // namespace rackgauge
