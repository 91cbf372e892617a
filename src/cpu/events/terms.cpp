#include "cpu/events/terms.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/text.h"
#include "cpu/parsing.h"

namespace rackgauge::cpu {
namespace {

constexpr uint64_t low_bits(uint64_t count) { return count >= 64 ? UINT64_MAX : (uint64_t{1} << count) - 1; }
constexpr uint64_t lowest_bit(uint64_t mask) { return mask & -mask; }

}  // namespace

std::vector<Term> parse_terms(std::string_view text) {
  std::vector<Term> terms;
  for (const std::string_view summand : split(text, ',')) {
    if (summand.empty()) continue;
    const size_t equals = summand.find('=');
    Term& term = terms.emplace_back(Term{to_lower(trim(summand.substr(0, equals)))});
    if (equals != std::string_view::npos) term.value = trim(summand.substr(equals + 1));
  }
  return terms;
}

BitField::BitField(std::string_view format) {
  constexpr std::array<std::string_view, 3> kWords = {"config", "config1", "config2"};
  const size_t colon = format.find(':');
  if (colon != std::string_view::npos) word_ = std::ranges::find(kWords, format.substr(0, colon)) - kWords.begin();
  for (const std::string_view range : split(format.substr(colon + 1), ',')) {
    const std::vector<std::string_view> ends = split(range, '-');
    const std::optional<uint64_t> first = whole_number(ends.front());
    const std::optional<uint64_t> last = whole_number(ends.back());
    if (word_ == kWords.size() || ends.size() > 2 || !first || !last || *first > *last || *last > 63) {
      throw Error(fmt::format("'{:.80}' is not a range of bits in config, config1 or config2", format));
    }
    mask_ |= low_bits(*last + 1) & ~low_bits(*first);
  }
}

uint64_t BitField::largest() const { return low_bits(std::popcount(mask_)); }

void BitField::put(uint64_t value, Config& config) const {
  config[word_] &= ~mask_;
  for (uint64_t left = mask_; left != 0; left &= left - 1, value >>= 1) config[word_] |= (value & 1) * lowest_bit(left);
}

uint64_t BitField::get(const Config& config) const {
  uint64_t value = 0;
  for (uint64_t left = mask_, place = 1; left != 0; left &= left - 1, place <<= 1) {
    if ((config[word_] & lowest_bit(left)) != 0) value |= place;
  }
  return value;
}

}  // namespace rackgauge::cpu
