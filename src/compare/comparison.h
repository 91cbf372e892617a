// Judges what changed between two sides. docs/reference/compare.md has the rules.
#pragma once

#include "compare/side.h"
#include "result/mesh/result.h"
#include "result/rgp.h"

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
  bool is_interpolated = false;  // The old values were interpolated between the neighbouring rates.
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

// Draws `judgement`, `is_whole` and `failure` from the judged rows, and from what the sides lack.
void conclude(Comparison& comparison, const Side& before, const Side& after, const Rules& rules);

// "a; b; c; and 2 more". The table and the JSON have them all.
std::string listed(std::vector<std::string> items);

// Sets `verdict` and `outcome_reason` from the outcome and the counts. `otherwise_worse` is the reason if it got worse
// without a figure that is a regression.
void set_verdict(CompareResult& result, bool got_worse, bool is_whole, std::string_view otherwise_worse);

struct ComparePlan {
  std::string old_name;  // A result, or a directory of repeats of one.
  std::string new_name;
  Rules rules;
  std::vector<std::string> warnings;                     // About the request itself.
  bool (*is_capture)(std::string_view bytes) = nullptr;  // As for SavedFile.
  ScanReader read_scan = nullptr;
  // Turns a capture into its result. It is needed if `is_capture` is set.
  RgpInfoResult (*summarise)(std::string_view bytes, const std::string& name) = nullptr;
};

// The results that `name` stands for.
std::vector<std::string> results_in(const std::string& name);

// Throws if a side cannot be read, a new run broke off, or nothing could be compared. The result then says so too.
void run_compare(const ComparePlan& plan, CompareResult& result);

}  // namespace rackgauge::compare
