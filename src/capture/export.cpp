#include "capture/export.h"

#include "base/json/codec.h"
#include "capture/rows.h"
#include "view/csv/rgp.h"
#include "view/perfetto/capture.h"

namespace rackgauge::capture {
namespace {

template <typename Document, typename Row>
void write_document(const Envelope& envelope, Rows<Row> Document::*list, const Rows<Row>& rows,
                    const EventDecoder& decoder, Buffer& out) {
  Document document{envelope};
  document.schema = schema_of(Document::kName);
  document.*list = Rows<Row>([&](const typename Rows<Row>::Take& take) {
    rows.for_each(take);
    document.timing = decoder.events().timing;
    document.status = read_status(decoder.analysis().problems);
  });
  write_json(document, JsonLayout::kIndented, [&](std::string_view piece) { out.append(piece); });
}

}  // namespace

void export_contents(const rgp::Contents& contents, const ExportPlan& plan, Buffer& out, RgpExportResult& result,
                     const rgp::Progress& progress) {
  EventDecoder decoder(contents, {.shader_hz = plan.shader_hz, .progress = progress});
  const Rows<RgpEvent> dispatches([&](const auto& take) { decoder.for_each_dispatch(take); });
  const Rows<RgpWave> waves([&](const auto& take) { decoder.for_each_wave(take); });
  if (plan.format == ExportFormat::kPerfetto) {
    perfetto::TraceWriter writer(out, decoder.events().is_on_host_clock);
    draw_capture(decoder.events(), writer, perfetto::TraceWriter::kTop);
  } else if (plan.format == ExportFormat::kCsv) {
    plan.rows == ExportRows::kWaves ? write_csv(waves, out) : write_csv(dispatches, out);
  } else if (plan.rows == ExportRows::kWaves) {
    write_document(result, &RgpWavesResult::waves, waves, decoder, out);
  } else {
    write_document(result, &RgpDispatchesResult::dispatches, dispatches, decoder, out);
  }
  result.status = read_status(decoder.analysis().problems);
  result.timing = decoder.events().timing;
  add_problems(result.problems, plan.file, decoder.analysis().problems);
}

void export_capture(const ExportPlan& plan, RgpExportResult& result, Observer& observer) {
  result.file = plan.file;
  result.format = name_of(kExportFormats, plan.format);
  const CaptureFile capture(plan.file);
  const rgp::Contents& contents = capture.require();
  result.written_bytes = plan.output.write(
      [&](Buffer& out) { export_contents(contents, plan, out, result, file_progress(observer, plan.file)); });
  result.output = plan.output.name;
}

}  // namespace rackgauge::capture
