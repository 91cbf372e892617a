#include "view/csv/mesh.h"

#include "base/json/writer.h"
#include "base/safe_text.h"

namespace rackgauge::mesh {
namespace {

std::string figure(float value) { return std::isnan(value) ? "" : fmt::to_string(value); }

}  // namespace

void write_csv(const Survey& survey, const Sink& sink) {
  const Fleet& fleet = survey.fleet;
  Buffer out(sink);
  out.append(
      "from,to,from_host,to_host,from_device,to_device,round,retest,step,size_bytes,target_ops_per_s,status,"
      "bytes_per_s,p50_ns,p99_ns,retransmits,reason\n");
  for (const Cell& cell : survey.cells.all) {
    const auto [from, to, rail] = cell.path;
    out.append(fmt::format(
        "{},{},{},{},{},{},{},{:d},{},{},{},{},{},{},{},{},{}\n", from, to, csv_text(fleet.node(from).host.name),
        csv_text(fleet.node(to).host.name), csv_text(fleet.device_of(from, rail)), csv_text(fleet.device_of(to, rail)),
        survey.cells.batches[cell.batch].round, survey.cells.is_retest(cell), cell.step + 1,
        cell.ok() ? fmt::to_string(cell.size) : "", figure(cell.target_ops_per_s), name_of(kCellStatuses, cell.status),
        figure(cell.bytes_per_s), figure(cell.p50), figure(cell.p99),
        figure(cell.sender.retransmits + cell.receiver.retransmits), csv_text(survey.cells.notes[cell.note])));
  }
  out.flush();
}

}  // namespace rackgauge::mesh
