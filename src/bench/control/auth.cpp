#include "bench/control/auth.h"

#include "base/crypto.h"
#include "base/input_file.h"
#include "base/text.h"
#include "bench/limits.h"

namespace rackgauge::control {

std::string read_token_file(const std::filesystem::path& path) try {
  const std::string text = read_text_file(path, limits::kMaxTokenBytes);
  std::string token;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.empty()) token.append(token.empty() ? "" : "\n").append(line);
  }
  if (token.empty()) throw Error("is empty");
  return token;
} catch (const Error& error) {
  if (error.kind() == ErrorKind::kInterrupted) throw;
  throw usage_error(fmt::format("'{}' {}", path.string(), error.what()),
                    "make a token with: head -c 32 /dev/urandom | base64 > FILE, and copy it to both hosts");
}

std::string Handshake::derive(std::string_view purpose) const {
  // Nonces come off the wire without control characters, so the line breaks keep the parts apart.
  return hmac_hex(token, fmt::format("rackgauge {}\n{}\n{}", purpose, server_nonce, client_nonce));
}

std::string join_proof(std::string_view run_key, std::string_view server_nonce) {
  return hmac_hex(run_key, fmt::format("rackgauge join\n{}", server_nonce));
}

}  // namespace rackgauge::control
