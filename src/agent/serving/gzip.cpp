#include "agent/serving/gzip.h"

#include <cstring>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace rackgauge::agent {
namespace {

// Level 6 makes a page a sixth smaller in three times the time. The window and the tables are small, since each page
// copies them.
constexpr int kGzipLevel = 1;
constexpr int kGzipWindowBits = 13;
constexpr int kGzipMemoryLevel = 6;
// Added to the window's bits, this asks for gzip's header in place of zlib's.
constexpr int kGzipHeader = 16;
constexpr size_t kGzipStep = 16 * kKiB;
// A family that has changed is taken for steady again after at most this many pages.
constexpr unsigned kPagesBeforeResorting = 1000;

// The q-value among a coding's parameters. One that is malformed refuses the coding.
double coding_weight(std::span<const std::string_view> parameters) {
  for (const std::string_view parameter : parameters) {
    if (!parameter.starts_with("q=")) continue;
    const double weight = parse_number<double>(parameter.substr(2)).value_or(0);
    return weight >= 0 && weight <= 1 ? weight : 0;
  }
  return 1;
}

// `start` is deflateInit2() or deflateCopy().
std::shared_ptr<z_stream> open_gzip_stream(const auto& start) {
  auto stream = std::make_unique<z_stream>();
  if (const int code = start(stream.get()); code != Z_OK)
    throw Error(std::string("zlib cannot start: ") + zError(code));
  return {stream.release(), [](z_stream* ended) {
            deflateEnd(ended);
            delete ended;
          }};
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

bool PageCompressor::sort_families(std::string_view page) {
  bool is_new = !after_steady_ || ++pages_ % kPagesBeforeResorting == 0;
  const size_t last_count = families_.size();
  if (is_new) families_.clear();
  size_t count = 0;
  for (; !page.empty(); ++count) {
    constexpr std::string_view kHeading = "\n# HELP ";
    const auto* const next =
        static_cast<const char*>(memmem(page.data(), page.size(), kHeading.data(), kHeading.size()));
    const std::string_view text = next == nullptr ? page : page.substr(0, next + 1 - page.data());
    page.remove_prefix(text.size());
    const size_t hash = std::hash<std::string_view>()(text);
    const bool is_further = count == families_.size();
    Family& family = is_further ? families_.emplace_back(Family{text, hash}) : families_[count];
    is_new = is_new || is_further || (!family.changes && family.hash != hash);
    family = {text, hash, family.changes || family.hash != hash};
  }
  // When a family comes or goes the later ones move, and would all seem to change.
  if (count == last_count) return is_new;
  families_.resize(count);
  for (Family& family : families_) family.changes = false;
  return true;
}

void PageCompressor::deflate_families(bool changes, z_stream& stream, int flush) {
  input_.clear();
  for (const Family& family : families_) input_ += family.changes == changes ? family.text : "";
  stream.next_in = reinterpret_cast<Bytef*>(input_.data());
  stream.avail_in = input_.size();
  // The output grows as it is needed: deflateBound() would ask for six times as much.
  do {
    if (output_.size() - stream.total_out < kGzipStep / 2) output_.resize(output_.size() + kGzipStep);
    stream.next_out = reinterpret_cast<Bytef*>(&output_[stream.total_out]);
    stream.avail_out = output_.size() - stream.total_out;
  } while (deflate(&stream, flush) == Z_OK && stream.avail_out == 0);
}

std::string_view PageCompressor::compress(std::string_view page) {
  if (sort_families(page)) {
    after_steady_.reset();
    const auto steady = open_gzip_stream([](z_stream* stream) {
      return deflateInit2(stream, kGzipLevel, Z_DEFLATED, kGzipWindowBits + kGzipHeader, kGzipMemoryLevel,
                          Z_DEFAULT_STRATEGY);
    });
    deflate_families(false, *steady, Z_SYNC_FLUSH);
    after_steady_ = steady;
  }
  const auto rest = open_gzip_stream([&](z_stream* stream) { return deflateCopy(stream, after_steady_.get()); });
  deflate_families(true, *rest, Z_FINISH);
  return {output_.data(), rest->total_out};
}

}  // namespace rackgauge::agent
