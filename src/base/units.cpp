#include "base/units.h"

#include <cctype>
#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace rackgauge {
namespace {

struct Unit {
  std::string_view suffix;
  double factor;
};

constexpr double kTiB = 1024.0 * kGiB;
// Up to here a double holds every whole number, and a count of nanoseconds cannot overflow.
constexpr double kLargestWholeNumber = 0x1p53;

// Suffixes to parse are in lower case.
constexpr auto kDecimalPrefixes = std::to_array<Unit>({{"", 1}, {"k", 1e3}, {"m", 1e6}, {"g", 1e9}, {"t", 1e12}});
constexpr auto kBinaryPrefixes = std::to_array<Unit>({{"ki", kKiB}, {"mi", kMiB}, {"gi", kGiB}, {"ti", kTiB}});
constexpr auto kSizePrefixes = std::to_array<Unit>({{"", 1}, {"k", kKiB}, {"m", kMiB}, {"g", kGiB}, {"t", kTiB}});
constexpr auto kTimeSuffixes = std::to_array<Unit>({{"ns", 1},
                                                    {"us", kMicrosecond},
                                                    {"µs", kMicrosecond},
                                                    {"ms", kMillisecond},
                                                    {"", kSecond},
                                                    {"s", kSecond},
                                                    {"m", kMinute},
                                                    {"min", kMinute},
                                                    {"h", kHour},
                                                    {"d", kDay}});

struct Quantity {
  double number;
  std::string_view suffix;
};

std::optional<Quantity> split_quantity(std::string_view text) {
  text = trim(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || !std::isfinite(number) || std::signbit(number)) return std::nullopt;
  return Quantity{number, trim({end, text.end()})};
}

std::optional<double> scale(double number, std::string_view suffix, std::span<const Unit> units) {
  const std::string lower = to_lower(suffix);
  for (const Unit& unit : units) {
    if (unit.suffix == lower && std::isfinite(number * unit.factor)) return number * unit.factor;
  }
  return std::nullopt;
}

std::optional<double> parse_scaled(std::string_view text, std::span<const Unit> units) {
  const std::optional<Quantity> quantity = split_quantity(text);
  return quantity ? scale(quantity->number, quantity->suffix, units) : std::nullopt;
}

bool remove_suffix(std::string_view& text, std::string_view lower_suffix) {
  if (!to_lower(text).ends_with(lower_suffix)) return false;
  text.remove_suffix(lower_suffix.size());
  return true;
}

Error not_a(std::string_view what, std::string_view text, std::string_view examples) {
  return usage_error(fmt::format("'{}' is not {}", text, what), fmt::format("write it like {}", examples));
}

double rounded(double value, std::string_view text) {
  if (value > kLargestWholeNumber) throw usage_error(fmt::format("'{}' is too large", text), "use a smaller value");
  return std::round(value);
}

// Allows for 1.1 * 1000 not being exactly 1100.
bool is_whole(double value) { return std::abs(value - std::round(value)) <= value * 1e-15; }

// In the largest unit that leaves at least 1.00 after rounding.
std::string format_scaled(double value, std::span<const Unit> units) {
  const Unit* unit = units.data();
  for (const Unit& candidate : units) {
    if (value >= candidate.factor * 0.9995) unit = &candidate;
  }
  const double scaled = value / unit->factor;
  if (scaled < 0.9995) return fmt::format("{:.3g}{}", scaled, unit->suffix);
  const bool exact = unit->factor == 1 && is_whole(scaled);
  const int decimals = exact || scaled >= 99.95 ? 0 : (scaled >= 9.995 ? 1 : 2);
  return fmt::format("{:.{}f}{}", scaled, decimals, unit->suffix);
}

}  // namespace

uint64_t parse_size(std::string_view text) {
  std::string_view bare = trim(text);
  remove_suffix(bare, "b");
  std::optional<double> bytes = parse_scaled(bare, kSizePrefixes);
  if (!bytes) bytes = parse_scaled(bare, kBinaryPrefixes);
  if (!bytes || !is_whole(*bytes)) throw not_a("a whole number of bytes", text, "64, 4K or 1MiB");
  return static_cast<uint64_t>(rounded(*bytes, text));
}

double parse_rate(std::string_view text) {
  std::string_view bare = trim(text);
  remove_suffix(bare, "/s");
  const std::optional<double> rate = parse_scaled(bare, kDecimalPrefixes);
  if (!rate) throw not_a("a rate", text, "50000, 50k or 1.5M");
  return is_whole(*rate) ? std::round(*rate) : *rate;
}

