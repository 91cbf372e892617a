#include "base/safe_text.h"
#include "cli/rgp/common.h"
#include "view/perfetto/exports.h"
#include "view/text/rgp/json.h"
#include "view/text/rgp/table.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kExportExamples = R"(Examples:
  rackgauge rgp export frame.rgp -o frame.pftrace
      A trace to open in Perfetto's UI or query with its trace processor.
  rackgauge rgp export frame.rgp --format csv -o dispatches.csv
  rackgauge rgp export frame.rgp --format json --rows waves -o -

Exits with 1 if part of the file could not be read. The rest is still written.)";

enum class Format { kPerfetto, kCsv, kJson };

constexpr auto kFormats =
    std::to_array<Named<Format>>({{"perfetto", Format::kPerfetto}, {"csv", Format::kCsv}, {"json", Format::kJson}});

Format format_from(const Arguments& arguments) {
  const std::string name = to_lower(arguments.text("--output").value_or(""));
  const Format by_name = name.ends_with(".csv")    ? Format::kCsv
                         : name.ends_with(".json") ? Format::kJson
                                                   : Format::kPerfetto;
  return arguments.get("--format", [](std::string_view text) { return find_named(kFormats, text).value; })
      .value_or(by_name);
}

FileKind kind_of(Format format) {
  if (format == Format::kPerfetto) return FileKind::perfetto();
  return format == Format::kCsv ? FileKind::csv("rgp") : FileKind::json("rgp");
}

ExitStatus execute_export(const Arguments& arguments) {
  const std::vector<std::string> files = files_from(arguments, "FILE");
  const Format format = format_from(arguments);
  const rgp::Rows rows =
      arguments.get("--rows", [](std::string_view text) { return find_named(rgp::kRows, text).value; })
          .value_or(rgp::Rows::kDispatches);
  if (format == Format::kPerfetto && arguments.has("--rows")) {
    throw usage_error("--rows does not apply to a Perfetto trace, which has both", "add --format csv or --format json");
  }
  Session session(arguments, files, kind_of(format));
  const rgp::AnalysisOptions options{.shader_hz = clock_from(arguments, "--shader-clock"),
                                     .progress = session.progress(files.front())};
  return session.run("rackgauge.rgp-export/1", [&](JsonWriter& json) {
    const OpenCapture capture(files.front());
    const rgp::Contents& contents = capture.require();
    rgp::Analysis analysis;
    uint64_t written = 0;
    session.output().write_pieces([&](const Sink& sink) {
      Buffer out([&](std::string_view piece) {
        stop_if_interrupted();
        written += piece.size();
        sink(piece);
      });
      if (format == Format::kPerfetto) analysis = export_perfetto(contents, options, out);
      if (format == Format::kCsv) analysis = export_csv(contents, options, rows, out);
      if (format == Format::kJson) analysis = export_json(contents, options, rows, out);
      out.flush();
    });
    session.print(fmt::format("wrote {}: {}, {}, with {} times\n", terminal_text(*arguments.text("--output")),
                              name_of(kFormats, format), counted(written, "byte"),
                              name_of(rgp::kTimeOrigins, analysis.timing.origin)));
    session.warn(problem_lines(files.front(), analysis.problems, session.warning_style()));
    session.warn(assumed_clock_warning(rgp::ClockKind::kShader, analysis.timing.fixed_clock, session.warning_style()));
    json.add("file", files.front());
    json.add("format", name_of(kFormats, format));
    json.add("written_bytes", written);
    add_timing(json, analysis.timing);
    json.open_array("problems");
    add_problems(json, files.front(), analysis.problems);
    return analysis.problems.lost_contents() ? kExitFailed : kExitDone;
  });
}

}  // namespace

OldCommand rgp_export_command() {
  const OptionGroup options = {
      "Options",
      {{"FILE", "", "A capture or a bare stream"},
       output_option("The file to write; '-' is standard output"),
       {"--format", "NAME", "perfetto, csv or json (perfetto, unless OUT ends in .csv or .json)"},
       {"--rows", "NAME", "For csv and json: dispatches or waves (dispatches)"},
       timing_clock_option(),
       json_option()}};
  return {"rgp export",
          "Turn a GPU capture into a Perfetto trace, CSV or JSON",
          {options},
          kExportExamples,
          execute_export};
}

}  // namespace rackgauge::cli
