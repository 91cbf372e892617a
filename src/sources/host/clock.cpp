// The system's clock: how well it is synchronised, its zone, and the hardware that it runs on.
#include <sys/timex.h>

#include <ctime>

#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

void read_timex(ScrapeContext& in) {
  timex clock{};
  const int state = adjtimex(&clock);
  if (state < 0) return in.note_errno("the clock's state", errno);
  constexpr double kMicro = 1e6;
  // Frequencies are in parts per million, with a fraction of 16 bits.
  constexpr double kScaledPpm = 65'536e6;
  const double per_second = (clock.status & STA_NANO) != 0 ? 1e9 : kMicro;
  const auto add = [&](const MetricFamily& family, long value, double per_unit = 1, double base = 0) {
    in.add(family, base + static_cast<double>(value) / per_unit);
  };
  add({"node_timex_sync_status", kGauge, "Whether the clock is synchronised"}, state == TIME_ERROR ? 0 : 1);
  add({"node_timex_offset_seconds", kGauge, "The offset that is being corrected"}, clock.offset, per_second);
  add({"node_timex_frequency_adjustment_ratio", kGauge, "The factor on its rate"}, clock.freq, kScaledPpm, 1);
  add({"node_timex_maxerror_seconds", kGauge, "The most that it can be wrong by"}, clock.maxerror, kMicro);
  add({"node_timex_estimated_error_seconds", kGauge, "Its likely error"}, clock.esterror, kMicro);
  add({"node_timex_status", kGauge, "Its STA_ bits"}, clock.status);
  add({"node_timex_loop_time_constant", kGauge, "The time constant of its phase-locked loop"}, clock.constant);
  add({"node_timex_tick_seconds", kGauge, "The time between its ticks"}, clock.tick, kMicro);
  add({"node_timex_tai_offset_seconds", kGauge, "TAI less UTC"}, clock.tai);
  add({"node_timex_pps_frequency_hertz", kGauge, "The rate's error by the PPS signal"}, clock.ppsfreq, kScaledPpm);
  add({"node_timex_pps_jitter_seconds", kGauge, "The PPS signal's jitter"}, clock.jitter, per_second);
  add({"node_timex_pps_shift_seconds", kGauge, "The logarithm of its calibration interval"}, clock.shift);
  add({"node_timex_pps_stability_hertz", kGauge, "Its mean change of rate"}, clock.stabil, kScaledPpm);
  add({"node_timex_pps_jitter_total", kCounter, "Pulses with too much jitter"}, clock.jitcnt);
  add({"node_timex_pps_calibration_total", kCounter, "Calibration intervals"}, clock.calcnt);
  add({"node_timex_pps_error_total", kCounter, "Calibrations that failed"}, clock.errcnt);
  add({"node_timex_pps_stability_exceeded_total", kCounter, "Calibrations that were unstable"}, clock.stbcnt);
}

void read_time_zone(ScrapeContext& in) {
  const time_t now = unix_ns() / kSecond;
  tm local{};
  if (localtime_r(&now, &local) == nullptr) return;
  in.add({"node_time_zone_offset_seconds", kGauge, "Local time less UTC"}, {{"time_zone", local.tm_zone}},
         static_cast<double>(local.tm_gmtoff));
}

void read_clocksources(ScrapeContext& in) {
  constexpr auto kFiles = std::to_array<Named<MetricFamily>>({
      {"/available_clocksource", {"node_time_clocksource_available_info", kGauge, "What the clock can run on"}},
      {"/current_clocksource", {"node_time_clocksource_current_info", kGauge, "What it runs on"}},
  });
  const std::string folder = in.sys + "devices/system/clocksource/";
  for (const std::string& entry : in.names_in(folder)) {
    const std::string_view device = digits_after("clocksource", entry);
    if (device.empty()) continue;
    for (const auto& [file, family] : kFiles) {
      std::string_view names = in.text(folder, entry, file);
      for (std::string_view name; !(name = take_word(names)).empty();)
        in.add(family, {{"clocksource", name}, {"device", device}}, 1);
    }
  }
}

}  // namespace

Source system_clock(const Settings& settings) {
  return [is_live = settings.is_live()](ScrapeContext& in) {
    read_clocksources(in);
    if (!is_live) return;
    read_timex(in);
    read_time_zone(in);
  };
}

}  // namespace rackgauge::sources
