#include "view/link_words.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"

namespace rackgauge {
namespace {

std::string unknown_words(const std::string& reason) { return reason.empty() ? "unknown" : "unknown: " + reason; }

std::string percentile_words(const Percentiles& times) {
  std::vector<std::string> parts;
  if (times.p50) parts.push_back("p50 " + format_time(*times.p50));
  if (times.p99) parts.push_back("p99 " + format_time(*times.p99));
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string lost_words(const PacketLoss& loss) { return fmt::format("{:.0f} of {:.0f}", loss.lost, loss.sent); }

std::string capacity_words(const LinkResult& link, const LinkDirection& direction) {
  if (!direction.bytes_per_s) return unknown_words(direction.reasons.bytes_per_s);
  std::string text = link_bandwidth_words(link, *direction.bytes_per_s);
  if (direction.line_rate_share) text += fmt::format(", {} of line rate", format_percent(*direction.line_rate_share));
  if (direction.threads) text += ", " + counted(*direction.threads, "thread");
  if (direction.limited_by.value_or(Bottleneck::kLink) != Bottleneck::kLink) text += ", limited by the hosts' CPUs";
  if (direction.loss) return fmt::format("{}; {} packets lost", text, lost_words(*direction.loss));
  return link.path.crosses_network ? text + "; loss " + unknown_words(direction.reasons.loss) : text;
}

std::string rate_of_line_words(const LinkResult& link) {
  if (!link.line_rate) return unknown_words(link.reasons.line_rate);
  const LineRate& rate = *link.line_rate;
  const std::string& device = (rate.source == "server" ? link.path.ports.server : link.path.ports.client).device;
  return fmt::format("{} ({}), which can carry {} of payload", format_bit_rate(rate.bits_per_s / 8),
                     rate.is_expected() ? "--expect" : fmt::format("the {}'s {}", rate.source, device),
                     link_bandwidth_words(link, rate.payload_bytes_per_s));
}

std::string link_knee_words(const LinkResult& link) {
  if (!link.knee || !link.knee->bytes_per_s) return unknown_words(link.reasons.knee);
  const CurveMarker& knee = *link.knee;
  std::string text = link_bandwidth_words(link, *knee.bytes_per_s);
  if (knee.ops_per_s > 0 && knee.ops_per_s_low && knee.ops_per_s_high) {
    const double size = *knee.bytes_per_s / *knee.ops_per_s;
    text += fmt::format(" ({} to {})", link_bandwidth_words(link, size * *knee.ops_per_s_low),
                        link_bandwidth_words(link, size * *knee.ops_per_s_high));
  }
  return knee.response_ns ? text + ", " + percentile_words(*knee.response_ns) : text;
}

}  // namespace

std::string link_bandwidth_words(const LinkResult& link, double bytes_per_s) {
  return link.path.crosses_network ? format_bit_rate(bytes_per_s) : format_bandwidth(bytes_per_s);
}

std::string link_ends_words(const LinkResult& link) {
  const PeerInfo peer = link.peer.value_or(PeerInfo());
  const std::string server = peer.own_process       ? "its own peer"
                             : peer.host            ? fmt::format("{} ({})", peer.host->name, peer.address)
                             : peer.address.empty() ? "an unknown host"
                                                    : peer.address;
  return fmt::format("{} to {} over {}", link.host.name.empty() ? "an unknown host" : link.host.name, server,
                     link.path.transport.empty() ? "an unknown transport" : link.path.transport);
}

Dictionary<std::string> link_answer_lines(const LinkResult& link) {
  Dictionary<std::string> lines = {
      {"Idle round trip", link.idle_ns ? percentile_words(*link.idle_ns) : unknown_words(link.reasons.idle_ns)}};
  for (const LinkDirection& direction : link.directions) {
    lines.emplace_back(direction.from == RunEnd::kClient ? "Client to server" : "Server to client",
                       capacity_words(link, direction));
  }
  if (link.line_rate || link.path.crosses_network) lines.emplace_back("Line rate", rate_of_line_words(link));
  if (link.path.crosses_network) {
    lines.emplace_back("Path MTU", link.path_mtu_bytes ? fmt::format("{} bytes", *link.path_mtu_bytes)
                                                       : unknown_words(link.reasons.path_mtu_bytes));
  }
  lines.emplace_back("Knee", link_knee_words(link));
  return lines;
}

std::vector<std::string> link_run_cells(const LinkResult& link, const LinkRun& run) {
  std::vector<std::string> cells = {std::string(name_of(kLinkStages, run.stage)),
                                    std::string(name_of(kRunEnds, run.from))};
  const StepResult* const step = run.step();
  if (step != nullptr) {
    const bool is_one_step = run.result.steps.size() == 1;
    const std::optional<double> median = is_one_step ? step->response().p50 : std::nullopt;
    const std::optional<PacketLoss> loss = is_one_step ? step->health_at(run.from).loss : std::nullopt;
    const bool has_bandwidth = run.stage != LinkStage::kIdle && if_known(step->bytes_per_s);
    cells.insert(cells.end(),
                 {std::to_string(step->threads), format_size(step->request.size), std::to_string(run.result.plan.depth),
                  has_bandwidth ? link_bandwidth_words(link, step->bytes_per_s) : "",
                  median ? format_time(*median) : "", loss && loss->lost > 0 ? lost_words(*loss) : ""});
  }
  cells.resize(kLinkRunHeadings.size());
  return cells;
}

}  // namespace rackgauge
