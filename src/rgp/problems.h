// The rules that a capture can break.
#pragma once

#include <optional>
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
  bool is_repairable = false;  // By `rgp repair`. `remedy` is then the preamble of a RepairAdvice.
};

// A remedy that is a run of `rgp repair`.
struct RepairAdvice {
  // The remedy in words, for a caller that does not know the file's name.
  std::string text() const;

  std::string_view preamble;  // The words that lead up to the command. Empty if the command is the whole remedy.
  std::string shader_clock;   // The arguments of the two clock options; empty where none is needed.
  std::string memory_clock;
};

namespace rules {

inline constexpr std::string_view kCopyAgain = "copy the file again from where it was taken, or capture again";

inline constexpr Rule kUnreadable{"unreadable", Rule::kLoss, "check the name and its permissions"};
inline constexpr Rule kNotACapture{"not-a-capture", Rule::kLoss,
                                   "name an .rgp file, an RDF container or a bare SQTT stream; unpack archives first"};
inline constexpr Rule kVersion{"version", Rule::kWarning,
                               "compare the results with the tools of the program that wrote the file"};
inline constexpr Rule kTruncated{"truncated", Rule::kLoss,
                                 "copy the file again once its writer has closed it, or keep the readable part with",
                                 true};
inline constexpr Rule kBadChunk{"bad-chunk", Rule::kLoss,
                                "copy the file again, or keep the part before the damage with", true};
inline constexpr Rule kWrongSize{"wrong-size", Rule::kError, "", true};
inline constexpr Rule kWrongOffset{"wrong-offset", Rule::kError, "", true};
inline constexpr Rule kMissingPadding{"missing-padding", Rule::kError, "", true};
inline constexpr Rule kChunkBody{"chunk-body", Rule::kLoss, kCopyAgain};
inline constexpr Rule kMissingChunk{"missing-chunk", Rule::kLoss, kCopyAgain};
inline constexpr Rule kRdfIndex{"rdf-index", Rule::kLoss, kCopyAgain};
inline constexpr Rule kDecompression{"decompression", Rule::kLoss, kCopyAgain};
inline constexpr Rule kLimit{"limit", Rule::kLoss, "capture less work at a time"};
inline constexpr Rule kTooManyEvents{"too-many-events", Rule::kWarning, "'rackgauge rgp export' gives them all"};
inline constexpr Rule kTooManyInstructions{"too-many-instructions", Rule::kWarning, "ask for more with --instructions"};
inline constexpr Rule kCodeObject{"code-object", Rule::kWarning, "identify its dispatches by their pipeline hash"};

inline constexpr Rule kZeroClock{"zero-clock", Rule::kError, "", true};
inline constexpr Rule kSubstitutedClock{"substituted-clock", Rule::kWarning, "", true};
inline constexpr Rule kImplausibleClock{"implausible-clock", Rule::kWarning, "", true};
inline constexpr Rule kClockDisagrees{"clock-disagrees", Rule::kWarning, "", true};
inline constexpr Rule kTimestampFrequency{"timestamp-frequency", Rule::kWarning,
                                          "treat times as relative, unless this GPU's counter runs at 100 MHz"};

inline constexpr Rule kNoStreams{"no-streams", Rule::kWarning, "capture again with thread tracing on"};
inline constexpr Rule kUnpairedStream{"unpaired-stream", Rule::kWarning, kCopyAgain};
inline constexpr Rule kStreamHeader{"stream-header", Rule::kLoss, kCopyAgain};
inline constexpr Rule kUnsupportedStream{"unsupported-stream", Rule::kWarning, "open it with AMD's tools"};
inline constexpr Rule kStreamLength{"stream-length", Rule::kWarning, kCopyAgain};
inline constexpr Rule kUnknownTokens{"unknown-tokens", Rule::kWarning,
                                     "do not trust the trace after these tokens, and copy the file again"};
inline constexpr Rule kLostTokens{"lost-tokens", Rule::kWarning, "capture again without instruction timing"};
inline constexpr Rule kUnfinishedWaves{"unfinished-waves", Rule::kWarning,
                                       "read their dispatches' durations as lower bounds, or use a larger buffer"};
inline constexpr Rule kBrokenMarkers{"broken-markers", Rule::kWarning, "expect some dispatches to lack their names"};
inline constexpr Rule kWaveCount{
    "wave-count", Rule::kWarning,
    "do not trust the times of those dispatches and their neighbours, or capture again with barriers between them"};

}  // namespace rules

// Keeps the first limits::kMaxProblems, and always the first error.
class Problems {
 public:
  // An empty `remedy` is the rule's own.
  void add(const Rule& rule, uint64_t offset, std::string message, std::string_view remedy = {});
  void add(const Rule& rule, uint64_t offset, std::string message, RepairAdvice repair);

  const std::vector<Problem>& list() const { return list_; }
  // `problem` is an element of list(). Returns null unless its remedy is a repair.
  const RepairAdvice* repair_for(const Problem& problem) const;
  uint64_t omitted() const { return omitted_; }
  const Problem* first_error() const;
  bool lost_contents() const { return worst_ == Rule::kLoss; }

 private:
  void keep(const Rule& rule, uint64_t offset, std::string message, std::string remedy,
            std::optional<RepairAdvice> repair);

  std::vector<Problem> list_;
  std::vector<std::optional<RepairAdvice>> repairs_;  // One for each of list_, whose type is public.
  uint64_t omitted_ = 0;
  Rule::Effect worst_ = Rule::kWarning;
};

}  // namespace rackgauge::rgp
