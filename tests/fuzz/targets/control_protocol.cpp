// The first byte says what the other end sent: frames, a message, or what blobs carry.
#include "base/json/codec.h"
#include "bench/conclude_step.h"
#include "bench/control/channel.h"
#include "bench/control/messages.h"
#include "bench/limits.h"
#include "bench/measured_step.h"
#include "bench/plan_options.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"
#include "stats/histogram.h"
#include "support/conversation.h"
#include "transport/rdma/memory_info.h"
#include "transport/verbs/peer_info.h"
#include "transport/verbs/port_choice.h"
#include "view/text/print.h"

namespace rackgauge::fuzz {
namespace {

void take_frames(std::string_view bytes) {
  const Conversation conversation(bytes);
  control::FrameReader reader(rackgauge::limits::kMaxControlMessage);
  for (size_t reads = 0; reads <= bytes.size(); ++reads) reader.read(conversation.ours);
  require(false, "the end of the stream is noticed");
}

void take_message(std::string_view text) {
  const control::Message message = control::decode(text);
  const std::string again = control::encode(message);
  require(accepts([&] { require(control::encode(control::decode(again)) == again, "a message keeps its values"); }),
          "a message can be passed on");
  const auto* const request = std::get_if<control::Configure>(&message);
  if (request == nullptr) return;
  require(workload_from(request->workload).buffer_bytes() <= rackgauge::limits::kMaxRegisteredBytes,
          "a checked workload is within the limit");
}

// A second in which one operation of 100 took a tenth of it.
Measurement our_half() {
  constexpr Nanos kSlow = 100 * kMillisecond;
  Histogram times;
  times.record(kMicrosecond, 98);
  times.record(kSlow, 2);
  const Distribution response = times.take();
  Measurement ours{.workers = {{.outcome = {.ops = 100, .offered_for = kSecond, .last_completion = kSecond},
                                .latencies = {response, response, response},
                                .sample = {.ops = {{.done = kSlow, .weight = 2}}},
                                .trace = {{0, kSlow}, {kSlow, kSlow + kMicrosecond}}}}};
  ours.series.add(0, 100, response);
  return ours;
}

void show(Measurement measurement, const control::EndStats& review, std::optional<double> rate) {
  StepResult step = conclude_step({.size = 64, .rate = rate}, measurement, {});
  step.server_clock.emplace();
  Observation seen{.counters = {no_counters("none"), review.counters}, .answering = review.gaps};
  seen.answering->resize(measurement.workers.size());
  if (review.culprits) {
    seen.cpus = {{0}, {1}};
    seen.culprits = {{{.pid = 7}, *review.culprits}, 1, measurement.workers.size(), true};
  }
  step = MeasuredStep(std::move(step), std::move(measurement.workers), std::move(seen)).conclude();
  const Tail tail = step.tail.value_or(Tail());
  for (const Culprit& culprit : tail.culprits)
    require(culprit.share > 0 && culprit.share <= 1, "a culprit has a part of the tail");
  BenchResult run{.steps = {step}};
  analyse(run);
  run.explained_step = 0;
  require_json(to_json(run));
  Terminal terminal{.print = [](std::string_view) {}, .warn = [](std::string_view) {}};
  print(run, terminal);
}

void take_measurement(std::string_view text, std::optional<double> rate) {
  Measurement both = our_half();
  both.add(control::decode_measurement(text));
  show(std::move(both), {}, rate);
}

void take_port(std::string_view blob) {
  const verbs::PortInfo offer = verbs::PortInfo::parse(blob);
  verbs::choose_path(offer, verbs::PortInfo::parse(offer.to_string()), true);
}

void take_offers(std::string_view blob) {
  const verbs::PortOffers offers = verbs::PortOffers::parse(blob);
  if (!offers.ports.empty()) verbs::choose_port({{{.device = "mlx5_0"}}}, offers, true);
}

}  // namespace

void control_protocol(std::string_view input) {
  if (input.empty()) return;
  const std::string_view rest = input.substr(1);
  accepts([&] {
    if (input.front() == 'f') take_frames(rest);
    if (input.front() == 'm') take_message(rest);
    if (input.front() == 'u') take_measurement(rest, std::nullopt);
    if (input.front() == 'p') take_measurement(rest, 100);
    if (input.front() == 'r') show(our_half(), control::decode_stats(rest), std::nullopt);
    if (input.front() == 'o') take_port(rest);
    if (input.front() == 'q') verbs::QpInfo::parse(rest);
    if (input.front() == 'd') take_offers(rest);
    if (input.front() == 'g') rdma::MemoryInfo::parse(rest).check_is(memory::Location::parse("cuda:19:00.0"));
  });
}

}  // namespace rackgauge::fuzz
