#include "memory/buffer.h"

#include <gtest/gtest.h>

#include <array>

#include "base/units.h"
#include "support/scratch_folder.h"

namespace rackgauge::memory {
namespace {

TEST(HostMemory, IsAlignedZeroedAndCopiedInAndOut) {
  const std::unique_ptr<Buffer> buffer = allocate_on_host({.bytes = 100, .alignment = 4 * kMiB});
  EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer->address()) % (4 * kMiB), 0);
  EXPECT_EQ(buffer->bytes().size(), 100);
  buffer->copy_in(99, std::array{std::byte{7}});
  std::array<std::byte, 2> end{std::byte{1}};
  buffer->copy_out(98, end);
  EXPECT_EQ(end, (std::array{std::byte{0}, std::byte{7}}));
}

TEST(HostMemory, ClaimsNoNumaNodeThatTheKernelRefused) {
  EXPECT_EQ(allocate_on_host({.bytes = 1, .numa_node = 1000})->numa_node(), std::nullopt);
}

TEST(HostMemory, FindsTheDefaultHugePage) {
  const ScratchFolder procfs;
  procfs.write("meminfo", "HugePages_Total: 0\nHugepagesize:       2048 kB\n");
  EXPECT_EQ(default_huge_page_bytes({.procfs = procfs.path()}), 2 * kMiB);
}

}  // namespace
}  // namespace rackgauge::memory
