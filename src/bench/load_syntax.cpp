#include "bench/load_syntax.h"

#include "bench/limits.h"

namespace rackgauge {
namespace {

// Every spelling of a bandwidth has a 'b', and no count has one.
RateUnit unit_of(std::string_view rate, RateUnit of_plain_number) {
  if (trim(rate).ends_with('%')) return RateUnit::kShareOfPeak;
  return rate.find_first_of("bB") == std::string_view::npos ? of_plain_number : RateUnit::kTotalBytes;
}

// parse_percent() stops at 100%, and an overload does not.
double parse_share_of_peak(std::string_view text) {
  text = trim(text);
  const std::optional<double> percent = parse_number<double>(trim(text.substr(0, text.size() - 1)));
  if (!percent) throw usage_error(fmt::format("'{}' is not a percentage", text), "write it like 50%");
  return *percent / 100;
}

double parse_rate_in(RateUnit unit, std::string_view text) {
  const double rate = unit == RateUnit::kShareOfPeak  ? parse_share_of_peak(text)
                      : unit == RateUnit::kTotalBytes ? parse_bandwidth(text)
                                                      : parse_rate(text);
  check_rate(rate, unit);
  return rate;
}

std::vector<double> expand_steps(std::string_view text, double start, double end, double step) {
  if (end < start) throw usage_error(fmt::format("'{}' ends below its start", text), "write it as START:END:STEP");
  // The margin keeps the last step of 0.1:0.3:0.1, which rounding would lose.
  const double count = std::floor((end - start) / step + 1e-9) + 1;
  if (count > limits::kMaxSteps) throw too_many_steps(fmt::format("'{}' has", text));
  std::vector<double> rates(static_cast<size_t>(count));
  // Fifteen digits make 10% + 20% the 0.3 that would be typed, and not 0.30000000000000004.
  for (size_t index = 0; index < rates.size(); ++index)
    rates[index] =
        parse_number<double>(fmt::format("{:.15g}", start + static_cast<double>(index) * step)).value_or(end);
  return rates;
}

void add_size_range(std::string_view text, const Parser<uint64_t>& size, std::vector<uint64_t>& sizes) {
  for (const std::string_view separator : {":", "..", "-"}) {
    const size_t at = text.find(separator);
    if (at == std::string_view::npos || at == 0) continue;
    const std::string_view last = text.substr(at + separator.size());
    if (last.empty() || last.starts_with('.') || last.find(separator) != std::string_view::npos) {
      throw usage_error(fmt::format("'{}' is not a range of sizes", text),
                        "write it like 64:64K, which doubles; for other steps, give a list like 1K,2K,3K");
    }
    const uint64_t start = size.parse(text.substr(0, at));
    const uint64_t end = size.parse(last);
    if (end < start) throw usage_error(fmt::format("'{}' ends below its start", text), "write it like 64:64K");
    for (uint64_t next = start; next <= end; next *= 2) sizes.push_back(next);
    return;
  }
  sizes.push_back(size.parse(text));
}

}  // namespace

void check_rate(double rate, RateUnit unit) {
  if (unit == RateUnit::kShareOfPeak) {
    if (rate > 0 && rate <= limits::kMaxShareOfPeak) return;
    throw usage_error(fmt::format("{:g}% of the peak is out of range", 100 * rate),
                      fmt::format("use more than 0%, and up to {:g}%", 100 * limits::kMaxShareOfPeak));
  }
  const bool per_thread = unit == RateUnit::kOpsPerThread;
  if (per_thread ? rate >= limits::kMinRate && rate <= limits::kMaxRate : rate > 0) return;
  throw usage_error(
      fmt::format("a rate of {} is out of range", rate),
      fmt::format("use {}; without a rate the load is unpaced", per_thread ? "0.000001 to 10G" : "more than 0"));
}

Error too_many_steps(std::string_view what) {
  return usage_error(fmt::format("{} more than {} steps", what, limits::kMaxSteps),
                     fmt::format("take larger steps, or use {} auto", flag("--sweep")));
}

Rates parse_rate_per_thread(std::string_view text) {
  if (unit_of(text, RateUnit::kOpsPerThread) != RateUnit::kOpsPerThread) {
    throw usage_error(fmt::format("'{}' is not a number of operations a second", text),
                      "write it like 50k; for a bandwidth or a percentage, use --rate");
  }
  return {RateUnit::kOpsPerThread, {parse_rate_in(RateUnit::kOpsPerThread, text)}};
}

Rates parse_total_rate(std::string_view text) {
  if (text.find_first_of(",:") != std::string_view::npos || to_lower(trim(text)) == "auto")
    throw usage_error(fmt::format("'{}' is not one rate", text), "for several rates, or auto, use --sweep");
  const RateUnit unit = unit_of(text, RateUnit::kTotalOps);
  try {
    return {unit, {parse_rate_in(unit, text)}};
  } catch (const Error& error) {
    // What has no known unit may have been meant as any of them.
    if (unit != RateUnit::kTotalOps) throw;
    throw usage_error(error.what(), "write it like 500Mbit/s, 50% or 50k; without a rate the load is unpaced");
  }
}

Rates parse_sweep(std::string_view text) {
  if (to_lower(trim(text)) == "auto") return {};
  const std::vector<std::string_view> range = split(text, ':');
  if (range.size() != 1 && range.size() != 3) {
    throw usage_error(fmt::format("'{}' is not a sweep", text),
                      "write it like 10k:100k:10k, 10%:90%:20%, 100Mbit/s,1Gbit/s or auto");
  }
  const std::vector<std::string_view> typed = range.size() == 1 ? split(text, ',') : range;
  Rates rates{unit_of(typed.front(), RateUnit::kOpsPerThread)};
  for (const std::string_view rate : typed) {
    if (!rate.empty() && unit_of(rate, RateUnit::kOpsPerThread) != rates.unit) {
      throw usage_error(fmt::format("'{}' mixes kinds of rate", text),
                        "give every rate its unit, like 10%:90%:20% or 100Mbit/s,1Gbit/s");
    }
    rates.values.push_back(parse_rate_in(rates.unit, rate));
  }
  if (range.size() == 3) rates.values = expand_steps(text, rates.values[0], rates.values[1], rates.values[2]);
  return rates;
}

Parser<std::vector<uint64_t>> parsers::sizes() {
  const Parser<uint64_t> one = size(1, limits::kMaxSize);
  Parser<std::vector<uint64_t>> parser = list(one);
  parser.parse = [one](std::string_view text) {
    std::vector<uint64_t> all;
    for (const std::string_view piece : split(text, ',')) add_size_range(piece, one, all);
    return all;
  };
  return parser;
}

double parse_expected_rate(std::string_view text) {
  constexpr double kLeast = 1e3 / 8;
  constexpr double kMost = 1e15 / 8;
  const double bytes_per_s = parse_bandwidth(text);
  if (bytes_per_s >= kLeast && bytes_per_s <= kMost) return bytes_per_s;
  throw usage_error(fmt::format("{} is out of range", text),
                    "give a line rate from 1kbit/s to 1000Tbit/s, such as 400Gbit/s");
}

}  // namespace rackgauge
