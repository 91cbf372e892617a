#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "rgp/contents.h"
#include "rgp/sqtt/recorder.h"

namespace rackgauge::rgp {

// Decodes the streams of one shader engine, a few segments at a time.
class EngineDecoder {
 public:
  // `tallies` has a place for each stream of `contents`.
  EngineDecoder(const Contents& contents, std::vector<size_t> streams, std::span<StreamTally> tallies,
                const Retention& retention);
  EngineDecoder(const EngineDecoder&) = delete;
  EngineDecoder& operator=(const EngineDecoder&) = delete;

  // Decodes until `most` segments are ready, or as much as may be held. `advanced` hears of the bytes.
  void refill(size_t most, const std::function<void(size_t)>& advanced);

  bool has_more() const { return next_stream_ < streams_.size(); }
  std::deque<Segment>& ready() { return ready_; }
  const TokenTally& tokens() const { return tokens_; }

 private:
  void decode_segment(const std::function<void(size_t)>& advanced);

  const Contents& contents_;
  std::vector<size_t> streams_;
  std::span<StreamTally> tallies_;
  Retention retention_;
  size_t next_stream_ = 0;
  size_t offset_ = 0;
  std::deque<Segment> ready_;
  TokenTally tokens_;
  Recorder recorder_;
};

}  // namespace rackgauge::rgp
