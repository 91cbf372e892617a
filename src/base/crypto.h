#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rackgauge {

// 128 unpredictable bits as 32 hexadecimal digits.
std::string random_hex();

// HMAC-SHA-256 in hexadecimal.
std::string hmac_hex(std::string_view key, std::string_view message);

// Takes the same time wherever the two differ.
bool secrets_equal(std::string_view a, std::string_view b);

std::string to_base64(std::span<const unsigned char> bytes);
// Throws if the text is not base64.
std::vector<unsigned char> from_base64(std::string_view text);

}  // namespace rackgauge
