#include "agent/outputs/otlp_request.h"

#include <gmock/gmock.h>

#include <cmath>
#include <protozero/pbf_reader.hpp>

namespace rackgauge::agent {
namespace {

// The messages at the end of a path of field numbers.
std::vector<protozero::pbf_reader> messages_at(const std::string& bytes, std::initializer_list<uint32_t> path) {
  std::vector<protozero::pbf_reader> messages = {protozero::pbf_reader(bytes)};
  for (const uint32_t number : path) {
    for (protozero::pbf_reader parent : std::exchange(messages, {})) {
      while (parent.next(number)) messages.push_back(parent.get_message());
    }
  }
  return messages;
}

class OtlpCounters : public testing::Test {
 protected:
  // Encodes one counter for each device, and gives each point as "START-TIME VALUE".
  std::vector<std::string> send(Nanos time, const std::map<std::string, double>& devices, bool arrives = true) {
    std::string signature;
    const auto sample = std::make_shared<sources::Sample>(
        sources::Sample{.source = "disks", .monotonic_ns = time + clock_set_back_, .unix_ns = time});
    for (const auto& [device, value] : devices) {
      sources::SeriesLayout::pack({"reads_total", MetricType::kCounter, ""},
                                  std::array{sources::Label{"device", device}}, signature);
      sample->values.push_back(value);
    }
    if (!layout_ || layout_->signature() != signature) layout_ = std::make_shared<sources::SeriesLayout>(signature);
    sample->layout = layout_;
    const OtlpRequest request = encoder_.encode({sample});
    if (arrives) encoder_.mark_delivered();

    EXPECT_LE(messages_at(request.body, {1, 2, 2}).size(), 1U);
    std::vector<std::string> points;
    for (protozero::pbf_reader point : messages_at(request.body, {1, 2, 2, 7, 1})) {
      std::string& text = points.emplace_back();
      if (point.next(2)) text += fmt::format("{}", point.get_fixed64());
      if (point.next(3)) text += fmt::format("-{}", point.get_fixed64());
      if (point.next(4)) text += fmt::format(" {}", point.get_double());
      if (point.next(8) && point.get_uint32() == 1) text += " gone";
    }
    EXPECT_EQ(request.points, points.size());
    return points;
  }

  void set_clock_back(Nanos time) { clock_set_back_ = time; }

 private:
  Nanos clock_set_back_ = 0;
  OtlpEncoder encoder_{"node7", 0};
  std::shared_ptr<const sources::SeriesLayout> layout_;
};

using testing::ElementsAre;

TEST_F(OtlpCounters, StartWhenFirstSeenAndAgainWhenTheyFall) {
  EXPECT_THAT(send(10, {{"a", 5}, {"b", 5}}), ElementsAre("10-10 5", "10-10 5"));
  EXPECT_THAT(send(20, {{"a", 5}, {"b", 4}}), ElementsAre("10-20 5", "20-20 4"));
  EXPECT_THAT(send(30, {{"a", 6}, {"b", 9}}), ElementsAre("10-30 6", "20-30 9"));
  set_clock_back(25);
  EXPECT_THAT(send(15, {{"a", 7}, {"b", 9}}), ElementsAre("15-15 7", "15-15 9"));
}

TEST_F(OtlpCounters, KeepTheirStartsWhileOthersComeAndGo) {
  send(10, {{"b", 5}, {"c", 6}});
  EXPECT_THAT(send(20, {{"a", 1}, {"b", 7}}), ElementsAre("20-20 1", "10-20 7", "10-20 nan gone"));
  EXPECT_THAT(send(30, {}), ElementsAre("20-30 nan gone", "10-30 nan gone"));
  EXPECT_THAT(send(40, {}), ElementsAre());
  EXPECT_THAT(send(50, {{"b", 8}}), ElementsAre("50-50 8"));
}

TEST_F(OtlpCounters, ALostRequestChangesNothing) {
  send(10, {{"a", 5}}, false);
  EXPECT_THAT(send(20, {{"a", 6}}), ElementsAre("20-20 6"));
  send(30, {}, false);
  EXPECT_THAT(send(40, {}), ElementsAre("20-40 nan gone"));
}

TEST_F(OtlpCounters, AReadThatEndsAfterItWasDeclaredStaleIsNotOutOfOrder) {
  send(10, {{"a", 5}});
  send(30, {});
  EXPECT_THAT(send(20, {{"a", 6}}), ElementsAre("1000030-1000030 6"));
}

TEST_F(OtlpCounters, ValuesThatAreNotFinitePass) {
  EXPECT_THAT(send(10, {{"a", INFINITY}, {"b", NAN}}), ElementsAre("10-10 inf", "10-10 nan"));
}

}  // namespace
}  // namespace rackgauge::agent
