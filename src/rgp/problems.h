// The rules that a capture can break.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rackgauge/rgp.h"

namespace rackgauge::rgp {

struct Rule {
  enum Effect {
    kWarning,
    kError,  // Other readers may fail, but we read everything.
    kLoss,   // An error that costs part of the contents.
  };
  std::string_view name;
  Effect effect;
  std::string_view remedy;
};

namespace rules {

inline constexpr std::string_view kRepair = "run 'rackgauge rgp repair'";
inline constexpr std::string_view kCopyAgain = "copy the file again from where it was taken, or capture again";

inline constexpr Rule kUnreadable{"unreadable", Rule::kLoss, "check the name and its permissions"};
inline constexpr Rule kNotACapture{"not-a-capture", Rule::kLoss,
                                   "name an .rgp file, an RDF container or a bare SQTT stream; unpack archives first"};
inline constexpr Rule kVersion{"version", Rule::kWarning, "compare the results with the writer's own tools"};
inline constexpr Rule kTruncated{"truncated", Rule::kLoss,
                                 "copy the file again once its writer has closed it, or keep what is there with "
                                 "'rackgauge rgp repair'"};
inline constexpr Rule kBadChunk{"bad-chunk", Rule::kLoss,
                                "copy the file again, or keep what comes before with 'rackgauge rgp repair'"};
inline constexpr Rule kWrongSize{"wrong-size", Rule::kError, kRepair};
inline constexpr Rule kWrongOffset{"wrong-offset", Rule::kError, kRepair};
inline constexpr Rule kMissingPadding{"missing-padding", Rule::kError, kRepair};
inline constexpr Rule kChunkBody{"chunk-body", Rule::kLoss, kCopyAgain};
inline constexpr Rule kMissingChunk{"missing-chunk", Rule::kLoss, kCopyAgain};
inline constexpr Rule kRdfIndex{"rdf-index", Rule::kLoss, kCopyAgain};
inline constexpr Rule kDecompression{"decompression", Rule::kLoss, kCopyAgain};
inline constexpr Rule kLimit{"limit", Rule::kLoss, "capture less work at a time"};
inline constexpr Rule kTooManyEvents{"too-many-events", Rule::kWarning, "'rackgauge rgp export' gives them all"};
inline constexpr Rule kTooManyInstructions{"too-many-instructions", Rule::kWarning, "ask for more with --instructions"};
inline constexpr Rule kCodeObject{"code-object", Rule::kWarning, "identify its dispatches by their pipeline hash"};

inline constexpr Rule kZeroClock{"zero-clock", Rule::kError, kRepair};
inline constexpr Rule kSubstitutedClock{"substituted-clock", Rule::kWarning, kRepair};
inline constexpr Rule kImplausibleClock{"implausible-clock", Rule::kWarning,
                                        "give the true one to 'rackgauge rgp repair'"};
inline constexpr Rule kClockDisagrees{"clock-disagrees", Rule::kWarning, kRepair};
inline constexpr Rule kTimestampFrequency{"timestamp-frequency", Rule::kWarning,
                                          "treat times as relative, unless this GPU's counter runs at 100 MHz"};

inline constexpr Rule kNoStreams{"no-streams", Rule::kWarning, "capture again with thread tracing on"};
inline constexpr Rule kUnpairedStream{"unpaired-stream", Rule::kWarning, kCopyAgain};
inline constexpr Rule kStreamHeader{"stream-header", Rule::kLoss, kCopyAgain};
inline constexpr Rule kUnsupportedStream{"unsupported-stream", Rule::kWarning, "open it with AMD's tools"};
inline constexpr Rule kStreamLength{"stream-length", Rule::kWarning, kCopyAgain};
inline constexpr Rule kUnknownTokens{"unknown-tokens", Rule::kWarning, "distrust what follows them, and copy it again"};
inline constexpr Rule kLostTokens{"lost-tokens", Rule::kWarning, "capture again without instruction timing"};
inline constexpr Rule kUnfinishedWaves{"unfinished-waves", Rule::kWarning,
                                       "read their dispatches' durations as lower bounds, or use a larger buffer"};
inline constexpr Rule kBrokenMarkers{"broken-markers", Rule::kWarning, "expect some dispatches to lack their names"};
inline constexpr Rule kWaveCount{
    "wave-count", Rule::kWarning,
    "distrust the times of those dispatches and their neighbours, or capture again with barriers between them"};

}  // namespace rules

// Keeps the first limits::kMaxProblems, and always the first error.
class Problems {
 public:
  // An empty `remedy` is the rule's own.
  void add(const Rule& rule, uint64_t offset, std::string message, std::string_view remedy = {});

  const std::vector<Problem>& list() const { return list_; }
  uint64_t omitted() const { return omitted_; }
  const Problem* first_error() const;
  bool lost_contents() const { return worst_ == Rule::kLoss; }

 private:
  std::vector<Problem> list_;
  uint64_t omitted_ = 0;
  Rule::Effect worst_ = Rule::kWarning;
};

}  // namespace rackgauge::rgp
