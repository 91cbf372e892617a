#include "memory/location.h"

#include "memory/gpu.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace rackgauge::memory {
namespace {

TEST(MemoryLocation, HasOneSpelling) {
  for (const auto& [typed, spelt] :
       std::map<std::string, std::string>{{" Host", "host"},
                                          {"CUDA:07", "cuda:7"},
                                          {"rocm:12", "rocm:12"},
                                          {"cuda:00000000:3B:00.0", "cuda:0000:3b:00.0"},  // As nvidia-smi gives it.
                                          {"cuda:19:00", "cuda:0000:19:00.0"},
                                          {"rocm:10000:e1:1f.7", "rocm:10000:e1:1f.7"}}) {
    EXPECT_EQ(Location::parse(typed).to_string(), spelt);
    EXPECT_EQ(Location::parse(spelt).to_string(), spelt);
  }
}

TEST(MemoryLocation, RefusesWhatNamesNoMemory) {
  for (const char* typed : {"", "cuda", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999", "host:0", "gpu:0", "cuda:19:20.0",
                            "cuda:19:00.8", "cuda:119:00.0", "cuda:0:0:19:00.0", "cuda:19:00."})
    EXPECT_THAT(usage_error_of([&] { Location::parse(typed); }), HasSubstr("cuda:N")) << typed;
}

TEST(Peermem, IsFoundByItsOwnVendorsModule) {
  const ScratchFolder sysfs;
  const SystemFiles files{.sysfs = sysfs.path()};
  EXPECT_TRUE(missing_peermem({.kind = Kind::kCuda}, files));
  sysfs.write("module/nvidia_peermem/version", "550.54.15\n");
  EXPECT_FALSE(missing_peermem({.kind = Kind::kCuda}, files));
  EXPECT_TRUE(missing_peermem({.kind = Kind::kCuda, .peermem_obstacle = Error("no GPUDirect")}, files));
  EXPECT_TRUE(missing_peermem({.kind = Kind::kRocm}, files));
  sysfs.write("kernel/memory_peers/amdkfd/version", "1.0\n");
  EXPECT_FALSE(missing_peermem({.kind = Kind::kRocm}, files));
}

}  // namespace
}  // namespace rackgauge::memory
