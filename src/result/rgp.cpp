#include "result/rgp.h"

#include <set>

#include "base/gpu_clock_limits.h"

namespace rackgauge {
namespace {

// tinygrad's rgptool writes these four clocks whatever the GPU.
bool are_rgptool_constants(const RgpClocks& clocks) {
  return clocks.shader.hz == 2'482'000'000U && clocks.shader.peak_hz == 2'500'000'000U &&
         clocks.memory.hz == 1'249'000'000U && clocks.memory.peak_hz == 1'250'000'000U;
}

}  // namespace

RgpRemedy::RgpRemedy(std::string_view remedy) : words(remedy) {
  const size_t colon = remedy.find(": rackgauge ");
  if (remedy.starts_with("rackgauge ")) {
    std::swap(words, command);
  } else if (colon != std::string_view::npos) {
    words = remedy.substr(0, colon + 1);
    command = remedy.substr(colon + 2);
  }
}

std::optional<double> RgpSummary::waves() const {
  std::optional<double> sum;
  for (const RgpStream& stream : streams) {
    if (stream.waves) sum = sum.value_or(0) + static_cast<double>(*stream.waves);
  }
  return sum;
}

std::vector<RgpInstructionShare> RgpSummary::instruction_mix() const {
  double all = 0;
  for (const auto& [name, count] : instructions) all += static_cast<double>(count);
  std::vector<RgpInstructionShare> mix;
  for (const auto& [name, count] : instructions) {
    if (count > 0) mix.push_back({name, count, static_cast<double>(count) / all});
  }
  std::ranges::stable_sort(mix, std::greater(), &RgpInstructionShare::count);
  return mix;
}

std::optional<RgpClockChoice> RgpSummary::clock_of_times() const {
  if (traces == 0) return std::nullopt;
  if (!clocks.shader.recovered_hz) return timing.fixed_clock;
  return RgpClockChoice{clocks.shader.recovered_hz, rgp::ClockSource::kRecovered};
}

bool RgpSummary::has_guessed_clock() const {
  using enum rgp::ClockSource;
  const std::optional<rgp::ClockSource> source = timing.fixed_clock.value_or(RgpClockChoice()).source;
  if (source != kCapture) return source == kAssumed || source == kDevice;
  const bool is_plausible =
      clocks.shader.hz >= rgp::limits::kMinClockHz && clocks.shader.hz <= rgp::limits::kMaxClockHz;
  return !is_plausible || are_rgptool_constants(clocks) || find_problem("clock-disagrees") != nullptr;
}

bool RgpSummary::traced_every_engine() const {
  // `rgp pack` counts the streams that it was given as the engines, and gives no compute units.
  return device && device->compute_units_per_engine != 0 && device->shader_engines != 0 &&
         traced_engines() >= device->shader_engines;
}

size_t RgpSummary::traced_engines() const {
  std::set<std::optional<unsigned>> engines;
  for (const RgpStream& stream : streams) {
    if (stream.traces > 0U) engines.insert(stream.shader_engine);
  }
  return engines.size();
}

const RgpProblem* RgpSummary::find_problem(std::string_view rule) const {
  const auto found = std::ranges::find(problems, rule, &RgpProblem::rule);
  return found == problems.end() ? nullptr : &*found;
}

}  // namespace rackgauge
