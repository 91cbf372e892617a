#include "rgp/engine_decoder.h"

namespace rackgauge::rgp {
namespace {

// Beyond this many events, anchors and waves, segments are handed on before more are decoded.
constexpr size_t kMostWaiting = 16'384;

size_t weight(const Segment& segment) { return segment.events.size() + segment.anchors.size() + segment.waves.size(); }

}  // namespace

EngineDecoder::EngineDecoder(const Contents& contents, std::vector<size_t> streams, std::span<StreamTally> tallies,
                             const Retention& retention)
    : contents_(contents),
      streams_(std::move(streams)),
      tallies_(tallies),
      retention_(retention),
      recorder_(tokens_, retention) {}

void EngineDecoder::refill(size_t most, const std::function<void(size_t)>& advanced) {
  size_t held = 0;
  for (const Segment& segment : ready_) held += weight(segment);
  while (has_more() && ready_.size() < most && held < std::min(kMostWaiting, retention_.events / 4)) {
    decode_segment(advanced);
    held += weight(ready_.back());
  }
}

void EngineDecoder::decode_segment(const std::function<void(size_t)>& advanced) {
  Segment& segment = ready_.emplace_back(Segment{.stream = streams_[next_stream_]});
  const Stream& stream = contents_.streams[segment.stream];
  StreamTally& tally = tallies_[segment.stream];

  // Only a bare stream must begin with a header, and what is joined to any stream does.
  const Bytes rest = stream.tokens.substr(offset_);
  const bool begins_with_header = offset_ != 0 || contents_.container == Container::kBareStream;
  Generation generation = *stream.generation;
  if (offset_ != 0) generation = read_stream_header(rest).value_or(StreamHeader()).generation.value_or(generation);
  const bool is_gfx9 = generation == Generation::kGfx9;
  const bool skips = is_gfx9 && (begins_with_header || has_software_header(rest));
  const size_t start = offset_ + (skips ? kStreamHeaderSize : 0);

  Extent extent(stream.tokens.substr(start), skips || !is_gfx9 ? u64(rest, 0) : 0, advanced);
  const bool was_clean = tally.unknown_tokens == 0;
  recorder_.begin(segment, tally);
  const size_t length = is_gfx9 ? decode_gfx9(extent, recorder_) : decode_rdna(generation, extent, recorder_);
  if (was_clean) tally.first_unknown_at += tally.unknown_tokens != 0 ? start : 0;
  tally.ragged = length % kStreamUnit != 0;

  offset_ = start + length;
  if (offset_ == stream.tokens.size()) {
    ++next_stream_;
    offset_ = 0;
  }
}

}  // namespace rackgauge::rgp
