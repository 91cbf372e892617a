// Everything short that users type: quantities, sweeps, hosts, limits, patterns, lists of CPUs and their ids.
#include "base/units.h"

#include <cmath>

#include "base/host_option.h"
#include "base/topology.h"
#include "bench/limits.h"
#include "bench/load_syntax.h"
#include "compat/cpu_util.h"
#include "cpu/cpu_id.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"
#include "load/schedule.h"
#include "memory/location.h"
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
  if (std::string spelt; accepts([&] { spelt = memory::Location::parse(input).to_string(); }))
    require(memory::Location::parse(spelt).to_string() == spelt, "memory has one spelling");

  for (const auto parse : {parse_rate_per_thread, parse_total_rate, parse_sweep}) {
    if (Rates rates; accepts([&] { rates = parse(input); })) {
      require(std::ranges::all_of(rates.values, [](double rate) { return rate > 0 && std::isfinite(rate); }),
              "a rate is positive and finite");
    }
  }
  if (std::vector<uint64_t> sizes; accepts([&] { sizes = parsers::sizes().parse(input); })) {
    require(std::ranges::min(sizes) > 0 && std::ranges::max(sizes) <= rackgauge::limits::kMaxSize,
            "sizes are within the limits");
    require(parsers::sizes().parse(parsers::sizes().format(sizes)) == sizes, "sizes read back");
  }
  if (HostAndPort parsed; accepts([&] { parsed = parsers::host_and_port(1).parse(input); }))
    require(!parsed.host.empty() && parsed.port != 0, "a host has a name, and any port is in range");
  if (SshTarget target; accepts([&] { target = parse_ssh_target(input); }))
    require(!target.destination.empty() && !target.destination.starts_with('-'), "ssh takes no host for a flag");

  accepts([&] { Requirement::parse(input); });
  accepts([&] { Requirement::parse_slo(input); });
  if (Arrival arrival; accepts([&] { arrival = Arrival::parse(input); }))
    require(Arrival::parse(arrival.to_string()).burst == arrival.burst, "an arrival pattern reads back");
  if (CpuList cpus; accepts([&] { cpus = parse_cpu_list(input); }))
    require(cpus.size() <= kMaxCpus && std::ranges::max(cpus) < kMaxCpus, "CPUs are within the limit");
  if (cpu::CpuId id; accepts([&] { id = cpu::CpuId::parse(input); }))
    require(cpu::CpuId::parse(id.to_string()) == id, "a CPU's id reads back");
  if (const auto ticks = compat::CpuTicks::parse(std::string("cpu ").append(input)))
    require(ticks->percent_since({}).value_or(0) <= 100, "CPU use is at most 100%");
}

}  // namespace rackgauge::fuzz
