#include "base/safe_text.h"
#include "cli/agent/options.h"

namespace rackgauge::cli {
namespace {

std::string parse_header(std::string_view text) {
  const size_t mark = text.find_first_of("=:");
  if (mark == 0 || mark == std::string::npos || terminal_text(text) != text)
    throw usage_error("the header is not NAME=VALUE on one line", "write it like 'Authorization=Bearer abc'");
  return fmt::format("{}: {}", trim(text.substr(0, mark)), trim(text.substr(mark + 1)));
}

}  // namespace

void declare_otlp(Options& options, agent::OtlpSettings& otlp) {
  options.add("--otlp", otlp.url, parsers::text("URL"), "Post each sample to this OpenTelemetry collector");
  options.add_many("--otlp-header", otlp.headers, {"NAME=VALUE", parse_header},
                   "Add this header to each OTLP request; may repeat");
  options
      .add("--otlp-ca-cert", otlp.ca_file, parsers::text("FILE"),
           "Trust these CAs for an https collector, instead of the system's (PEM)")
      .input();
  options
      .add("--otlp-client-cert", otlp.certificate_file, parsers::text("FILE"),
           "Present this client certificate to the collector (PEM)")
      .input();
  options
      .add("--otlp-client-key", otlp.key_file, parsers::text("FILE"),
           "The client certificate's key, if it is in a separate file")
      .input();
}

void complete_otlp(agent::OtlpSettings& otlp, const Options& options) {
  for (const char* option : {"--otlp-ca-cert", "--otlp-client-cert", "--otlp-client-key"}) {
    if (options.given(option) && !to_lower(otlp.url).starts_with("https://"))
      throw usage_error(fmt::format("{} is given, but nothing goes over TLS", option), "give --otlp an https:// URL");
  }
  if (!otlp.key_file.empty() && otlp.certificate_file.empty())
    throw usage_error("--otlp-client-key has no certificate", "add --otlp-client-cert");
}

}  // namespace rackgauge::cli
