// Everything short that users type: quantities, limits, patterns, lists of CPUs and their ids.
#include "base/units.h"

#include <cmath>

#include "base/topology.h"
#include "cpu/cpu_id.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"
#include "load/schedule.h"
#include "result/bench/requirement.h"

namespace rackgauge::fuzz {
namespace {

// Whatever is shown can be typed back, to its three digits.
template <typename Parse, typename Format>
void require_round_trip(std::string_view input, Parse parse, Format format) {
  double value = 0;
  if (!accepts([&] { value = static_cast<double>(parse(input)); })) return;
  require(std::isfinite(value) && value >= 0, "a quantity is finite, and not negative");
  if (value > 1e15 || value < 1e-15) return;
  require(std::abs(static_cast<double>(parse(format(value))) - value) <= 0.0051 * value, "it reads back as shown");
}

}  // namespace

void units(std::string_view input) {
  require_round_trip(input, parse_size, [](double bytes) { return format_size(static_cast<uint64_t>(bytes)); });
  require_round_trip(input, parse_rate, format_rate);
  require_round_trip(input, parse_count, format_rate);
  require_round_trip(input, parse_time, [](double time) { return format_time(time); });
  require_round_trip(input, parse_bandwidth, format_bandwidth);
  require_round_trip(input, parse_bandwidth, format_bit_rate);

  accepts([&] { Requirement::parse(input); });
  accepts([&] { Requirement::parse_slo(input); });
  if (Arrival arrival; accepts([&] { arrival = Arrival::parse(input); }))
    require(Arrival::parse(arrival.to_string()).burst == arrival.burst, "an arrival pattern reads back");
  if (CpuList cpus; accepts([&] { cpus = parse_cpu_list(input); }))
    require(cpus.size() <= kMaxCpus && std::ranges::max(cpus) < kMaxCpus, "CPUs are within the limit");
  if (cpu::CpuId id; accepts([&] { id = cpu::CpuId::parse(input); }))
    require(cpu::CpuId::parse(id.to_string()) == id, "a CPU's id reads back");
}

}  // namespace rackgauge::fuzz
