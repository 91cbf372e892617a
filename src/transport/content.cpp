#include "transport/content.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/mix.h"
#include "base/options.h"

namespace rackgauge {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr size_t kWord = sizeof(uint64_t);

uint64_t word_at(Content content, uint64_t index) {
  switch (content) {
    case Content::kPattern:
      return mix(index);
    case Content::kCasOperands:
      return (index + 1) / 2;
    case Content::kOnes:
      return 1;
    case Content::kCounter:
      return index;
  }
  return 0;
}

std::byte byte_at(Content content, uint64_t position) {
  return static_cast<std::byte>(word_at(content, position / kWord) >> (position % kWord * 8));
}

}  // namespace

void fill_content(Content content, uint64_t position, std::span<std::byte> bytes) {
  size_t done = 0;
  for (; done < bytes.size() && (position + done) % kWord != 0; ++done) bytes[done] = byte_at(content, position + done);
  for (; done + kWord <= bytes.size(); done += kWord) {
    const uint64_t word = word_at(content, (position + done) / kWord);
    std::memcpy(&bytes[done], &word, kWord);
  }
  for (; done < bytes.size(); ++done) bytes[done] = byte_at(content, position + done);
}

std::optional<Mismatch> find_mismatch(Content content, uint64_t position, std::span<const std::byte> bytes) {
  std::array<std::byte, 1024> expected;  // Not zeroed: each piece is filled before it is read.
  for (size_t done = 0; done < bytes.size(); done += expected.size()) {
    const auto piece = bytes.subspan(done, std::min(expected.size(), bytes.size() - done));
    fill_content(content, position + done, {expected.data(), piece.size()});
    if (std::memcmp(piece.data(), expected.data(), piece.size()) == 0) continue;
    // Shared memory can change between two looks, so the search stays inside the piece whatever it finds.
    const auto [found, wanted] = std::mismatch(piece.begin(), piece.end() - 1, expected.begin());
    return Mismatch{.offset = done + (found - piece.begin()),
                    .found = static_cast<uint64_t>(*found),
                    .expected = static_cast<uint64_t>(*wanted)};
  }
  return std::nullopt;
}

std::optional<Error> check_content(Content content, uint64_t position, std::span<const std::byte> bytes,
                                   uint64_t bytes_per_op) {
  const std::optional<Mismatch> mismatch = find_mismatch(content, position, bytes);
  if (!mismatch) return std::nullopt;
  const uint64_t at = position + mismatch->offset;
  return verify_error(at / bytes_per_op, at % bytes_per_op, mismatch->found, mismatch->expected);
}

Error verify_error(uint64_t op, uint64_t offset, uint64_t found, uint64_t expected) {
  return Error(fmt::format("{} found corrupt data in operation {} at byte {}: {:#04x} instead of {:#04x}",
                           flag("--verify"), op, offset, found, expected),
               "check the memory of both hosts and everything on the path between them");
}

}  // namespace rackgauge
