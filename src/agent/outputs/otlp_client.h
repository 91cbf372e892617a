#pragma once

#include "agent/outputs/curl.h"
#include "agent/outputs/otlp.h"
#include "agent/outputs/otlp_reply.h"
#include "agent/outputs/otlp_request.h"

namespace rackgauge::agent {

// Posts requests over a connection that it keeps. It follows redirects itself, since libcurl would turn a POST into a
// GET, and pass on every header of ours but Authorization and Cookie to any host.
class OtlpClient {
 public:
  explicit OtlpClient(const OtlpSettings& settings);

  ExportResult post(const OtlpRequest& request);
  // Without the user, the password and the query.
  const std::string& shown_url() const { return url_.shown; }

 private:
  struct Url {
    bool is_https() const { return origin.starts_with("https:"); }

    std::string text;    // Without the user and the password.
    std::string origin;  // "https://host:443".
    std::string shown;
    std::string user;
    std::string password;
  };

  // None unless it is of HTTP or HTTPS.
  std::optional<Url> parse_url(const std::string& text, bool is_typed) const;
  void add_header(Curl::Owner<curl_slist>& list, const std::string& header) const;
  void add_private_header(const std::string& header);
  CURLcode post_to(const Url& url, bool is_trusted, Nanos timeout);
  ExportResult explain(CURLcode code, const Url& url) const;

  OtlpSettings settings_;
  Curl curl_;
  Url url_;
  std::vector<std::string> secrets_;
  Curl::Owner<curl_slist> public_headers_{nullptr, curl_.free_list};
  Curl::Owner<curl_slist> all_headers_{nullptr, curl_.free_list};
  HttpReply reply_;
  std::string location_;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  Curl::Owner<CURL> handle_ = curl_.new_handle();
};

}  // namespace rackgauge::agent
