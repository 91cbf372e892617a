#include "bench/control/auth.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <cerrno>

#include "base/crypto.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/wait.h"
#include "bench/limits.h"

namespace rackgauge::control {
namespace {

constexpr Nanos kPatienceWithAPipe = kMinute;

}  // namespace

std::string read_token_file(const std::filesystem::path& path) {
  const auto unusable = [&](std::string_view why) {
    return usage_error(fmt::format("'{}' {}", path.string(), why),
                       "make a token with: head -c 32 /dev/urandom | base64 > FILE, and copy it to both hosts");
  };
  // It may be a pipe from a store of secrets, and then its writer may never come.
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file.valid()) throw unusable("cannot be read: " + errno_text(errno));
  const Deadline deadline = Deadline::after(kPatienceWithAPipe);
  std::string bytes;
  for (ssize_t size = -1; size != 0 && bytes.size() <= limits::kMaxTokenBytes;) {
    if (!wait_readable(file.get(), deadline))
      throw unusable("has not come to its end within " + format_time(kPatienceWithAPipe));
    std::array<char, limits::kMaxTokenBytes> piece{};
    size = read(file.get(), piece.data(), piece.size());
    if (size < 0 && errno != EAGAIN) throw unusable("cannot be read: " + errno_text(errno));
    bytes.append(piece.data(), std::max<ssize_t>(size, 0));
  }
  std::string_view text = bytes;
  if (text.size() > limits::kMaxTokenBytes) {
    throw unusable(fmt::format("is longer than a token may be ({})", format_size(limits::kMaxTokenBytes)));
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) throw unusable("is UTF-16 text; save it as UTF-8");
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());

  std::string token;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.empty()) token.append(token.empty() ? "" : "\n").append(line);
  }
  if (token.empty()) throw unusable("is empty");
  return token;
}

std::string Handshake::derive(std::string_view purpose) const {
  // Nonces come off the wire without control characters, so the line breaks keep the parts apart.
  return hmac_hex(token, fmt::format("rackgauge {}\n{}\n{}", purpose, server_nonce, client_nonce));
}

std::string join_proof(std::string_view run_key, std::string_view server_nonce) {
  return hmac_hex(run_key, fmt::format("rackgauge join\n{}", server_nonce));
}

}  // namespace rackgauge::control
