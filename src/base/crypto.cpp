#include "base/crypto.h"

#include <fmt/format.h>
#include <sodium.h>

#include <array>

#include "base/error.h"

namespace rackgauge {
namespace {

void initialise_sodium() {
  if (sodium_init() < 0) throw Error("cannot initialise libsodium");
}

const unsigned char* unsigned_data(std::string_view text) {
  // libsodium takes no null pointer, even with a length of zero.
  return reinterpret_cast<const unsigned char*>(text.empty() ? "" : text.data());
}

std::string to_hex(std::span<const unsigned char> bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

}  // namespace

std::string random_hex() {
  initialise_sodium();
  std::array<unsigned char, 16> bytes{};
  randombytes_buf(bytes.data(), bytes.size());
  return to_hex(bytes);
}

std::string hmac_hex(std::string_view key, std::string_view message) {
  initialise_sodium();
  crypto_auth_hmacsha256_state state;
  std::array<unsigned char, crypto_auth_hmacsha256_BYTES> digest{};
  crypto_auth_hmacsha256_init(&state, unsigned_data(key), key.size());
  crypto_auth_hmacsha256_update(&state, unsigned_data(message), message.size());
  crypto_auth_hmacsha256_final(&state, digest.data());
  return to_hex(digest);
}

bool secrets_equal(std::string_view a, std::string_view b) {
  return a.size() == b.size() && sodium_memcmp(unsigned_data(a), unsigned_data(b), a.size()) == 0;
}

std::string to_base64(std::span<const unsigned char> bytes) {
  std::string text(sodium_base64_encoded_len(bytes.size(), sodium_base64_VARIANT_ORIGINAL), '\0');
  sodium_bin2base64(text.data(), text.size(), bytes.data(), bytes.size(), sodium_base64_VARIANT_ORIGINAL);
  text.pop_back();  // The terminating NUL.
  return text;
}

std::vector<unsigned char> from_base64(std::string_view text) {
  std::vector<unsigned char> bytes(text.size() + 1);
  size_t length = 0;
  if (sodium_base642bin(bytes.data(), bytes.size(), text.data(), text.size(), nullptr, &length, nullptr,
                        sodium_base64_VARIANT_ORIGINAL) != 0) {
    throw Error("the other end sent damaged base64");
  }
  bytes.resize(length);
  return bytes;
}

}  // namespace rackgauge
