// What the agent reads over HTTP: a collector's answer, and a scraper's Accept-Encoding.
#include "agent/limits.h"
#include "agent/outputs/otlp_reply.h"
#include "agent/serving/gzip.h"
#include "base/safe_text.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"

namespace rackgauge::fuzz {

void http_messages(std::string_view input) {
  constexpr uint64_t kPoints = 100;
  const std::vector<std::string> secrets = {"password"};
  for (const long status : {200, 400, 503}) {
    for (const char* type : {"application/x-protobuf", "text/html", ""}) {
      const agent::ExportResult result = agent::read_otlp_reply({status, type, std::string(input)}, kPoints, secrets);
      const std::string line = result.problem + result.warning;
      require(terminal_text(line) == line, "nothing steers a terminal");
      // A byte that is not UTF-8 becomes three.
      require(line.size() < 4 * agent::limits::kQuotedBytes, "a line is short");
      require(line.find(secrets[0]) == std::string::npos, "no secret is logged");
      require(result.rejected_points <= kPoints, "only what was sent can be rejected");
      require(result.retry_after.has_value() == (status == 503), "only the status decides on a retry");
      require(status == 200 || !result.problem.empty(), "an error is no delivery");
    }
  }
  require(!agent::prefers_gzip(std::string(input) + ",gzip;q=0"), "gzip can be refused");
}

}  // namespace rackgauge::fuzz
