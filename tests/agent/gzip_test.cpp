#include "agent/serving/gzip.h"

#include <fmt/format.h>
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

std::string gunzip(std::string packed) {
  std::string unpacked(1'000'000, '\0');
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(packed.data()),
                  .avail_in = static_cast<uInt>(packed.size()),
                  .next_out = reinterpret_cast<Bytef*>(unpacked.data()),
                  .avail_out = static_cast<uInt>(unpacked.size())};
  EXPECT_EQ(inflateInit2(&stream, 16 + MAX_WBITS), Z_OK);
  EXPECT_EQ(inflate(&stream, Z_FINISH), Z_STREAM_END);
  EXPECT_EQ(stream.avail_in, 0U);
  unpacked.resize(stream.total_out);
  inflateEnd(&stream);
  return unpacked;
}

TEST(Gzip, EachPageStandsAlone) {
  PageCompressor compressor;
  for (const size_t size : {0, 100'000, 10, 16'361, 16'384, 100'000, 0, 0}) {
    std::string page(size, '\0');
    for (size_t index = 0; index < size; ++index) page[index] = static_cast<char>(mix(index));
    EXPECT_EQ(gunzip(std::string(compressor.compress(page))), page);
  }
}

TEST(Gzip, EveryPageHasItsOwnValuesWhileFamiliesChangeComeAndGo) {
  PageCompressor compressor;
  std::array<uint64_t, 12> values{};
  for (uint64_t round = 0; round < 1100; ++round) {
    // The first three change often, and the others seldom. A family is there unless its value is a multiple of 5.
    values[mix(round) % (round % 20 == 0 ? values.size() : 3)] += round % 7 == 0 ? 1 : 5;
    std::vector<std::string> families;
    std::string page;
    for (size_t index = 0; index < values.size(); ++index) {
      if (values[index] % 5 != 0)
        page += families.emplace_back(fmt::format("# HELP f{0} Text\nf{0} {1}\n", index, values[index]));
    }
    const std::string unpacked = gunzip(std::string(compressor.compress(page)));
    ASSERT_EQ(unpacked.size(), page.size()) << round;
    for (const std::string& family : families) ASSERT_NE(unpacked.find(family), std::string::npos) << round;
  }
}

}  // namespace
}  // namespace rackgauge::agent
