// Judges the memory of NVIDIA's GPUs: ECC's errors and mode, remapped rows and retired pages.
#include "check/node/checks/nvidia.h"
#include "check/node/registry.h"

namespace rackgauge::node {
namespace {

constexpr const char* kNvidiaMemoryCode = "gpu-memory";
constexpr const char* kReturnGpuRemedy = "drain the node, run NVIDIA's field diagnostic, and replace the GPU";
constexpr const char* kResetGpuRemedy = "end the GPU's jobs, and run 'nvidia-smi --gpu-reset'";

// The limits of DCGM and of Azure's health checks.
constexpr uint64_t kMostUncorrectableRows = 512;
constexpr uint64_t kTooManyRetiredPages = 63;
constexpr uint64_t kMostCorrectedErrors = 20'000'000;

constexpr const char* kLifetimeErrors = "the count of uncorrected errors";
constexpr const char* kLifetimeSramErrors = "the count of uncorrected errors in SRAM";
constexpr const char* kUncorrectableRows = "the count of rows remapped after uncorrectable errors";
constexpr const char* kUncorrectablePages = "the count of pages retired after uncorrectable errors";

uint64_t count_for_cause(const Counters& counts, const char* cause) {
  const auto found = counts.find(cause);
  return found == counts.end() ? 0 : found->second;
}

Counters lifetime_memory_counts(const NvidiaGpu& gpu) {
  const NvidiaMemory& memory = gpu.memory;
  Counters counts;
  if (memory.uncorrected) counts[kLifetimeErrors] = *memory.uncorrected;
  if (memory.sram_uncorrected) counts[kLifetimeSramErrors] = *memory.sram_uncorrected;
  if (!memory.remapped_rows.empty())
    counts[kUncorrectableRows] = count_for_cause(memory.remapped_rows, "uncorrectable");
  if (!memory.retired_pages.empty())
    counts[kUncorrectablePages] = count_for_cause(memory.retired_pages, "uncorrectable");
  return counts;
}

// One bad cell shows in several of these, so only the gravest is reported.
void judge_nvidia_memory_errors(Findings& out, const NvidiaGpu& gpu) {
  const NvidiaMemory& memory = gpu.memory;
  const auto fail = [&](std::string text, std::string remedy) {
    out.error(kNvidiaMemoryCode, about_nvidia(out, gpu), std::move(text), std::move(remedy));
  };
  const uint64_t rows = count_for_cause(memory.remapped_rows, "uncorrectable");
  const uint64_t pages =
      count_for_cause(memory.retired_pages, "correctable") + count_for_cause(memory.retired_pages, "uncorrectable");
  if (memory.has_remap_failed == true) return fail("a memory row could not be remapped", kReturnGpuRemedy);
  if (memory.is_past_sram_threshold == true)
    return fail("the count of uncorrected errors in SRAM is above NVIDIA's threshold", kReturnGpuRemedy);
  if (rows > kMostUncorrectableRows)
    return fail(fmt::format("{} rows were remapped after uncorrectable errors, above the limit of {}", rows,
                            kMostUncorrectableRows),
                kReturnGpuRemedy);
  if (pages >= kTooManyRetiredPages)
    return fail(fmt::format("{} pages are retired, so the table of retired pages is full", pages), kReturnGpuRemedy);
  if (memory.is_remap_pending == true) return fail("a memory row is waiting to be remapped", kResetGpuRemedy);
  if (memory.is_retirement_pending == true) return fail("a memory page is waiting to be retired", kResetGpuRemedy);
  const uint64_t in_sram = memory.volatile_sram_uncorrected.value_or(0);
  if (const uint64_t errors = std::max(memory.volatile_uncorrected.value_or(0), in_sram); errors > 0) {
    return fail(fmt::format("{} since the driver was loaded{}", counted(errors, "uncorrected ECC error"),
                            in_sram > 0 ? fmt::format(", {} in SRAM", in_sram) : ""),
                fmt::format("{}; if the errors recur, replace the GPU", kResetGpuRemedy));
  }
  const size_t earlier_drafts = out.drafts().size();
  const std::array<CounterRule, 4> rules = {{{.name = kLifetimeErrors},
                                             {.name = kLifetimeSramErrors},
                                             {.name = kUncorrectableRows},
                                             {.name = kUncorrectablePages}}};
  judge_nvidia_counters(out, gpu, kNvidiaMemoryCode, rules, lifetime_memory_counts,
                        "drain the node, and run NVIDIA's field diagnostic");
  if (out.drafts().size() == earlier_drafts && memory.volatile_corrected > kMostCorrectedErrors) {
    out.warning(kNvidiaMemoryCode, about_nvidia(out, gpu),
                fmt::format("{} corrected ECC errors since the driver was loaded", *memory.volatile_corrected),
                "corrected errors can slow the GPU; reset it, and if the errors recur, run NVIDIA's field diagnostic");
  }
}

void judge_ecc_mode(Findings& out, const NvidiaGpus& gpus, const NvidiaGpu& gpu) {
  if (gpu.memory.has_ecc != false) return;
  const auto count_with_ecc = [](const NvidiaGpus& some) {
    return std::ranges::count_if(some, [](const NvidiaGpu* one) { return one->memory.has_ecc == true; });
  };
  const ptrdiff_t others = count_with_ecc(like_gpus(gpus, gpu));
  if (others == 0 && count_with_ecc(like_gpus_in_baseline(out, gpu)) == 0) return;
  out.error(kNvidiaMemoryCode, about_nvidia(out, gpu),
            others > 0 ? fmt::format("ECC is off, unlike on {} of the same model", counted(others, "other"))
                       : "ECC is off, unlike in the baseline",
            "run 'nvidia-smi --ecc-config=1', and reboot the node");
}

void require_ecc_counts(Findings& out, const NvidiaGpus& gpus, const NvidiaGpu& gpu) {
  const auto has_counts = [](const NvidiaGpu* one) { return one->memory.volatile_uncorrected.has_value(); };
  if (has_counts(&gpu) || gpu.memory.has_ecc == false || gpu.has_mig == true || out.has_unread) return;
  if (std::ranges::none_of(like_gpus(gpus, gpu), has_counts)) return;
  out.undecided(kUnreadCode, about_nvidia(out, gpu),
                "NVML reports no ECC error counts for this GPU, though it does for similar GPUs",
                "see dmesg and 'nvidia-smi -q -d ECC'");
}

}  // namespace

void check_nvidia_memory(Findings& out) {
  const NvidiaGpus gpus = working_nvidia_gpus(out);
  bool any_has_ecc = false;
  for (const NvidiaGpu* const gpu : gpus) {
    const NvidiaMemory& memory = gpu->memory;
    any_has_ecc |= memory.has_ecc == true || memory.volatile_uncorrected || !lifetime_memory_counts(*gpu).empty();
    judge_nvidia_memory_errors(out, *gpu);
    judge_ecc_mode(out, gpus, *gpu);
    require_ecc_counts(out, gpus, *gpu);
    if (gpu->has_mig == true && memory.remapped_rows.empty()) {
      out.note(kNvidiaMemoryCode, about_nvidia(out, *gpu),
               "NVML does not report remapped rows while MIG instances exist",
               "to check remapped rows, run the check before the MIG instances are created");
    }
  }
  if (!gpus.empty() && !any_has_ecc) out.absent("no NVIDIA GPU has ECC on");
}

}  // namespace rackgauge::node
