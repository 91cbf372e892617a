#include "support/capture_checks.h"

#include "base/safe_text.h"
#include "support/require.h"
#include "view/perfetto/exports.h"
#include "view/text/rgp/json.h"
#include "view/text/rgp/table.h"

namespace rackgauge::rgp {
namespace {

void require_views(const Contents& contents) {
  const Summary summary = summarise(contents, {.longest = 3, .listed_dispatches = 100});
  const std::string table =
      summary_table("file", contents, summary, {}) + problem_lines("file", summary.analysis.problems, {});
  require(valid_utf8(table) == table && table.find('\x1b') == std::string::npos, "the table is fit for a terminal");
  for (const Activity& dispatch : summary.dispatches)
    require(dispatch.duration().value_or(0) >= 0, "no dispatch ends before it starts");
  Buffer ignored([](std::string_view) {});
  JsonWriter json(ignored);
  add_summary(json, "file", contents, summary);
  require(export_perfetto(contents, {}, ignored).recovered_hz == summary.analysis.recovered_hz,
          "info and export recover the same clock");
  export_csv(contents, {}, Rows::kDispatches, ignored);
  export_json(contents, {}, Rows::kWaves, ignored);
}

void require_repair(const Contents& contents) {
  std::string mended;
  try {
    mended = repair(contents, {}).bytes;
  } catch (const Error&) {
    return require(contents.problems.lost_contents(), "repair refuses only what has lost contents");
  }
  const Contents again = read_contents(mended);
  require(!analyse(again, {}).problems.has_error(), "repair leaves no error");
  require(repair(again, {}).bytes == mended, "a second repair changes nothing");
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
