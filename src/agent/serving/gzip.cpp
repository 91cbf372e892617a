#include "agent/serving/gzip.h"

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace rackgauge::agent {
namespace {

// Level 6 makes a page a sixth smaller in three times the time. A smaller window is slower, since zlib rewrites its
// hash table each time that the window slides.
constexpr int kGzipLevel = 1;
constexpr int kGzipWindowBits = 15;
constexpr int kGzipMemoryLevel = 7;
// Added to the window's bits, this asks for gzip's header in place of zlib's.
constexpr int kGzipHeader = 16;
constexpr size_t kGzipStep = 16 * kKiB;

// The q-value among a coding's parameters. One that is malformed refuses the coding.
double coding_weight(std::span<const std::string_view> parameters) {
  for (const std::string_view parameter : parameters) {
    if (!parameter.starts_with("q=")) continue;
    const double weight = parse_number<double>(parameter.substr(2)).value_or(0);
    return weight >= 0 && weight <= 1 ? weight : 0;
  }
  return 1;
}

std::shared_ptr<z_stream> open_gzip_stream() {
  std::shared_ptr<z_stream> stream(new z_stream{}, [](z_stream* ended) {
    deflateEnd(ended);
    delete ended;
  });
  const int code = deflateInit2(stream.get(), kGzipLevel, Z_DEFLATED, kGzipWindowBits + kGzipHeader, kGzipMemoryLevel,
                                Z_DEFAULT_STRATEGY);
  if (code != Z_OK) throw Error(std::string("zlib cannot start: ") + zError(code));
  return stream;
}

}  // namespace

bool prefers_gzip(std::string_view accept_encoding) {
  std::optional<double> gzip;
  std::optional<double> identity;
  double others = 0;
  const std::string lower = to_lower(accept_encoding);
  for (const std::string_view item : split(lower, ',')) {
    const std::vector<std::string_view> parts = split(item, ';');
    const double weight = coding_weight(std::span(parts).subspan(1));
    if (parts[0] == "gzip" || parts[0] == "x-gzip") gzip = weight;
    if (parts[0] == "identity") identity = weight;
    if (parts[0] == "*") others = weight;
  }
  return gzip.value_or(others) > 0 && gzip.value_or(others) >= identity.value_or(others);
}

std::string_view GzipCompressor::compress(std::string_view text) {
  if (!stream_) stream_ = open_gzip_stream();
  z_stream& stream = *stream_;
  deflateReset(&stream);
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(text.data()));
  stream.avail_in = text.size();
  // The output grows as it is needed: deflateBound() would ask for six times as much.
  do {
    if (stream.total_out == output_.size()) output_.resize(output_.size() + kGzipStep);
    stream.next_out = reinterpret_cast<Bytef*>(&output_[stream.total_out]);
    stream.avail_out = output_.size() - stream.total_out;
  } while (deflate(&stream, Z_FINISH) == Z_OK);
  return {output_.data(), stream.total_out};
}

}  // namespace rackgauge::agent
