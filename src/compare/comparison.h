// Judges what changed between two sides. docs/compare.md has the rules.
#pragma once

#include "base/error.h"
#include "compare/change.h"
#include "compare/side.h"
#include "result/judgement.h"

namespace rackgauge::compare {

// The chance that the scatter of repeats alone puts the typical value of any figure beyond its limit. It leaves room
// for a stray repeat, so that noise makes fewer than 1 comparison in 20 a regression.
inline constexpr double kRisk = 0.03;

// Why a figure stands against a pass.
enum class Concern {
  kNone,
  kWorse,     // A regression.
  kErratic,   // A regression for only part of the time.
  kNoisy,     // A large change that noise could account for.
  kBusyHost,  // A large change that long stalls of the hosts could account for.
  kMissing,   // It should have been judged, and could not be.
};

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
  Concern concern = Concern::kNone;
  std::string reason;  // Why it is not judged, or what its concern is.
};

struct Comparison {
  size_t count(Verdict verdict) const;
  size_t judged() const { return rows.size() - count(Verdict::kNotJudged); }
  bool got_worse() const { return count(Verdict::kRegression) > 0 || judgement.find("limit-missed") != nullptr; }

  double tolerance = 0;
  std::vector<Row> rows;  // In the order of their subjects.
  std::vector<Subject> only_before;
  std::vector<Subject> only_after;
  std::vector<std::string> warnings;
  Judgement judgement;
  bool is_whole = true;  // Both sides measured all that was to be compared.
  // Why the command fails: a new run broke off, or nothing could be compared. A regression goes before it.
  std::optional<Error> failure;
};

// Throws if the sides are of different kinds, or a chosen figure is in neither.
Comparison compare(const Side& before, const Side& after, const Rules& rules);

}  // namespace rackgauge::compare
