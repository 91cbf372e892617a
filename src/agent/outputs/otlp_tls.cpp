#include "agent/outputs/otlp_tls.h"

#include <sys/socket.h>

#include "agent/limits.h"
#include "base/crypto.h"
#include "base/fd.h"
#include "base/input_file.h"
#include "base/options.h"
#include "base/safe_text.h"
#include "base/unix_address.h"

namespace rackgauge::agent {
namespace {

// The text of a file that must hold a PEM block whose label ends in `label`.
std::string read_pem(const std::string& name, std::string_view label) {
  const std::string shown = terminal_text(name);
  std::error_code ignored;
  // Each connection reads it afresh, so a pipe would not do.
  if (std::filesystem::exists(name, ignored) && !std::filesystem::is_regular_file(name, ignored))
    throw Error(fmt::format("'{}' is not a regular file", shown), "name a PEM file");
  std::string text;
  try {
    text = read_text_file(name, limits::kPemBytes);
  } catch (const Error& error) {
    throw Error(fmt::format("'{}' {}", shown, error.what()), "name a PEM file that the agent's user can read");
  }
  if (text.find(fmt::format(" {}-----", label)) == std::string::npos) {
    throw Error(fmt::format("'{}' has no {} in PEM", shown, to_lower(label)),
                "name the right file; openssl converts DER and PKCS #12");
  }
  return text;
}

struct HandshakeEnd {
  CURLcode code;
  std::string detail;
};

// A Unix socket in the abstract namespace, which says nothing to those who connect.
class MuteServer {
 public:
  MuteServer() {
    const UnixAddress address('\0' + name_);
    if (bind(listener_.get(), address.get(), address.length) != 0 || listen(listener_.get(), 1) != 0)
      throw errno_error("cannot make a Unix socket for testing the file");
    thread_ = std::thread([this] {
      // The connection stays open, since libcurl reads the CAs only after it has written its greeting.
      for (Fd client; (client = Fd(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC))).valid();)
        shutdown(client.get(), SHUT_WR);
    });
  }
  MuteServer(const MuteServer&) = delete;
  MuteServer& operator=(const MuteServer&) = delete;
  ~MuteServer() {
    shutdown(listener_.get(), SHUT_RDWR);
    thread_.join();
  }

  const std::string& name() const { return name_; }

 private:
  std::string name_ = "rackgauge-" + random_hex();
  Fd listener_{socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::thread thread_;
};

// libcurl loads the files only once it is connected. This handshake always fails, and its code tells whether a file
// was the cause, whichever TLS library libcurl was built with.
HandshakeEnd shake_hands_with_nobody(const Curl& curl, const OtlpSettings& settings) {
  const MuteServer nobody;
  std::array<char, CURL_ERROR_SIZE> detail{};
  const Curl::Owner<CURL> handle = curl.new_handle();
  // A libcurl without Unix sockets would call the URL itself.
  if (curl.set(handle.get(), CURLOPT_ABSTRACT_UNIX_SOCKET, nobody.name().c_str()) != CURLE_OK)
    return {CURLE_NOT_BUILT_IN};
  curl.set(handle.get(), CURLOPT_URL, "https://localhost/");
  curl.set(handle.get(), CURLOPT_PROXY, "");
  curl.set(handle.get(), CURLOPT_TIMEOUT_MS, static_cast<long>(limits::kTimeout / kMillisecond));
  curl.set(handle.get(), CURLOPT_ERRORBUFFER, detail.data());
  use_ca(curl, handle.get(), settings);
  use_client_certificate(curl, handle.get(), settings);
  const CURLcode code = curl.perform(handle.get());
  return {code, terminal_text(detail.data())};
}

void check_ca(const Curl& curl, const std::string& file) {
  read_pem(file, "CERTIFICATE");
  if (shake_hands_with_nobody(curl, {.ca_file = file}).code == CURLE_SSL_CACERT_BADFILE)
    throw Error(fmt::format("'{}' has a damaged certificate", terminal_text(file)), "copy the file again");
}

void check_key(const std::string& file) {
  const std::string text = read_pem(file, "PRIVATE KEY");
  if (text.find("ENCRYPTED PRIVATE KEY") != std::string::npos || text.find(",ENCRYPTED") != std::string::npos) {
    throw Error(fmt::format("the key in '{}' has a passphrase", terminal_text(file)),
                "remove the passphrase with 'openssl pkey', and let only the agent read the file");
  }
}

}  // namespace

void use_ca(const Curl& curl, CURL* handle, const OtlpSettings& settings) {
  if (settings.ca_file.empty()) return;
  curl.set(handle, CURLOPT_CAINFO, settings.ca_file.c_str());
  // Debian's libcurl would also trust the system's folder.
  curl.set(handle, CURLOPT_CAPATH, static_cast<const char*>(nullptr));
#if LIBCURL_VERSION_NUM >= 0x075700
  // A renewed file would go unread for a day.
  curl.set(handle, CURLOPT_CA_CACHE_TIMEOUT, 0L);
#endif
}

void use_client_certificate(const Curl& curl, CURL* handle, const OtlpSettings& settings) {
  const auto or_none = [](const std::string& name) { return name.empty() ? nullptr : name.c_str(); };
  curl.set(handle, CURLOPT_SSLCERT, or_none(settings.certificate_file));
  curl.set(handle, CURLOPT_SSLKEY, or_none(settings.key_file));
  // Without this, OpenSSL would ask for a passphrase on the terminal.
  curl.set(handle, CURLOPT_KEYPASSWD, "");
}

void check_tls_files(const Curl& curl, const OtlpSettings& settings) {
  if (!settings.ca_file.empty()) naming_usage("--otlp-ca-cert", [&] { check_ca(curl, settings.ca_file); });
  if (settings.certificate_file.empty()) return;
  naming_usage("--otlp-client-cert", [&] {
    const bool has_key = read_pem(settings.certificate_file, "CERTIFICATE").find("PRIVATE KEY") != std::string::npos;
    if (!has_key && settings.key_file.empty()) throw Error("the file has no private key", "add --otlp-client-key");
    if (settings.key_file.empty()) check_key(settings.certificate_file);
  });
  if (!settings.key_file.empty()) naming_usage("--otlp-client-key", [&] { check_key(settings.key_file); });
  const HandshakeEnd end = shake_hands_with_nobody(curl, settings);
  if (end.code == CURLE_SSL_CERTPROBLEM) {
    throw usage_error("--otlp-client-cert: the certificate and its key cannot be used: " + end.detail,
                      "check that both are complete, and that the key belongs to this certificate");
  }
}

}  // namespace rackgauge::agent
