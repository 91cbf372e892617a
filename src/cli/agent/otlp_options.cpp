#include "base/safe_text.h"
#include "cli/agent/options.h"

namespace rackgauge::cli {
namespace {

std::string parse_header(std::string_view text) {
  const size_t mark = text.find_first_of("=:");
  if (mark == 0 || mark == std::string::npos || terminal_text(text) != text)
    throw usage_error("it is not NAME=VALUE on one line", "write it like 'Authorization=Bearer abc'");
  return fmt::format("{}: {}", trim(text.substr(0, mark)), trim(text.substr(mark + 1)));
}

}  // namespace

void declare_otlp(Options& options, agent::OtlpSettings& otlp) {
  options.add("--otlp", otlp.url, parsers::text("URL"), "Post each sample to this OpenTelemetry collector");
  options.add_many("--otlp-header", otlp.headers, {"NAME=VALUE", parse_header}, "Send this with it; may repeat");
}

void complete_otlp(agent::OtlpSettings& /*otlp*/, const Options& /*options*/) {}

}  // namespace rackgauge::cli
