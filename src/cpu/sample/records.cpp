#include "cpu/sample/records.h"

#include <bit>
#include <cstring>

namespace rackgauge::cpu {
namespace {

// Reads past the end give 0 or nothing, and are remembered.
class RecordCursor {
 public:
  explicit RecordCursor(std::span<const std::byte> bytes) : rest_(bytes) {}

  bool is_cut_short() const { return is_cut_short_; }

  std::span<const std::byte> bytes(uint64_t count) {
    if (count > rest_.size()) {
      is_cut_short_ = true;
      return {};
    }
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }

  template <typename Value>
  Value next() {
    Value value{};
    if (const std::span<const std::byte> taken = bytes(sizeof value); !taken.empty())
      std::memcpy(&value, taken.data(), sizeof value);
    return value;
  }

  // The kernel pads every field to 8 bytes, so words are aligned in any record that it wrote.
  std::span<const uint64_t> words(uint64_t count) {
    const std::span<const std::byte> taken = bytes(std::min<uint64_t>(count, UINT16_MAX) * sizeof(uint64_t));
    is_cut_short_ |= reinterpret_cast<uintptr_t>(taken.data()) % alignof(uint64_t) != 0;
    if (is_cut_short_) return {};
    return {reinterpret_cast<const uint64_t*>(taken.data()), count};
  }

  // Up to the first NUL of all that is left.
  std::string_view text() {
    const std::span<const std::byte> taken = bytes(rest_.size());
    const std::string_view padded(reinterpret_cast<const char*>(taken.data()), taken.size());
    return padded.substr(0, padded.find('\0'));
  }

 private:
  std::span<const std::byte> rest_;
  bool is_cut_short_ = false;
};

void read_thread_and_time(RecordCursor& cursor, Record& record) {
  record.pid = cursor.next<pid_t>();
  record.tid = cursor.next<pid_t>();
  record.time = cursor.next<Nanos>();
}

void read_sample(RecordCursor& cursor, const perf_event_attr& attributes, Record& record) {
  const auto has = [&](uint64_t field) { return (attributes.sample_type & field) != 0; };
  SampleRecord& sample = record.body.emplace<SampleRecord>();
  read_thread_and_time(cursor, record);
  if (has(PERF_SAMPLE_PERIOD)) sample.period = cursor.next<uint64_t>();
  if (has(PERF_SAMPLE_READ))
    sample.group_words = cursor.words(cursor.next<uint64_t>() * ((attributes.read_format & kFormatLost) != 0 ? 2 : 1));
  if (has(PERF_SAMPLE_CALLCHAIN)) sample.callchain = cursor.words(cursor.next<uint64_t>());
  if (has(PERF_SAMPLE_RAW)) sample.raw = cursor.bytes(cursor.next<uint32_t>());
  if (has(PERF_SAMPLE_REGS_USER)) sample.registers_abi = cursor.next<uint64_t>();
  if (sample.registers_abi != PERF_SAMPLE_REGS_ABI_NONE)
    sample.user_registers = cursor.words(std::popcount(uint64_t{attributes.sample_regs_user}));
  if (!has(PERF_SAMPLE_STACK_USER)) return;
  const std::span<const std::byte> room = cursor.bytes(cursor.next<uint64_t>());
  if (!room.empty()) sample.user_stack = room.first(std::min<uint64_t>(cursor.next<uint64_t>(), room.size()));
}

MapRecord read_map(RecordCursor& cursor) {
  cursor.bytes(2 * sizeof(pid_t));
  MapRecord map{cursor.next<uint64_t>(), cursor.next<uint64_t>(), cursor.next<uint64_t>()};
  cursor.next<uint64_t>();  // The device.
  map.inode = cursor.next<uint64_t>();
  cursor.words(2);  // The inode's generation, the protection and the flags.
  map.path = cursor.text();
  return map;
}

// Returns whether the type is one of ours.
bool read_body(RecordCursor& cursor, const perf_event_header& header, Record& record) {
  const auto has = [&](uint16_t bit) { return (header.misc & bit) != 0; };
  switch (header.type) {
    case PERF_RECORD_SWITCH:
      record.body = SwitchRecord{has(PERF_RECORD_MISC_SWITCH_OUT), has(PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)};
      return true;
    case PERF_RECORD_SWITCH_CPU_WIDE:
      record.body = SwitchRecord{has(PERF_RECORD_MISC_SWITCH_OUT), has(PERF_RECORD_MISC_SWITCH_OUT_PREEMPT),
                                 cursor.next<pid_t>(), cursor.next<pid_t>()};
      return true;
    case PERF_RECORD_MMAP2:
      record.body = read_map(cursor);
      return true;
    case PERF_RECORD_COMM:
      record.body =
          NameRecord{cursor.next<pid_t>(), cursor.next<pid_t>(), cursor.text(), has(PERF_RECORD_MISC_COMM_EXEC)};
      return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
      record.body = TaskRecord{header.type == PERF_RECORD_EXIT, cursor.next<pid_t>(), cursor.next<pid_t>(),
                               cursor.next<pid_t>(), cursor.next<pid_t>()};
      return true;
    case PERF_RECORD_LOST:
      cursor.next<uint64_t>();  // The event's id.
      record.body = LostRecord{cursor.next<uint64_t>()};
      return true;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
      record.body = ThrottleRecord{header.type == PERF_RECORD_THROTTLE};
      return true;
    default:
      return false;
  }
}

}  // namespace

std::optional<Record> parse_record(std::span<const std::byte> bytes, const perf_event_attr& attributes) {
  Record record;
  RecordCursor cursor(bytes);
  const auto header = cursor.next<perf_event_header>();
  if (header.type == PERF_RECORD_SAMPLE) {
    read_sample(cursor, attributes, record);
    return cursor.is_cut_short() ? std::nullopt : std::optional(record);
  }
  // Every other record ends in the thread and the time.
  constexpr size_t kEnding = 2 * sizeof(uint64_t);
  if (bytes.size() < sizeof header + kEnding) return std::nullopt;
  RecordCursor body(cursor.bytes(bytes.size() - sizeof header - kEnding));
  read_thread_and_time(cursor, record);
  return read_body(body, header, record) && !body.is_cut_short() ? std::optional(record) : std::nullopt;
}

}  // namespace rackgauge::cpu
