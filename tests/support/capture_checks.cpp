#include "support/capture_checks.h"

#include "base/json/codec.h"
#include "base/safe_text.h"
#include "capture/info.h"
#include "capture/write.h"
#include "rgp/analysis.h"
#include "rgp/repair.h"
#include "support/require.h"
#include "view/text/print.h"

namespace rackgauge::rgp {
namespace {

void require_views(const Contents& contents) {
  const RgpInfoResult info = capture::summarise_bytes(contents.file, "file");
  std::string text;
  const Sink keep = [&](std::string_view piece) { text += piece; };
  Terminal terminal{.print = keep, .warn = keep};
  print(info, terminal);
  require(valid_utf8(text) == text && text.find('\x1b') == std::string::npos, "the table is fit for a terminal");
  const RgpSummary summary = info.capture.value_or(RgpSummary());
  summary.dispatches.for_each([](const RgpEvent& dispatch) {
    require(dispatch.duration_ns.value_or(0) >= 0, "no dispatch ends before it starts");
  });
  to_json(info);
  require(analyse(contents, {.keep_every_event = true, .keep_waves = true}).recovered_hz ==
              summary.clocks.shader.recovered_hz,
          "info and export recover the same clock");

  using Format = capture::ExportFormat;
  Buffer ignored([](std::string_view) {});
  for (const Format format : {Format::kPerfetto, Format::kCsv, Format::kJson}) {
    const auto rows = format == Format::kJson ? capture::ExportRows::kWaves : capture::ExportRows::kDispatches;
    RgpExportResult exported;
    export_contents(contents, capture::ExportPlan{.format = format, .rows = rows, .instructions = 0}, ignored, exported,
                    {});
    require(exported.status == info.status, "info and export agree on whether contents were lost");
  }
}

void require_repair(const Contents& contents) {
  std::string repaired;
  try {
    repaired = repair(contents, {}).bytes;
  } catch (const Error&) {
    return require(contents.problems.lost_contents(), "repair refuses only what has lost contents");
  }
  const Contents again = read_contents(repaired);
  require(analyse(again, {}).problems.first_error() == nullptr, "repair leaves no error");
  require(repair(again, {}).bytes == repaired, "a second repair changes nothing");
}

}  // namespace

void require_survival(std::string_view file) {
  // Exactly as long as the file, so that a sanitizer sees any read beyond it.
  const std::vector<char> exact(file.begin(), file.end());
  const Contents contents = read_contents({exact.data(), exact.size()});
  require_views(contents);
  require_repair(contents);
}

}  // namespace rackgauge::rgp
