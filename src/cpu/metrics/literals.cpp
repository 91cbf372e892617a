#include "cpu/metrics/literals.h"

#include <fmt/core.h>

#include <cmath>

#include "base/arch.h"
#include "base/safe_text.h"
#include "base/text.h"
#include "base/time.h"
#include "cpu/parsing.h"

namespace rackgauge::cpu {
namespace {

double measure_cycle_counter_hz() {
  const Nanos start = monotonic_ns();
  const uint64_t first = read_cycle_counter();
  sleep_for(20 * kMillisecond);
  const Nanos end = monotonic_ns();
  return static_cast<double>(read_cycle_counter() - first) / to_seconds(end - start);
}

}  // namespace

double Literals::get(const std::string& name) {
  if (!values_.contains(name)) values_.emplace(name, find(name));
  return values_.at(name);
}

void Literals::set(const std::string& name, double value) {
  get(name);
  values_[name] = value;
}

double Literals::count_of(size_t Layout::*member) {
  if (!layout_) layout_ = Layout::read(catalog_.files());
  return (*layout_).*member == 0 ? NAN : static_cast<double>((*layout_).*member);
}

double Literals::find(const std::string& name) {
  const SystemFiles& files = catalog_.files();
  if (name == "#smt_on") return smt_is_on(files) ? 1 : 0;
  if (name == "#core_wide") return 0;  // A caller that counts whole cores sets it to 1.
  if (name == "#num_cpus") return count_of(&Layout::present);
  if (name == "#num_cpus_online") return static_cast<double>(online_cpus(files).size());
  if (name == "#num_cores") return count_of(&Layout::cores);
  if (name == "#num_dies") return count_of(&Layout::dies);
  if (name == "#num_packages") return count_of(&Layout::packages);
  if (name == "#system_tsc_freq") return measure_cycle_counter_hz();
  if (name == "#has_pmem") return access((files.sysfs / "firmware/acpi/tables/NFIT").c_str(), F_OK) == 0 ? 1 : 0;
  if (name != "#slots") throw usage_error(fmt::format("{:.80} is not a literal that is known", terminal_text(name)));
  for (const Pmu& pmu : catalog_.pmus()) {
    const uint64_t slots = pmu.is_core ? whole_number(pmu.read("caps/slots")).value_or(0) : 0;
    if (slots != 0) return static_cast<double>(slots);
  }
  return NAN;
}

}  // namespace rackgauge::cpu
