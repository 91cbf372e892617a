#include "agent/outputs/otlp_reply.h"

#include <protozero/pbf_reader.hpp>

#include "agent/limits.h"
#include "base/safe_text.h"

namespace rackgauge::agent {
namespace {
namespace otlp_reply {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

// Field numbers of opentelemetry-proto and google.rpc, by message.
enum Response : uint32_t { kPartialSuccess = 1, kRejectedPoints = 1, kErrorMessage = 2 };
enum RpcStatus : uint32_t { kMessage = 2, kDetails = 3 };
enum Any : uint32_t { kTypeUrl = 1, kValue = 2 };
enum BadRequest : uint32_t { kViolations = 1, kField = 1, kDescription = 2 };

// Each string or message with that number. Throws protozero::exception if `message` is not protobuf.
std::vector<std::string_view> all_fields(std::string_view message, uint32_t number) {
  std::vector<std::string_view> fields;
  for (pbf_reader reader(message.data(), message.size()); reader.next(number, pbf_wire_type::length_delimited);) {
    const protozero::data_view view = reader.get_view();
    fields.emplace_back(view.data(), view.size());
  }
  return fields;
}

// If a field occurs twice, protobuf takes the last value.
std::string_view last_field(std::string_view message, uint32_t number) {
  const std::vector<std::string_view> fields = all_fields(message, number);
  return fields.empty() ? "" : fields.back();
}

struct PartialSuccess {
  int64_t rejected = 0;
  std::string_view message;
};

// None unless the body is an ExportMetricsServiceResponse. Short text can be valid protobuf by chance, so a body that
// is not labelled as protobuf must also have a field that we know.
std::optional<PartialSuccess> decode_response(std::string_view body, bool is_labelled) try {
  const std::vector<std::string_view> parts = all_fields(body, kPartialSuccess);
  if (parts.empty() && !is_labelled && !body.empty()) return std::nullopt;
  PartialSuccess partial;
  for (const std::string_view part : parts) {
    for (pbf_reader reader(part.data(), part.size()); reader.next(kRejectedPoints, pbf_wire_type::varint);)
      partial.rejected = reader.get_int64();
    for (const std::string_view message : all_fields(part, kErrorMessage)) partial.message = message;
  }
  return partial;
} catch (const protozero::exception&) {
  return std::nullopt;
}

// The message of a google.rpc.Status, with the fields that a BadRequest among its details blames.
std::optional<std::string> decode_status(std::string_view body, bool is_labelled) try {
  std::string text(last_field(body, kMessage));
  for (const std::string_view detail : all_fields(body, kDetails)) {
    if (!last_field(detail, kTypeUrl).ends_with("/google.rpc.BadRequest")) continue;
    for (const std::string_view violation : all_fields(last_field(detail, kValue), kViolations)) {
      text += fmt::format("{}{}: {}", text.empty() ? "" : "; ", last_field(violation, kField),
                          last_field(violation, kDescription));
    }
  }
  return is_labelled || !text.empty() ? std::optional(text) : std::nullopt;
} catch (const protozero::exception&) {
  return std::nullopt;
}

bool is_protobuf(const HttpReply& reply) { return to_lower(reply.content_type).find("protobuf") != std::string::npos; }

bool is_page(const HttpReply& reply) {
  return to_lower(reply.content_type).find("html") != std::string::npos || trim(reply.body).starts_with('<');
}

// A page's title, or else the whole body.
std::string_view gist(const HttpReply& reply) {
  constexpr std::string_view kTitle = "<title>";
  const size_t title = is_page(reply) ? to_lower(reply.body).find(kTitle) : std::string::npos;
  if (title == std::string::npos) return reply.body;
  const std::string_view rest = std::string_view(reply.body).substr(title + kTitle.size());
  return rest.substr(0, rest.find('<'));
}

std::string with_quote(const std::string& ours, std::string_view theirs, std::span<const std::string> secrets) {
  const std::string quote = log_excerpt(theirs, secrets);
  return quote.empty() ? ours : fmt::format("{}: {}", ours, quote);
}

ExportResult read_success(const HttpReply& reply, uint64_t points, std::span<const std::string> secrets) {
  const std::optional<PartialSuccess> partial = decode_response(reply.body, is_protobuf(reply));
  if (!partial && (is_page(reply) || is_protobuf(reply)))
    return {with_quote("check the URL, since the answer is not from a collector", gist(reply), secrets)};
  // Some gateways take the data, and answer in JSON or with a word.
  if (!partial)
    return {.warning = with_quote("the request is accepted, but the answer is not OTLP", reply.body, secrets)};

  ExportResult result{.rejected_points = std::min<uint64_t>(std::max<int64_t>(partial->rejected, 0), points)};
  if (result.rejected_points == 0) {
    if (!partial->message.empty()) result.warning = with_quote("the collector warns", partial->message, secrets);
  } else if (result.rejected_points < points) {
    result.warning = with_quote("the collector rejects some points", partial->message, secrets);
  } else {
    result.problem = with_quote("the collector rejects every point", partial->message, secrets);
  }
  return result;
}

ExportResult read_failure(const HttpReply& reply, std::span<const std::string> secrets) {
  const std::optional<std::string> message = decode_status(reply.body, is_protobuf(reply));
  ExportResult result{with_quote(fmt::format("the collector answers with status {}", reply.status),
                                 message ? std::string_view(*message) : gist(reply), secrets)};
  // The specification allows a retry only after these statuses.
  if (reply.status == 429 || reply.status == 502 || reply.status == 503 || reply.status == 504)
    result.retry_after = std::clamp<int64_t>(reply.retry_after_s, 0, kDay / kSecond) * kSecond;
  return result;
}

}  // namespace otlp_reply
}  // namespace

std::string log_excerpt(std::string_view text, std::span<const std::string> secrets) {
  std::string line;
  for (text = trim(text); !text.empty() && line.size() < limits::kQuotedBytes;) {
    const auto secret =
        std::ranges::find_if(secrets, [&](const std::string& each) { return !each.empty() && text.starts_with(each); });
    if (secret != secrets.end()) {
      line += "***";
      text.remove_prefix(secret->size());
      continue;
    }
    const bool is_blank = std::string_view(" \t\r\n").find(text.front()) != std::string_view::npos;
    if (!is_blank || !line.ends_with(' ')) line += is_blank ? ' ' : text.front();
    text.remove_prefix(1);
  }
  return terminal_text(line) + (text.empty() ? "" : "...");
}

ExportResult read_otlp_reply(const HttpReply& reply, uint64_t points, std::span<const std::string> secrets) {
  return reply.status / 100 == 2 ? otlp_reply::read_success(reply, points, secrets)
                                 : otlp_reply::read_failure(reply, secrets);
}

}  // namespace rackgauge::agent
