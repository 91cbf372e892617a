#include "cpu/events/pmu.h"

#include <fmt/core.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/text.h"
#include "cpu/layout.h"
#include "cpu/parsing.h"

namespace rackgauge::cpu {
namespace {

constexpr uint64_t low_bits(uint64_t count) { return count >= 64 ? UINT64_MAX : (uint64_t{1} << count) - 1; }
constexpr uint64_t lowest_bit(uint64_t mask) { return mask & -mask; }

constexpr std::string_view kDigits = "0123456789";

// "imc_3", "ddrc3" and "ali_drw_21000" are instances of "imc", "ddrc" and "ali_drw".
bool is_instance_of(std::string_view name, std::string_view kind) {
  if (kind.empty() || !name.starts_with(kind)) return false;
  std::string_view suffix = name.substr(kind.size());
  if (suffix.empty()) return true;
  if (suffix.starts_with('_')) {
    suffix.remove_prefix(1);
  } else if (kDigits.find(kind.back()) != std::string_view::npos) {
    return false;
  }
  return suffix.find_first_not_of(suffix.size() > 2 ? "0123456789abcdef" : kDigits) == std::string_view::npos;
}

}  // namespace

std::vector<Term> parse_terms(std::string_view text) {
  std::vector<Term> terms;
  for (const std::string_view piece : split(text, ',')) {
    if (piece.empty()) continue;
    const size_t equals = piece.find('=');
    Term& term = terms.emplace_back(Term{to_lower(trim(piece.substr(0, equals)))});
    if (equals != std::string_view::npos) term.value = trim(piece.substr(equals + 1));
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

Pmu Pmu::assumed(std::string_view name, std::string_view layout) {
  Pmu pmu;
  pmu.name = name;
  pmu.is_core = name.starts_with("cpu");
  pmu.is_uncore = !pmu.is_core;
  if (name == "cpu") pmu.type = PERF_TYPE_RAW;
  pmu.events_.emplace();
  pmu.formats_.emplace();
  for (const std::string_view word : split_words(layout)) {
    pmu.formats_->emplace(word.substr(0, word.find('=')), word.substr(word.find('=') + 1));
  }
  return pmu;
}

bool Pmu::answers_to(std::string_view pattern) const {
  if (pattern == "cpu") return is_core;
  const std::string lower = to_lower(name);
  std::string_view rest = lower;
  // "hisi_sccl,ddrc" stands for hisi_sccl1_ddrc0 and its like.
  if (const size_t comma = pattern.find(','); comma != std::string_view::npos) {
    const size_t second = rest.find(pattern.substr(comma + 1), comma);
    return rest.starts_with(pattern.substr(0, comma)) && second != std::string_view::npos &&
           is_instance_of(rest.substr(second), pattern.substr(comma + 1));
  }
  constexpr std::string_view kPrefix = "uncore_";
  if (rest.starts_with(kPrefix) && !pattern.starts_with(kPrefix)) rest.remove_prefix(kPrefix.size());
  return is_instance_of(rest, pattern);
}

bool Pmu::is_compatible(const std::string& pattern) const {
  return pattern.empty() || matches_whole(pattern, read("identifier"));
}

std::optional<BitField> Pmu::field(const std::string& term) const {
  if (term == "config" || term == "config1" || term == "config2") return BitField(term + ":0-63");
  const auto found = formats().find(term);
  if (found == formats().end()) return std::nullopt;
  try {
    return BitField(found->second);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", (folder / "format" / term).string(), error.what()));
  }
}

void Pmu::apply(const Term& term, Config& config) const {
  const std::optional<BitField> bits = field(term.name);
  if (!bits) {
    std::string fields;
    for (const auto& format : formats()) fields += format.first + ", ";
    throw usage_error(fmt::format("the PMU {} has no field '{}'", name, term.name),
                      fmt::format("it has {}config, config1 and config2", fields));
  }
  const std::optional<uint64_t> value = term.value ? whole_number(*term.value) : 1;
  if (!value) {
    throw usage_error(fmt::format("{}={:.80} is not a number of up to 64 bits", term.name, *term.value),
                      "write it in decimal, or like 0x1f");
  }
  if (*value > bits->largest()) {
    throw usage_error(fmt::format("{}={:#x} is too wide for its field on the PMU {}", term.name, *value, name),
                      fmt::format("the largest value is {:#x}", bits->largest()));
  }
  bits->put(*value, config);
}

const std::map<std::string, std::string>& Pmu::formats() const {
  if (formats_) return *formats_;
  formats_.emplace();
  for (const std::string& file : names_in(folder / "format")) formats_->emplace(to_lower(file), read("format/" + file));
  return *formats_;
}

const std::map<std::string, std::string>& Pmu::events() const {
  if (events_) return *events_;
  events_.emplace();
  for (const std::string& file : names_in(folder / "events")) {
    const auto describes_another = [&](const char* ending) { return file.ends_with(ending); };
    if (std::ranges::none_of(std::array{".scale", ".unit", ".per-pkg", ".snapshot"}, describes_another))
      events_->emplace(to_lower(file), file);
  }
  return *events_;
}

std::string Pmu::read(const std::filesystem::path& relative) const {
  return is_assumed() ? "" : SystemFiles{.sysfs = folder}.read_sys(relative);
}

std::vector<Pmu> discover_pmus(const SystemFiles& files) {
  const std::filesystem::path devices = "bus/event_source/devices";
  std::vector<Pmu> pmus;
  for (const std::string& name : names_in(files.sysfs / devices)) {
    Pmu pmu;
    pmu.name = name;
    pmu.folder = files.sysfs / devices / name;
    pmu.type = whole_number(pmu.read("type"));
    if (!pmu.type) continue;
    std::error_code ignored;
    pmu.is_core = name == "cpu" || std::filesystem::exists(pmu.folder / "cpus", ignored);
    pmu.cpus = read_cpu_list(files, devices / name / (pmu.is_core ? "cpus" : "cpumask"));
    pmu.is_uncore = !pmu.is_core && !pmu.cpus.empty();
    pmus.push_back(std::move(pmu));
  }
  return pmus;
}

}  // namespace rackgauge::cpu
