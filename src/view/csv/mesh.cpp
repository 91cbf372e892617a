#include "view/csv/mesh.h"

#include <cmath>

#include "base/json/writer.h"
#include "base/safe_text.h"

namespace rackgauge {

void write_csv(const MeshResult& result, const Sink& sink) {
  const auto figure = [](double value) { return std::isnan(value) ? "" : fmt::to_string(value); };
  const auto host = [&](mesh::Rank rank) {
    return rank < result.ranks.size() ? csv_text(result.ranks[rank].host) : "";
  };
  Buffer out(sink);
  out.append(
      "from,to,from_host,to_host,from_device,to_device,round,retest,step,size_bytes,target_ops_per_s,status,"
      "bytes_per_s,p50_ns,p99_ns,retransmits,reason\n");
  result.measurements.for_each([&](const mesh::PathRow& row) {
    const auto rail = std::ranges::find(result.rails, row.device, &mesh::TestedRail::device);
    const auto device = [&](mesh::Rank rank) {
      return rail != result.rails.end() && rank < rail->ports.size() ? csv_text(rail->ports[rank].facts.device) : "";
    };
    out.append(fmt::format("{},{},{},{},{},{},{},{:d},{},{},{},{},{},{},{},{},{}\n", row.from, row.to, host(row.from),
                           host(row.to), device(row.from), device(row.to), row.round, row.retest, row.step,
                           row.ok() ? fmt::to_string(row.size_bytes) : "", figure(row.target_ops_per_s),
                           name_of(mesh::kPathStatuses, row.status), figure(row.figures.bytes_per_s),
                           figure(row.figures.p50_ns), figure(row.figures.p99_ns),
                           figure(row.sender.retransmits + row.receiver.retransmits), csv_text(row.reason)));
  });
  out.flush();
}

}  // namespace rackgauge
