// Records laid out by hand from linux/perf_event.h.
#include "cpu/sample/records.h"

#include <gmock/gmock.h>

namespace rackgauge::cpu {
namespace {

using ::testing::ElementsAre;

uint64_t two_halves(uint32_t first, uint32_t second) { return uint64_t{second} << 32 | first; }

std::vector<uint64_t> record_of(uint32_t type, uint16_t misc, std::vector<uint64_t> words) {
  words.insert(words.begin(), two_halves(type, misc | static_cast<uint32_t>(8 * (words.size() + 1)) << 16));
  return words;
}

std::optional<Record> parsed(std::span<const uint64_t> words, const perf_event_attr& attributes = {}) {
  return parse_record(std::as_bytes(words), attributes);
}

perf_event_attr with_stacks() {
  perf_event_attr attributes{};
  attributes.sample_type =
      PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.read_format = PERF_FORMAT_GROUP | kFormatLost;
  attributes.sample_regs_user = 0b1010;
  return attributes;
}

const std::vector<uint64_t>& whole_sample() {
  static const auto words = record_of(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
                                      {two_halves(7, 8), 1000, 250,      // Thread, time and period.
                                       2, 11, 0, 12, 0,                  // Two members.
                                       1, 0xabc,                         // The callchain.
                                       PERF_SAMPLE_REGS_ABI_64, 21, 22,  // Registers.
                                       24, 31, 32, 0, 16});              // Room for three words, of which two are used.
  return words;
}

TEST(PerfRecords, ASampleHasItsFieldsInTheKernelsOrder) {
  const Record record = parsed(whole_sample(), with_stacks()).value();
  const auto& sample = std::get<SampleRecord>(record.body);
  EXPECT_EQ(std::tuple(record.pid, record.tid, record.time, sample.period), std::tuple(7, 8, 1000, 250U));
  EXPECT_THAT(std::vector(sample.group_words.begin(), sample.group_words.end()), ElementsAre(11, 0, 12, 0));
  EXPECT_EQ(sample.callchain.front(), 0xabcU);
  EXPECT_EQ(sample.user_registers.back(), 22U);
  EXPECT_EQ(sample.user_stack.size(), 16U);
  EXPECT_EQ(sample.user_stack.front(), std::byte{31});
}

TEST(PerfRecords, AKernelThreadHasNeitherRegistersNorAUsedSize) {
  const auto words = record_of(PERF_RECORD_SAMPLE, 0, {0, 1000, 250, 0, 0, PERF_SAMPLE_REGS_ABI_NONE, 0});
  const auto sample = std::get<SampleRecord>(parsed(words, with_stacks()).value().body);
  EXPECT_TRUE(sample.user_registers.empty() && sample.user_stack.empty());
}

TEST(PerfRecords, ASampleThatIsCutShortIsRefused) {
  for (size_t words = 0; words < whole_sample().size(); ++words)
    EXPECT_FALSE(parsed(std::span(whole_sample()).first(words), with_stacks())) << words;
}

TEST(PerfRecords, OtherRecordsEndInTheirThreadAndTime) {
  const auto words =
      record_of(PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
                {two_halves(40, 41), two_halves(7, 8), 1000});
  const Record record = parsed(words).value();
  const auto& change = std::get<SwitchRecord>(record.body);
  EXPECT_TRUE(change.is_out && change.was_preempted);
  EXPECT_EQ(std::tuple(change.other_pid, change.other_tid, record.tid, record.time), std::tuple(40, 41, 8, 1000));
}

TEST(PerfRecords, AMapHasItsInodeAndPath) {
  const auto words = record_of(PERF_RECORD_MMAP2, 0,
                               {two_halves(7, 8), 0x1000, 0x2000, 0x3000, two_halves(254, 0), 99, 1, two_halves(5, 2),
                                0x622f612f /* "/a/b" */, two_halves(7, 8), 1000});
  const auto map = std::get<MapRecord>(parsed(words).value().body);
  EXPECT_EQ(std::tuple(map.start, map.length, map.file_offset, map.inode, map.path),
            std::tuple(0x1000U, 0x2000U, 0x3000U, 99U, "/a/b"));
}

}  // namespace
}  // namespace rackgauge::cpu
