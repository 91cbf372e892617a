// Each end shows that it knows the token by an HMAC over nonces from both, so the token never crosses
// the wire and a recorded exchange is of no use.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace rackgauge::control {

// The file's text without a byte-order mark, empty lines, or white space round each line, so that the
// same token saved by different editors is the same. Throws a usage error.
std::string read_token_file(const std::filesystem::path& path);

struct Handshake {
  std::string_view token;  // Empty if there is none.
  std::string_view server_nonce;
  std::string_view client_nonce;

  std::string client_proof() const { return derive("client"); }
  std::string server_proof() const { return derive("server"); }
  // Known to the two ends alone; it ties data connections to their run.
  std::string run_key() const { return derive("run"); }

 private:
  std::string derive(std::string_view purpose) const;
};

std::string join_proof(std::string_view run_key, std::string_view server_nonce);

}  // namespace rackgauge::control
