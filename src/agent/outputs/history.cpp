#include "agent/outputs/history.h"

#include <cstring>

namespace rackgauge::agent {
namespace {

using sources::Sample;

// A record is its length, and then for each sample: this head, the layout's signature if it is new, the reason, and an
// index and a value for each series that changed.
struct Head {
  std::string_view source;
  Nanos monotonic_ns;
  Nanos unix_ns;
  uint32_t signature_bytes;
  uint32_t values;
  uint32_t changes;
  uint16_t reason_bytes;
  SourceState state;
  bool has_new_layout;
};

using Length = uint32_t;
using Index = uint32_t;

template <typename Value>
void put(const Value& value, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::string_view take_bytes(std::string_view& rest, size_t count) {
  const std::string_view bytes = rest.substr(0, count);
  rest.remove_prefix(count);
  return bytes;
}

template <typename Value>
Value take(std::string_view& rest) {
  Value value{};
  take_bytes(rest, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

void encode(const Sample& sample, const Sample* before, std::string& record) {
  const bool is_new = before == nullptr || before->layout != sample.layout;
  const std::string_view signature = is_new && sample.layout ? std::string_view(sample.layout->signature()) : "";
  const std::string_view reason = std::string_view(sample.reason).substr(0, UINT16_MAX);
  Head head{sample.source,
            sample.monotonic_ns,
            sample.unix_ns,
            static_cast<uint32_t>(signature.size()),
            static_cast<uint32_t>(sample.values.size()),
            0,
            static_cast<uint16_t>(reason.size()),
            sample.state,
            is_new};
  const size_t head_at = record.size();
  record.append(sizeof head, '\0').append(signature).append(reason);
  for (Index index = 0; index < head.values; ++index) {
    if (sample.values[index] == (is_new ? 0 : before->values[index])) continue;
    put(index, record);
    put(sample.values[index], record);
    ++head.changes;
  }
  std::memcpy(&record[head_at], &head, sizeof head);
}

}  // namespace

void History::replay(std::string_view record, ValuesBySource& states, const std::function<void(Sample, bool)>& visit) {
  while (!record.empty()) {
    const auto head = take<Head>(record);
    LastValues& state = states[head.source];
    if (head.has_new_layout)
      state = {std::string(take_bytes(record, head.signature_bytes)), std::vector<double>(head.values)};
    const std::string_view reason = take_bytes(record, head.reason_bytes);
    for (uint32_t change = 0; change < head.changes; ++change) {
      const auto index = take<Index>(record);
      state.values[index] = take<double>(record);
    }
    if (visit)
      visit({head.source, head.state, std::string(reason), head.monotonic_ns, head.unix_ns}, head.has_new_layout);
  }
}

void History::reserve(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  ring_.assign(bytes, '\0');
  start_ = used_ = 0;
  before_ring_.clear();
  newest_.clear();
}

void History::copy_out(size_t offset, size_t bytes, std::string& to) const {
  offset = (start_ + offset) % ring_.size();
  to.assign(ring_, offset, bytes);
  to.append(ring_, 0, bytes - to.size());
}

void History::drop_oldest() {
  copy_out(0, sizeof(Length), dropped_);
  std::string_view length = dropped_;
  const size_t bytes = take<Length>(length);
  copy_out(sizeof(Length), bytes, dropped_);
  replay(dropped_, before_ring_, {});
  start_ = (start_ + sizeof(Length) + bytes) % ring_.size();
  used_ -= sizeof(Length) + bytes;
}

void History::add(const SampleBatch& batch) {
  const std::scoped_lock lock(mutex_);
  if (ring_.empty()) return;
  record_.assign(sizeof(Length), '\0');
  for (const auto& sample : batch) {
    std::shared_ptr<const Sample>& newest = newest_[sample->source];
    // With some slack, so that a late sample does not cost the next one.
    const bool is_close = newest && sample->monotonic_ns - newest->monotonic_ns < kResolution * 3 / 4;
    if (sample->state == SourceState::kAbsent || (is_close && sample->state == newest->state)) continue;
    encode(*sample, newest.get(), record_);
    newest = sample;
  }
  const auto length = static_cast<Length>(record_.size() - sizeof(Length));
  if (length == 0) return;
  std::memcpy(record_.data(), &length, sizeof length);
  while (used_ > 0 && used_ + record_.size() > ring_.size()) drop_oldest();
  if (record_.size() > ring_.size()) return replay(std::string_view(record_).substr(sizeof length), before_ring_, {});
  const size_t end = (start_ + used_) % ring_.size();
  const size_t copied = record_.copy(&ring_[end], ring_.size() - end);
  record_.copy(ring_.data(), record_.size(), copied);
  used_ += record_.size();
}

History::Cursor History::snapshot() const {
  const std::scoped_lock lock(mutex_);
  Cursor cursor;
  if (used_ > 0) copy_out(0, used_, cursor.bytes_);
  cursor.states_ = before_ring_;
  return cursor;
}

SampleBatch History::Cursor::next() {
  SampleBatch batch;
  std::string_view rest = std::string_view(bytes_).substr(at_);
  if (rest.empty()) return batch;
  const auto length = take<Length>(rest);
  at_ += sizeof length + length;
  replay(rest.substr(0, length), states_, [&](Sample sample, bool has_new_layout) {
    const LastValues& state = states_[sample.source];
    std::shared_ptr<const sources::SeriesLayout>& layout = layouts_[sample.source];
    if (has_new_layout || !layout) layout = std::make_shared<const sources::SeriesLayout>(state.signature);
    sample.layout = layout;
    sample.values = state.values;
    batch.push_back(std::make_shared<const Sample>(std::move(sample)));
  });
  return batch;
}

}  // namespace rackgauge::agent
