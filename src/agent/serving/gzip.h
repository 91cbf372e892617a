#pragma once

#include <zlib.h>

#include <memory>
#include <string>
#include <string_view>

namespace rackgauge::agent {

// Whether a client with this Accept-Encoding likes gzip at least as well as plain text, by RFC 9110, 12.5.3.
bool prefers_gzip(std::string_view accept_encoding);

// Compresses one page after another. It keeps zlib's tables, so that a page costs no allocation or page fault.
class GzipCompressor {
 public:
  // A whole gzip stream, which lasts until the next call.
  std::string_view compress(std::string_view text);

 private:
  std::shared_ptr<z_stream> stream_;  // Made on first use.
  std::string output_;
};

}  // namespace rackgauge::agent
