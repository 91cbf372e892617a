// Judges what changed between two sides. docs/compare.md has the rules.
#pragma once

#include "report/compare/change.h"
#include "report/compare/side.h"

namespace rackgauge::compare {

// The chance that any interval of a comparison misses the truth.
inline constexpr double kRisk = 0.05;

enum class Verdict { kSame, kBetter, kRegression, kUnsure, kNotJudged };

inline constexpr auto kVerdicts = std::to_array<Named<Verdict>>({{"same", Verdict::kSame},
                                                                 {"better", Verdict::kBetter},
                                                                 {"regression", Verdict::kRegression},
                                                                 {"unsure", Verdict::kUnsure},
                                                                 {"not judged", Verdict::kNotJudged}});

struct Rules {
  double tolerance = 0.05;
  std::vector<std::string> figures;  // In lower case. Empty for the usual ones.
};

struct Row {
  Subject subject;
  Figure before;
  Figure after;
  bool is_interpolated = false;  // The old values are, between the neighbouring rates.
  std::optional<Change> change;
  Verdict verdict = Verdict::kNotJudged;
  std::string reason;  // Why it is not judged.
};

struct Comparison {
  size_t count(Verdict verdict) const;
  size_t judged() const { return rows.size() - count(Verdict::kNotJudged); }

  double tolerance = 0;
  std::vector<Row> rows;
  std::vector<Subject> only_before;
  std::vector<Subject> only_after;
  std::vector<std::string> warnings;
  // Why the lack of a regression would not be a pass.
  std::optional<Error> gap;
};

// Throws if the sides are of different kinds, or a chosen figure is in neither.
Comparison compare(const Side& before, const Side& after, const Rules& rules);

}  // namespace rackgauge::compare
