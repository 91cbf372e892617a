#include "rgp/sqtt/recorder.h"

namespace rackgauge::rgp {
namespace {

// gfx12's counter moves in steps of about 8 ticks, so closer anchors would give rates that are mostly noise.
constexpr uint64_t kLeastAnchorGap = 128;
constexpr size_t kUsualAnchors = 48;

}  // namespace

void Recorder::begin(Segment& segment, StreamTally& tally) {
  segment_ = &segment;
  tally_ = &tally;
  waiting_ = 0;
  anchor_gap_ = kLeastAnchorGap;
  stalled_since_ = {};
  markers_.begin(segment, tally, retention_.events);
}

void Recorder::finish(Cycle now) {
  for (unsigned key = 0; resident_count_ != 0; ++key) {
    if (resident_[key / 64] == 0) key += 63 - key % 64;
    if (is_resident(key)) retire(now, key, false);
  }
  markers_.finish(now);
  std::vector<Anchor>& anchors = segment_->anchors;
  if (anchors.size() > 2 && anchors.back().ticks - anchors.end()[-2].ticks < anchor_gap_) {
    anchors.erase(anchors.end() - 2);
  }
  segment_->last_cycle = now;
  tally_->last_cycle += now;
  ++tally_->traces;
}

void Recorder::begin_stall(Cycle now, StallKind kind) {
  if (!stalled_since_[kind]) stalled_since_[kind] = now;
}

void Recorder::end_stall(Cycle now, StallKind kind) {
  if (const std::optional<Cycle> since = std::exchange(stalled_since_[kind], std::nullopt)) {
    tokens_.stalls[kind].add(*since, now);
  }
}

// The last anchor is provisional: later ones replace it until it is far enough from the one before.
void Recorder::real_time(Cycle now, uint64_t counter, unsigned counter_bits) {
  std::vector<Anchor>& anchors = segment_->anchors;
  if (anchors.empty()) {
    segment_->counter_bits = counter_bits;
    anchors.reserve(kUsualAnchors);
    anchors.push_back({now, counter});
    return;
  }
  const uint64_t step = bits(counter - anchors.back().ticks, counter_bits - 1, 0);
  const Anchor anchor{now, anchors.back().ticks + step};
  if (now <= anchors.back().cycle || anchor.ticks <= anchors.back().ticks || bit(step, counter_bits - 1)) return;
  if (anchors.size() > 1 && anchors.back().ticks - anchors.end()[-2].ticks < anchor_gap_) anchors.pop_back();
  if (anchors.size() >= retention_.anchors) {
    for (size_t index = 0; 2 * index < anchors.size(); ++index) anchors[index] = anchors[2 * index];
    anchors.resize((anchors.size() + 1) / 2);
    anchor_gap_ = std::max(anchor_gap_, (anchor.ticks - anchors.front().ticks) / anchors.size());
  }
  anchors.push_back(anchor);
}

void Recorder::lose_tokens(Cycle now) {
  ++tally_->losses;
  segment_->has_gaps = true;
  markers_.lose_tokens();
  waiting_ = 0;
  if (retention_.waves) segment_->losses.push_back(now);
}

void Recorder::unknown_token(size_t offset) {
  segment_->has_gaps = true;
  if (tally_->unknown_tokens++ == 0) tally_->first_unknown_at = offset;
}

}  // namespace rackgauge::rgp
