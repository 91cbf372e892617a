#include "result/rgp_isa.h"

namespace rackgauge {

std::vector<const RgpIsaLine*> RgpIsaKernel::hottest(size_t count) const {
  std::vector<const RgpIsaLine*> ranked;
  for (const RgpIsaLine& line : lines) {
    if (line.share > 0) ranked.push_back(&line);
  }
  std::ranges::stable_sort(ranked, std::greater(), &RgpIsaLine::share);
  ranked.resize(std::min(count, ranked.size()));
  return ranked;
}

std::string RgpIsaLine::full_text() const {
  return target_address ? fmt::format("{} -> {:#x}", text, *target_address) : text;
}

std::string RgpIsaLine::wait_text() const {
  using enum rgp::WaitCause;
  constexpr auto kWords = std::to_array<Named<rgp::WaitCause>>({{"vector memory", kVectorMemory},
                                                                {"scalar memory", kScalarMemory},
                                                                {"LDS", kLds},
                                                                {"the rest of its workgroup", kBarrier},
                                                                {"a busy unit", kUnit},
                                                                {"its operands, or its fetch", kOperands},
                                                                {"the first fetch", kLaunch},
                                                                {"the wave's last stores", kEnd}});
  if (!waits_for) return {};
  const std::string_view cause = name_of(kWords, *waits_for);
  return awaited_address ? fmt::format("{}, at {:#x}", cause, *awaited_address) : std::string(cause);
}

std::vector<const RgpIsaKernel*> RgpIsaResult::followed_kernels() const {
  std::vector<const RgpIsaKernel*> followed;
  for (const RgpIsaKernel& kernel : kernels) {
    if (kernel.traced_waves != 0) followed.push_back(&kernel);
  }
  std::ranges::stable_sort(followed, std::greater(), &RgpIsaKernel::cycles);
  return followed;
}

std::string RgpIsaResult::source_only_note() const {
  const auto any_has = [&](std::string_view key) {
    return std::ranges::any_of(kernels,
                               [&](const auto& kernel) { return std::ranges::count(kernel.source_only, key) != 0; });
  };
  if (any_has("hits")) return "On this GPU, hits and cycles are based only on the source code of AMD's decoder.";
  return any_has("latency_cycles") ? "Cycles are based only on the source code of AMD's decoder. Hits were checked "
                                     "against hardware counters on this family of GPUs."
                                   : "";
}

}  // namespace rackgauge
