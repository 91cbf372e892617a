#pragma once

#include <zlib.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace rackgauge::agent {

// Whether a client with this Accept-Encoding likes gzip at least as well as plain text, by RFC 9110, 12.5.3.
bool prefers_gzip(std::string_view accept_encoding);

// Compresses one page of metrics after another. Most families stay the same from page to page, as limits, names and
// errors that never happen do, and their order means nothing. So those go first, and are compressed only once.
class PageCompressor {
 public:
  // A whole gzip stream of the page's families, which lasts until the next call.
  std::string_view compress(std::string_view page);

 private:
  struct Family {
    std::string_view text;  // In the page that is being compressed.
    size_t hash = 0;
    bool changes = false;
  };

  // Returns whether the steady families are other than they were.
  bool sort_families(std::string_view page);
  void deflate_families(bool changes, z_stream& stream, int flush);

  std::vector<Family> families_;
  unsigned pages_ = 0;
  std::shared_ptr<z_stream> after_steady_;  // zlib's state once it has had the steady families.
  std::string output_;                      // It begins with what they became.
  std::string input_;
};

}  // namespace rackgauge::agent
