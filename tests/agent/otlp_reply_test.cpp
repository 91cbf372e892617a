#include "agent/outputs/otlp_reply.h"

#include <gmock/gmock.h>

#include "agent/limits.h"

namespace rackgauge::agent {
namespace {

using testing::EndsWith;

// A short string or message, as protobuf's encoding has it.
std::string wire_field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

ExportResult answered(long status, const std::string& body, const char* type = "application/x-protobuf") {
  return read_otlp_reply({status, type, body}, 10, {});
}

TEST(OtlpReply, AnEmptyAnswerOrPartialSuccessIsFullSuccess) {
  for (const ExportResult& result : {answered(200, ""), answered(204, "", ""), answered(200, wire_field(1, "")),
                                     answered(200, wire_field(9, "a field of the future"))}) {
    EXPECT_EQ(result.problem + result.warning, "");
    EXPECT_EQ(result.rejected_points, 0U);
  }
}

TEST(OtlpReply, RejectedPointsAreCountedAndNeverRetried) {
  const ExportResult some = answered(200, wire_field(1, "\x08\x03" + wire_field(2, "too old")));
  EXPECT_EQ(some.rejected_points, 3U);
  EXPECT_EQ(some.problem, "");
  EXPECT_THAT(some.warning, EndsWith("too old"));
  EXPECT_FALSE(some.retry_after);

  const ExportResult all = answered(200, wire_field(1, "\x08\x7f"));
  EXPECT_EQ(all.rejected_points, 10U);
  EXPECT_NE(all.problem, "");
  EXPECT_FALSE(all.retry_after);

  EXPECT_EQ(answered(200, wire_field(1, "\x08" + std::string(9, '\xff') + "\x01")).rejected_points, 0U);
  EXPECT_THAT(answered(200, wire_field(1, wire_field(2, "upgrade"))).warning, EndsWith("upgrade"));
}

TEST(OtlpReply, ProtobufThatBeginsLikeAPageIsStillRead) {
  const std::string body = wire_field(1, "\x08\x03" + wire_field(2, std::string(56, 'x')));
  ASSERT_TRUE(body.starts_with("\n<"));
  EXPECT_EQ(answered(200, body, "").rejected_points, 3U);
}

TEST(OtlpReply, APageIsNoDeliveryButAGatewaysWordIs) {
  EXPECT_THAT(answered(200, "<html><TITLE>Sign in</TITLE>", "text/html").problem, EndsWith(": Sign in"));
  EXPECT_NE(answered(200, "\n<!DOCTYPE html>", "").problem, "");
  EXPECT_NE(answered(200, "\x0a\x7f cut short").problem, "");
  const ExportResult json = answered(200, "{}", "application/json");
  EXPECT_EQ(json.problem, "");
  EXPECT_THAT(json.warning, EndsWith("{}"));
}

TEST(OtlpReply, AnErrorsBodySaysWhy) {
  const std::string violation = wire_field(1, wire_field(1, "name") + wire_field(2, "too long"));
  const std::string detail = wire_field(1, "type.googleapis.com/google.rpc.BadRequest") + wire_field(2, violation);
  EXPECT_THAT(answered(400, "\x08\x03" + wire_field(2, "bad") + wire_field(3, detail)).problem,
              EndsWith("400: bad; name: too long"));
  EXPECT_THAT(answered(400, "\x08\x03").problem, EndsWith("400"));
  EXPECT_THAT(answered(502, "no healthy\r\n  upstream\n", "text/plain").problem, EndsWith(": no healthy upstream"));
  EXPECT_THAT(answered(500, "mislabelled").problem, EndsWith(": mislabelled"));
}

TEST(OtlpReply, OnlyFourStatusesAreRetried) {
  std::vector<long> retried;
  for (long status = 100; status < 600; ++status) {
    if (answered(status, "").retry_after) retried.push_back(status);
  }
  EXPECT_THAT(retried, testing::ElementsAre(429, 502, 503, 504));
  const auto pause = [](int64_t seconds) { return read_otlp_reply({503, "", "", seconds}, 1, {}).retry_after; };
  EXPECT_EQ(pause(7), 7 * kSecond);
  EXPECT_EQ(pause(INT64_MIN), 0);
  EXPECT_EQ(pause(INT64_MAX), kDay);
}

TEST(OtlpReply, AQuoteIsShortSafeAndWithoutSecrets) {
  const std::vector<std::string> secrets = {"", "hunter22"};
  EXPECT_EQ(log_excerpt("a\x1b[2J\nBearer hunter22!", secrets), "a?[2J Bearer ***!");
  const std::string filler(limits::kQuotedBytes - 4, 'x');
  EXPECT_EQ(log_excerpt(filler + "hunter22 and more", secrets), filler + "*** ...");
}

}  // namespace
}  // namespace rackgauge::agent
