// The files in amdgpu's `ras` folder, where it reports the errors that a GPU's ECC has found.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace rackgauge::inventory {

// The block of the GPU whose errors a file counts: "umc" for both "umc_err_count" and "aca_umc", which replaces it on
// some drivers. Empty for any other file.
std::string_view ras_block_of(std::string_view file);

// Since the driver loaded. It keeps the sums in memory, and a reset of the GPU does not clear them.
struct RasCounts {
  uint64_t uncorrected = 0;
  uint64_t corrected = 0;
  std::optional<uint64_t> deferred;  // Uncorrectable, and marked as poison before any program read it.
};

// From lines like "ue: 0". None if it is damaged, or is kRasInaccessible.
std::optional<RasCounts> parse_ras_counts(std::string_view text);

// What such a file holds while the driver starts or recovers the GPU.
inline constexpr std::string_view kRasInaccessible = "Query currently inaccessible";

// Pages of the GPU's memory in which errors were found. Its EEPROM keeps the list for life.
struct BadPageCounts {
  uint64_t retired = 0;
  uint64_t pending = 0;  // Still in use, and to be retired once free.
  uint64_t failed = 0;   // The driver could not retire them.
};

// From gpu_vram_bad_pages, whose lines are like "0x00000001 : 0x00001000 : R". None if it is damaged.
std::optional<BadPageCounts> parse_bad_pages(std::string_view text);

// About 150,000 lines of that file.
inline constexpr size_t kLongestBadPageList = size_t{4} << 20;

}  // namespace rackgauge::inventory
