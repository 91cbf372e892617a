#include "rgp/sqtt/engine_number.h"

#include <filesystem>

#include "base/text.h"
#include "base/units.h"
#include "rgp/sqtt/header.h"

namespace rackgauge::rgp {

std::optional<unsigned> shader_engine_in_name(std::string_view path) {
  const std::string name = to_lower(std::filesystem::path(path).filename().native());
  for (const std::string_view prefix : {"shader_engine_", "se_", "se"}) {
    for (size_t at = name.find(prefix); at != std::string::npos; at = name.find(prefix, at + 1)) {
      const std::string_view rest = std::string_view(name).substr(at + prefix.size());
      const auto number = parse_number<unsigned>(rest.substr(0, rest.find_first_not_of("0123456789")));
      if (number && (at == 0 || std::isalpha(static_cast<unsigned char>(name[at - 1])) == 0)) return number;
    }
  }
  return std::nullopt;
}

// ROCm puts the number at bit 26, and tinygrad at bit 24. The rest of tinygrad's header is fixed, and is also what
// ROCm writes for CU 0 of an MI200. Then the file's name decides, or else ROCm's announcement of its user data.
unsigned shader_engine_in_header(Bytes stream, std::string_view path) {
  constexpr uint64_t kTinygradHeader = 0x0f8011;
  constexpr Bytes kRocmAnnouncement("\x42\xc3\0ROC", 6);  // A REG token's register and value.
  if (read_stream_header(stream).value_or(StreamHeader()).generation != Generation::kGfx9) return 0;
  const uint64_t word = u64(stream, 0);
  const auto by_rocm = static_cast<unsigned>(bits(word, 31, 26));
  const auto by_tinygrad = static_cast<unsigned>(bits(word, 31, 24));
  if (bits(word, 23, 0) != kTinygradHeader) return by_rocm;
  if (bits(word, 25, 24) != 0) return by_tinygrad;
  const std::optional<unsigned> named = shader_engine_in_name(path);
  if (named == by_rocm || named == by_tinygrad) return *named;
  return stream.substr(0, 64 * kKiB).find(kRocmAnnouncement) != Bytes::npos ? by_rocm : by_tinygrad;
}

}  // namespace rackgauge::rgp
