#include "agent/outputs/otlp_client.h"

#include "agent/limits.h"
#include "agent/outputs/otlp_tls.h"
#include "base/crypto.h"
#include "base/safe_text.h"
#include "base/version.h"

namespace rackgauge::agent {
namespace {

// A shorter word of a header, such as "Bearer" or a tenant's number, is left in the log.
constexpr size_t kShortestSecret = 8;

size_t keep_reply(char* bytes, size_t /*one*/, size_t count, void* kept) {
  std::string& body = *static_cast<std::string*>(kept);
  if (body.size() + count > limits::kOtlpReplyBytes) return 0;
  body.append(bytes, count);
  return count;
}

// 303 asks for a GET. So, in practice, does 302, with which a proxy sends visitors to its login page.
bool repeats_the_post(long status) { return status == 301 || status == 307 || status == 308; }

}  // namespace

OtlpClient::OtlpClient(const OtlpSettings& settings) : settings_(settings) {
  const std::optional<Url> url = parse_url(settings.url, true);
  if (!url) {
    const std::string shown = settings.url.substr(settings.url.rfind('@') + 1);
    throw usage_error(fmt::format("--otlp: '{}' is not a URL", terminal_text(shown.substr(0, shown.find('?')))),
                      "write it like http://localhost:4318");
  }
  url_ = *url;
  check_tls_files(curl_, settings);

  for (const char* header : {"Content-Type: application/x-protobuf", "Expect:"}) {
    add_header(public_headers_, header);
    add_header(all_headers_, header);
  }
  for (const std::string& header : settings.headers) add_private_header(header);
  // Some services take their key as a parameter.
  if (const size_t mark = url_.text.find('?'); mark != std::string::npos) {
    for (const std::string_view parameter : split(std::string_view(url_.text).substr(mark + 1), '&')) {
      const std::string_view value = parameter.substr(parameter.find('=') + 1);
      if (value.size() >= kShortestSecret) secrets_.emplace_back(value);
    }
  }
  const auto authorizes = [](const std::string& header) { return to_lower(header).starts_with("authorization:"); };
  if (!(url_.user + url_.password).empty() && std::ranges::none_of(settings.headers, authorizes)) {
    const std::string pair = url_.user + ':' + url_.password;
    add_private_header("Authorization: Basic " + to_base64(std::vector<unsigned char>(pair.begin(), pair.end())));
    secrets_.push_back(url_.password);
  }

  curl_.set(handle_.get(), CURLOPT_USERAGENT, fmt::format("rackgauge/{}", kVersionText).c_str());
  curl_.set(handle_.get(), CURLOPT_WRITEFUNCTION, keep_reply);
  curl_.set(handle_.get(), CURLOPT_WRITEDATA, &reply_.body);
  curl_.set(handle_.get(), CURLOPT_ERRORBUFFER, detail_.data());
  use_ca(curl_, handle_.get(), settings);
}

std::optional<OtlpClient::Url> OtlpClient::parse_url(const std::string& text, bool is_typed) const {
  const Curl::Owner<CURLU> parts(curl_.open_url(), curl_.close_url);
  if (curl_.set_url(parts.get(), CURLUPART_URL, text.c_str(), 0) != CURLUE_OK) return std::nullopt;
  const auto part = [&](CURLUPart which, unsigned flags = 0) {
    char* found = nullptr;
    std::string copy = curl_.get_url(parts.get(), which, &found, flags) == CURLUE_OK ? found : "";
    curl_.free_text(found);
    return copy;
  };
  const std::string scheme = to_lower(part(CURLUPART_SCHEME));
  if (scheme != "http" && scheme != "https") return std::nullopt;
  if (is_typed) {
    std::string path = part(CURLUPART_PATH);
    if (path.ends_with('/')) path.pop_back();
    curl_.set_url(parts.get(), CURLUPART_PATH, path.empty() ? "/v1/metrics" : path.c_str(), 0);
  }
  Url url{.origin = fmt::format("{}://{}:{}", scheme, to_lower(part(CURLUPART_HOST)),
                                part(CURLUPART_PORT, CURLU_DEFAULT_PORT)),
          .user = part(CURLUPART_USER, CURLU_URLDECODE),
          .password = part(CURLUPART_PASSWORD, CURLU_URLDECODE)};
  for (const CURLUPart hidden : {CURLUPART_USER, CURLUPART_PASSWORD}) curl_.set_url(parts.get(), hidden, nullptr, 0);
  url.text = part(CURLUPART_URL);
  url.shown = log_excerpt(url.text.substr(0, url.text.find('?')), secrets_);
  return url;
}

void OtlpClient::add_header(Curl::Owner<curl_slist>& list, const std::string& header) const {
  list.reset(curl_.append(list.release(), header.c_str()));
}

void OtlpClient::add_private_header(const std::string& header) {
  add_header(all_headers_, header);
  for (const std::string_view word : split(std::string_view(header).substr(header.find(':') + 1), ' ')) {
    if (word.size() >= kShortestSecret) secrets_.emplace_back(word);
  }
}

ExportResult OtlpClient::post(const OtlpRequest& request) {
  curl_.set(handle_.get(), CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  curl_.set(handle_.get(), CURLOPT_POSTFIELDS, request.body.data());
  const Nanos deadline = monotonic_ns() + limits::kTimeout;
  Url url = url_;
  bool is_trusted = true;
  for (size_t redirects = 0; redirects <= limits::kOtlpRedirects; ++redirects) {
    const CURLcode code = post_to(url, is_trusted, deadline - monotonic_ns());
    if (code != CURLE_OK || location_.empty()) {
      ExportResult result = code == CURLE_OK ? read_otlp_reply(reply_, request.points, secrets_) : explain(code, url);
      if (redirects > 0 && !result.problem.empty()) {
        result.problem += fmt::format(" (after a redirect to {}{})", url.shown,
                                      is_trusted ? "" : ", which gets no headers or credentials");
      }
      return result;
    }
    const std::optional<Url> next = parse_url(location_, false);
    if (!next) return {"the collector redirects to an address that is not an HTTP or HTTPS URL"};
    if (url.is_https() && !next->is_https())
      return {fmt::format("a redirect to {} is not followed, since it is not encrypted", next->shown)};
    if (!repeats_the_post(reply_.status)) {
      return {fmt::format(
          "a redirect with status {} to {} is not followed; if the collector is there, give that URL to --otlp",
          reply_.status, next->shown)};
    }
    url = *next;
    is_trusted = is_trusted && url.origin == url_.origin;
  }
  return {fmt::format("the collector redirects more than {} times", limits::kOtlpRedirects)};
}

CURLcode OtlpClient::post_to(const Url& url, bool is_trusted, Nanos timeout) {
  CURL* const handle = handle_.get();
  curl_.set(handle, CURLOPT_URL, url.text.c_str());
  curl_.set(handle, CURLOPT_HTTPHEADER, (is_trusted ? all_headers_ : public_headers_).get());
  use_client_certificate(curl_, handle, is_trusted ? settings_ : OtlpSettings{});
  // To libcurl, 0 is no limit.
  curl_.set(handle, CURLOPT_TIMEOUT_MS, static_cast<long>(std::max<Nanos>(timeout / kMillisecond, 1)));
  reply_.body.clear();
  const CURLcode code = curl_.perform(handle);

  const auto text = [&](CURLINFO which) {
    const char* found = nullptr;
    curl_.get(handle, which, &found);
    return found == nullptr ? "" : found;
  };
  curl_off_t retry_after_s = 0;
  curl_.get(handle, CURLINFO_RESPONSE_CODE, &reply_.status);
  // libcurl reads both forms of the header, seconds and a date.
  curl_.get(handle, CURLINFO_RETRY_AFTER, &retry_after_s);
  reply_.retry_after_s = retry_after_s;
  reply_.content_type = text(CURLINFO_CONTENT_TYPE);
  location_ = reply_.status / 100 == 3 ? text(CURLINFO_REDIRECT_URL) : "";
  return code;
}

// Whatever kept the request from being answered may pass, a wrong certificate too, so the samples are kept.
ExportResult OtlpClient::explain(CURLcode code, const Url& url) const {
  // Only keep_reply() fails in this way, and the specification forbids a retry.
  if (code == CURLE_WRITE_ERROR)
    return {fmt::format("the collector's answer is over the limit of {}", format_size(limits::kOtlpReplyBytes))};
  // The detail of these two has the time taken, which would make each failure news for the log.
  const bool is_timed = code == CURLE_COULDNT_CONNECT || code == CURLE_OPERATION_TIMEDOUT;
  std::string problem = is_timed || detail_[0] == '\0' ? curl_.describe(code) : log_excerpt(detail_.data(), secrets_);
  if (code == CURLE_PEER_FAILED_VERIFICATION)
    problem +=
        "; the collector's certificate must be current, name the URL's host, and be signed by one of the system's CAs "
        "or by the CA in --otlp-ca-cert";
  // In TLS 1.3 a server refuses a client after the handshake, and its reset may overtake its alert.
  if (url.is_https() && (code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR))
    problem +=
        "; if this continues, check whether the collector wants a client certificate, or a different one "
        "(--otlp-client-cert)";
  // libcurl gives this code when a server answers with an HTTP/2 frame.
  if (code == CURLE_UNSUPPORTED_PROTOCOL)
    problem += "; this may be gRPC's port, while OTLP/HTTP usually uses port 4318";
  return {problem, 0};
}

}  // namespace rackgauge::agent
