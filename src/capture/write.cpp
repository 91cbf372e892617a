#include "capture/write.h"

#include "base/json/codec.h"
#include "base/safe_text.h"
#include "base/units.h"
#include "capture/problem_rows.h"
#include "capture/rows.h"
#include "rgp/isa/profile.h"
#include "rgp/repair.h"
#include "rgp/sqtt/engine_number.h"
#include "view/csv/csv.h"
#include "view/perfetto/capture.h"

namespace rackgauge::capture {
namespace {

// Packing more than this takes long enough to say what is being done.
constexpr uint64_t kLongPack = 128 * kMiB;

// Returns the repaired file.
std::string repair_contents(const rgp::Contents& contents, const WritePlan& plan, const rgp::Progress& progress,
                            RgpRepair& rows) {
  rgp::Repair repaired =
      repair(contents, {.shader = {plan.shader_hz}, .memory = {plan.memory_hz}, .progress = progress});
  for (const rgp::Edit& edit : repaired.changes)
    rows.changes.push_back({edit.offset, std::string(edit.rule), edit.removed, edit.inserted.size(), edit.description});
  if (repaired.clocks) rows.clocks = clock_rows(*repaired.clocks);
  return std::move(repaired.bytes);
}

// An error from `use` gets the file's name in front.
void with_bytes(const std::string& name, const std::function<void(rgp::Bytes)>& use) {
  stop_if_interrupted();
  const InputFile file(name);
  file.read([&] {
    try {
      use(file.bytes());
    } catch (const Error& error) {
      throw Error(terminal_text(fmt::format("{}: {}", name, error.what())), error.hint(), error.kind());
    }
  });
}

rgp::Writer read_inputs(const PackPlan& plan, Observer& observer) {
  rgp::Writer writer;
  size_t streams = 0;
  uint64_t total_bytes = 0;
  for (const std::string& name : plan.streams) {
    with_bytes(name, [&](rgp::Bytes bytes) {
      total_bytes += bytes.size();
      if (total_bytes > kLongPack) observer.log("reading " + terminal_text(name));
      const rgp::Container container = rgp::detect_container(bytes);
      if (&name == plan.streams.data() &&
          (container == rgp::Container::kChunked || container == rgp::Container::kRdf)) {
        const rgp::Reader capture(name);
        writer = rgp::Writer(capture);
        streams = capture.streams().size();
      } else if (bytes.starts_with("\177ELF")) {
        writer.add_code_object(rgp::span_of(bytes));
      } else {
        const unsigned in_header = rgp::shader_engine_in_header(bytes, name);
        const size_t in_list = streams++;
        writer.add_stream(rgp::shader_engine_in_name(name).value_or(in_header != 0 ? in_header : in_list),
                          rgp::span_of(bytes));
      }
    });
  }
  for (const CodeObjectFile& file : plan.code_objects)
    with_bytes(file.name, [&](rgp::Bytes bytes) { writer.add_code_object(rgp::span_of(bytes), file.load_address); });
  if (total_bytes > kLongPack)
    observer.log(fmt::format("determining the clocks, and writing {} MiB", total_bytes / kMiB));
  return writer;
}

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

void repair(const RepairPlan& plan, RgpRepairResult& result, Observer& observer) {
  result.file = plan.file;
  RgpRepair rows;
  rgp::write_interruptibly(*plan.output.file, repair_contents(CaptureFile(plan.file).require(), plan,
                                                              file_progress(observer, plan.file), rows));
  rows.output = plan.output.name;
  result.repair = std::move(rows);
}

void check_and_repair(const WritePlan& plan, TraceRgpResult& result, Observer& observer) {
  observer.result_grew();
  const rgp::Progress progress = file_progress(observer, result.capture);
  const CaptureFile capture(result.capture);
  add_problems(result.problems, result.capture, analyse(capture.contents(), {.progress = progress}).problems);
  observer.result_grew();
  const std::string repaired = repair_contents(capture.require(), plan, progress, result.repair);
  if (plan.output.file == nullptr && result.repair.changes.empty()) {
    result.file = result.capture;
    return;
  }
  const std::string name = plan.output.file != nullptr
                               ? plan.output.name
                               : std::filesystem::path(result.capture).replace_extension(".repaired.rgp").native();
  // Opened anew, since the capture did not exist yet when -o was checked.
  const OutputFile output(name, FileKind::capture());
  if (output.is_same_as(result.capture))
    throw Error("-o names the capture itself, which is never overwritten", "give 'rackgauge rgp repair' another name");
  rgp::write_interruptibly(output, repaired);
  result.file = result.repair.output = name;
}

void pack(const PackPlan& plan, RgpPackResult& result, Observer& observer) {
  result.inputs = plan.streams;
  for (const CodeObjectFile& file : plan.code_objects) result.inputs.push_back(file.name);
  const auto device_hz = [&](rgp::ClockKind kind) { return amdgpu_clock_hz(plan.system_files.sysfs, plan.card, kind); };
  const rgp::ClockChoices written = read_inputs(plan, observer)
                                        .write(plan.output.name, {plan.shader_hz, device_hz(rgp::ClockKind::kShader)},
                                               {plan.memory_hz, device_hz(rgp::ClockKind::kMemory)});
  result.output = plan.output.name;
  if (written.shader.hz != 0) result.clocks = clock_rows(written);
}

void export_contents(const rgp::Contents& contents, const ExportPlan& plan, Buffer& out, RgpExportResult& result,
                     const rgp::Progress& progress) {
  rgp::LlvmDisassembler llvm;
  std::optional<rgp::KernelTable> kernels;
  if (plan.format == ExportFormat::kPerfetto && plan.instructions != 0 && !contents.code_objects.empty())
    kernels.emplace(contents, llvm);
  EventDecoder decoder(contents, {.shader_hz = plan.shader_hz,
                                  .kernels = kernels ? &*kernels : nullptr,
                                  .kept_instructions = plan.instructions,
                                  .progress = progress});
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
  if (!kernels) return;
  rgp::Problems left_out;
  report_left_out(*kernels, left_out);
  add_walk_problems(result.problems, plan.file, left_out);
}

void export_capture(const ExportPlan& plan, RgpExportResult& result, Observer& observer) {
  result.file = plan.file;
  result.format = name_of(kExportFormats, plan.format);
  const CaptureFile capture(plan.file);
  const ContentsWithCode code(capture.require(), plan.code_objects);
  result.written_bytes = plan.output.write([&](Buffer& out) {
    export_contents(code.contents(), plan, out, result, file_progress(observer, plan.file));
    code.check_whole();
  });
  result.output = plan.output.name;
}

}  // namespace rackgauge::capture