uint64_t parse_count(std::string_view text) {
  const std::optional<double> count = parse_scaled(text, kDecimalPrefixes);
  if (!count || !is_whole(*count)) throw not_a("a whole number", text, "8, 5000 or 10k");
  return static_cast<uint64_t>(rounded(*count, text));
}

Nanos parse_time(std::string_view text) {
  const std::optional<double> time = parse_scaled(text, kTimeSuffixes);
  if (!time) throw not_a("a time", text, "2 (seconds), 100ms or 50us");
  return static_cast<Nanos>(rounded(*time, text));
}

Nanos parse_time_with_unit(std::string_view text) {
  const std::optional<Quantity> quantity = split_quantity(text);
  // "50m" would be minutes, where a slip for "50ms" is likelier.
  if (!quantity || quantity->suffix.empty() || to_lower(quantity->suffix) == "m")
    throw not_a("a time with its unit", trim(text), "50us, 100ms or 2s");
  return parse_time(text);
}

double parse_percent(std::string_view text) {
  const std::optional<Quantity> quantity = split_quantity(text);
  if (!quantity || quantity->suffix != "%" || quantity->number > 100) throw not_a("a percentage", trim(text), "0.1%");
  return quantity->number / 100;
}

double parse_bandwidth(std::string_view text) {
  const auto malformed = [&] { return not_a("a bandwidth", text, "90Gbit/s, 10GiB/s or 10GB/s"); };
  const std::optional<Quantity> quantity = split_quantity(text);
  if (!quantity) throw malformed();
  std::string_view unit = quantity->suffix;
  const bool ends_in_ps = remove_suffix(unit, "ps");
  if (!ends_in_ps) remove_suffix(unit, "/s");

  const bool small_b = unit.ends_with('b');
  const bool spelled_bits = remove_suffix(unit, "bit") || remove_suffix(unit, "bits");
  if (!spelled_bits && !remove_suffix(unit, "b")) throw malformed();
  std::optional<double> amount = scale(quantity->number, unit, kDecimalPrefixes);
  const bool binary = !amount;
  if (binary) amount = scale(quantity->number, unit, kBinaryPrefixes);
  if (!amount) throw malformed();
  if (!small_b) return spelled_bits ? *amount / 8 : *amount;

  // Gb/s and gbps are bits and gib/s is bytes; gb/s and Gib/s could be either, a factor of eight apart.
  const bool all_lower_case = unit == to_lower(unit);
  if (!binary && (ends_in_ps || !all_lower_case)) return *amount / 8;
  if (binary && all_lower_case) return *amount;
  throw usage_error(fmt::format("'{}' could mean bits or bytes", text),
                    "write Gbit/s for bits, GB/s or GiB/s for bytes");
}

std::string format_size(uint64_t bytes) {
  if (bytes >= kGiB && bytes % kGiB == 0) return fmt::format("{} GiB", bytes / kGiB);
  if (bytes >= kMiB && bytes % kMiB == 0) return fmt::format("{} MiB", bytes / kMiB);
  if (bytes >= kKiB && bytes % kKiB == 0) return fmt::format("{} KiB", bytes / kKiB);
  return fmt::format("{} B", bytes);
}

std::string format_rate(double per_second) {
  return format_scaled(per_second, std::to_array<Unit>({{"", 1}, {"k", 1e3}, {"M", 1e6}, {"G", 1e9}}));
}

std::string format_time(double nanoseconds) {
  return format_scaled(
      nanoseconds, std::to_array<Unit>({{" ns", 1}, {" us", kMicrosecond}, {" ms", kMillisecond}, {" s", kSecond}}));
}

std::string format_percent(double share) { return fmt::format("{:.3g}%", 100 * share); }

std::string format_bandwidth(double bytes_per_second) {
  return format_scaled(bytes_per_second,
                       std::to_array<Unit>({{" B/s", 1}, {" KiB/s", kKiB}, {" MiB/s", kMiB}, {" GiB/s", kGiB}}));
}

std::string format_bit_rate(double bytes_per_second) {
  return format_scaled(bytes_per_second * 8,
                       std::to_array<Unit>({{" bit/s", 1}, {" kbit/s", 1e3}, {" Mbit/s", 1e6}, {" Gbit/s", 1e9}}));
}

}  // namespace rackgauge
