#include "bench/remote/remote.h"
#include "support/conversation.h"
#include "support/errors.h"

namespace rackgauge {
namespace {

TEST(PerftestHandshake, AServerThatLeavesInsideItsFirstWordIsSaidToHaveLeft) {
  for (const char* said : {"6", "6.", "6.0", "6.06"}) {
    Conversation conversation(said);
    ASSERT_TRUE(answers_as_perftest(conversation.ours, kSecond));
    EXPECT_THAT(error_of([&] {
                  make_perftest_server(std::move(conversation.ours), PeerKind::kPerftestBandwidth, kSecond)->greet("");
                }),
                HasSubstr("closed the connection"));
  }
}

TEST(PerftestHandshake, OurOwnServerIsKnownByItsFirstByte) {
  EXPECT_FALSE(answers_as_perftest(Conversation("R").ours, kSecond));
}

}  // namespace
}  // namespace rackgauge
