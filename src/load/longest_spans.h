#pragma once

#include <algorithm>
#include <optional>

#include "base/json/fields.h"
#include "base/time.h"

namespace rackgauge {

struct Span {
  Nanos length() const { return end - start; }

  Nanos start = 0;
  Nanos end = 0;
  bool off_cpu = false;  // For a gap: true if the thread was descheduled, false if it was interrupted.
  // Of a gap off the CPU, the part in which the thread was ready to run. None if that was not read.
  std::optional<uint8_t> queued_percent;
  RACKGAUGE_FIELDS(start, end, if_set(off_cpu), not_stored(queued_percent))
};

template <typename TimeOf>
void move_times(std::vector<Span>& spans, TimeOf time_of) {
  for (Span& span : spans) span = {time_of(span.start), time_of(span.end), span.off_cpu, span.queued_percent};
}

struct SpanTotals {
  uint64_t count = 0;
  Nanos time = 0;
};

// Keeps the longest spans that it is given, in memory that it allocates at the start.
class LongestSpans {
 public:
  explicit LongestSpans(size_t capacity) : spans_(capacity) { spans_.clear(); }

  // Nothing that is longer than this has been left out.
  Nanos floor() const { return floor_; }
  const SpanTotals& left_out() const { return left_out_; }

  void add(const Span& span) {
    if (spans_.size() == spans_.capacity()) {
      if (spans_.empty() || span.length() <= spans_.front().length()) {
        return leave_out(span);
      }
      std::ranges::pop_heap(spans_, std::greater(), &Span::length);
      leave_out(spans_.back());
      spans_.pop_back();
    }
    spans_.push_back(span);
    std::ranges::push_heap(spans_, std::greater(), &Span::length);
  }

  // In order of time.
  std::vector<Span> take() {
    std::ranges::sort(spans_, {}, &Span::start);
    spans_.shrink_to_fit();
    return std::move(spans_);
  }

 private:
  void leave_out(const Span& span) {
    floor_ = std::max(floor_, span.length());
    left_out_ = {left_out_.count + 1, left_out_.time + span.length()};
  }

  std::vector<Span> spans_;
  Nanos floor_ = 0;
  SpanTotals left_out_;
};

}  // namespace rackgauge
