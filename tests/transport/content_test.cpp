#include "transport/content.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace rackgauge {
namespace {

RC_GTEST_PROP(Content, AnyFlippedBitIsFoundInAnyPiece, ()) {
  const Content content =
      *rc::gen::element(Content::kPattern, Content::kCasOperands, Content::kOnes, Content::kCounter);
  std::vector<std::byte> stream(300);
  fill_content(content, 0, stream);
  const auto start = *rc::gen::inRange<size_t>(0, 100);
  const std::span<std::byte> sge = std::span(stream).subspan(start, *rc::gen::inRange<size_t>(1, 200));
  RC_ASSERT(!find_mismatch(content, start, sge));

  const auto victim = *rc::gen::inRange<size_t>(0, sge.size());
  sge[victim] ^= std::byte{1} << *rc::gen::inRange(0, 8);
  RC_ASSERT(find_mismatch(content, start, sge).value().offset == victim);
}

TEST(Content, ARepeatedMessageIsAMismatch) {
  std::array<std::byte, 64> message{};
  fill_content(Content::kPattern, 0, message);
  EXPECT_TRUE(find_mismatch(Content::kPattern, message.size(), message));
}

}  // namespace
}  // namespace rackgauge
