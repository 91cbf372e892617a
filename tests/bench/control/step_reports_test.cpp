#include <rapidcheck.h>

#include "bench/control/messages.h"
#include "bench/limits.h"
#include "support/errors.h"

namespace rackgauge::control {
namespace {

Measurement sample() {
  Histogram histogram;
  histogram.record(7, 3);
  histogram.record(kHour, 1ULL << 40);
  const Distribution times = histogram.take();
  Measurement measurement{.workers = {{.outcome = {.ops = 9, .offered_for = kSecond}, .latencies = {.lag = times}}}};
  WorkerMeasurement& worker = measurement.workers.front();
  worker.gaps = {.spans = {{5, 50, true}}, .worked = 7};
  worker.sample.ops = {{1, 2, 60, 1, true, 2.5}};
  worker.trace = {{1, 60}, {70, 75}};
  measurement.series.add(300 * kMillisecond, 9, times);
  return measurement;
}

TEST(StepReports, KeepsCountsTimesAndIntervals) {
  const Measurement read = decode_measurement(encode_measurement(sample()));
  const WorkerMeasurement& worker = read.workers.at(0);
  EXPECT_EQ(std::pair(worker.outcome.ops, worker.outcome.offered_for), std::pair(uint64_t{9}, kSecond));
  EXPECT_TRUE(worker.latencies.lag.moments().sum == (Uint128{kHour} << 40) + 21);
  EXPECT_EQ(read.series.so_far().at(3).response.min(), 7);
  EXPECT_TRUE(worker.at_server);
  EXPECT_EQ(std::tuple(worker.gaps.spans.at(0).end, worker.gaps.worked, worker.trace.at(1).done),
            std::tuple(50, 7, 75));
  EXPECT_EQ(std::pair(worker.sample.ops.at(0).done, worker.sample.ops.at(0).weight), std::pair(Nanos{60}, 2.5));
}

TEST(StepReports, ADamagedOneIsRefusedOrReadsBackTheSame) {
  const std::string sound = encode_measurement(sample());
  EXPECT_THAT(error_of([&] { decode_measurement(sound.substr(0, sound.size() - 1)); }), HasSubstr("malformed"));
  EXPECT_TRUE(rc::check([&] {
    std::string damaged = sound;
    damaged[*rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, sound.size()))] =
        *rc::gen::element('/', '9', ' ', 'A');
    std::string again;
    try {
      again = encode_measurement(decode_measurement(damaged));
    } catch (const Error&) {
      return;
    }
    RC_ASSERT(encode_measurement(decode_measurement(again)) == again);
  }));
}

TEST(StepReports, FiguresMustAgreeWithTheirHistogram) {
  // No workers, and one interval. Its buckets hold three samples of 5 ns.
  const auto read = [](const char* sum, const char* count, const char* min, const char* max) {
    return decode_measurement(fmt::format(
        R"({{"intervals": [{{"ops": 3, "response": {{"sum_low": {}, "count": {}, "min": {}, "max": {}, "buckets": "CQY="}}}}]}})",
        sum, count, min, max));
  };
  EXPECT_EQ(read("15", "3", "5", "5").series.so_far().at(0).response.mean(), 5);
  for (const auto& bad : std::initializer_list<std::array<const char*, 4>>{{"20", "4", "5", "5"},
                                                                           {"16", "3", "5", "5"},
                                                                           {"18", "3", "6", "6"},
                                                                           {"15", "3x", "5", "5"},
                                                                           {"15", "3", "5", "9223372036854775807"}})
    EXPECT_THAT(error_of([&] { read(bad[0], bad[1], bad[2], bad[3]); }), HasSubstr("malformed")) << bad[0];
}

TEST(StepReports, TimesAndListsAreBounded) {
  std::string crowd = R"({"workers": [{})";
  for (unsigned worker = 0; worker < limits::kMaxThreads; ++worker) crowd += ",{}";
  for (const std::string& text : {crowd + "]}", std::string(R"({"workers": [{"behind": -1}]})"),
                                  std::string(R"({"intervals": [{"start": 9223372036854775807}]})")})
    EXPECT_THAT(error_of([&] { decode_measurement(text); }), HasSubstr("malformed")) << text.substr(0, 80);
}

TEST(StepReports, CountersAndGapsKeepTheirValuesButNoControlCharacters) {
  const EndStats sent{{{.name = "cpu_ns", .total = 5, .reason = "\xC3\xA9\x1b[2J", .intervals = {2, std::nullopt}}},
                      {{.spans = {{-10, 5000, true}}, .floor = 1}}};
  const EndStats read = decode_stats(encode_stats(sent));
  EXPECT_EQ(read.counters.at(0).reason, "\xC3\xA9?[2J");
  EXPECT_EQ(read.counters.at(0).intervals, sent.counters[0].intervals);
  const Span span = read.gaps.at(0).spans.at(0);
  EXPECT_EQ(std::tuple(span.start, span.end, span.off_cpu, read.gaps[0].floor), std::tuple(-10, 5000, true, 1));
}

}  // namespace
}  // namespace rackgauge::control
