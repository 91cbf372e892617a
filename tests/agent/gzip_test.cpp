#include "agent/serving/gzip.h"

#include <gtest/gtest.h>
#include <zlib.h>

#include "base/mix.h"

namespace rackgauge::agent {
namespace {

TEST(Gzip, IsChosenByTheClientsWeights) {
  for (const char* header : {"gzip", "GZip", "x-gzip", "*", "deflate, gzip, br", "gzip ; Q=0.001", ",,gzip,",
                             "gzip;q=1.0, identity; q=0.5, *;q=0", "identity, gzip", "identity;q=0, *;q=0.1"})
    EXPECT_TRUE(prefers_gzip(header)) << header;
  for (const char* header : {"", "identity", "br, zstd", "gzipped", "gzip;q=0", "gzip;q=0.000, *", "*;q=0",
                             "gzip;q=0.5, identity", "gzip;q=0.5, *", "gzip;q=", "gzip;q=nan", "gzip;q=2", ";"})
    EXPECT_FALSE(prefers_gzip(header)) << header;
}

TEST(Gzip, EachPageStandsAlone) {
  GzipCompressor compressor;
  for (const size_t size : {0, 100'000, 10, 16'361, 16'384}) {
    std::string page(size, '\0');
    for (size_t index = 0; index < size; ++index) page[index] = static_cast<char>(mix(index));
    std::string packed(compressor.compress(page));
    std::string unpacked(size + 1, '\0');
    z_stream stream{.next_in = reinterpret_cast<Bytef*>(packed.data()),
                    .avail_in = static_cast<uInt>(packed.size()),
                    .next_out = reinterpret_cast<Bytef*>(unpacked.data()),
                    .avail_out = static_cast<uInt>(unpacked.size())};
    ASSERT_EQ(inflateInit2(&stream, 16 + MAX_WBITS), Z_OK);
    EXPECT_EQ(inflate(&stream, Z_FINISH), Z_STREAM_END);
    EXPECT_EQ(stream.avail_in, 0U);
    EXPECT_EQ(unpacked.substr(0, stream.total_out), page);
    inflateEnd(&stream);
  }
}

}  // namespace
}  // namespace rackgauge::agent
