// Matches the kernels of two captures, and draws the outcome from their rows and from what the captures lack.
#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "base/safe_text.h"
#include "compare/capture/kernels.h"

namespace rackgauge::compare {
namespace {

struct KernelCause {
  std::string_view code;
  Outcome outcome;
  bool is_a_gap;  // Something was not compared.
  std::string_view message;
  std::string_view remedy;
};

constexpr std::string_view kCaptureMore =
    "capture more dispatches, or capture several times; 'rackgauge rgp info DIR --json FILE' pools a side's captures";
constexpr std::string_view kCaptureAlike = "capture the same part of the same work on both sides";

constexpr auto kKernelCauses = std::to_array<KernelCause>({
    {"regression", Outcome::kFail, false, "worse than before",
     "find what changed in those kernels; 'rackgauge rgp info' gives each capture's clock, occupancy and stalls"},
    {"missing-kernels", Outcome::kInconclusive, true, "only the old capture has", kCaptureAlike},
    {"new-kernels", Outcome::kInconclusive, true, "only the new capture has", kCaptureAlike},
    {"different-groups", Outcome::kInconclusive, true, "only one capture ran a kernel with these thread groups",
     kCaptureAlike},
    {"different-counts", Outcome::kInconclusive, true, "the number of dispatches differs",
     "capture the same work on both sides, or compare only the time of one dispatch with --figures duration"},
    {"nameless-dispatches", Outcome::kInconclusive, true, "dispatches without a name or a hash cannot be matched",
     "name them with 'rackgauge rgp pack STREAM... --code-object ELF@0xADDRESS', and compare the packed captures"},
    {"untimed-dispatches", Outcome::kInconclusive, true, "some dispatches did not finish, or had no traced wave",
     "trace every shader engine until the work has ended, with a larger buffer if need be"},
    {"few-dispatches", Outcome::kInconclusive, false,
     "worse than before, but there are too few dispatches to tell that from noise", kCaptureMore},
    {"noisy", Outcome::kInconclusive, false, "worse than before, but noise could account for it", kCaptureMore},
    {"noise-unknown", Outcome::kPass, false, "no worse, but with too few dispatches to know the noise", kCaptureMore},
    {"matched-by-hash", Outcome::kPass, false, "these kernels have no name, and were matched by their pipeline's hash",
     "add the code objects to the captures, so that a kernel still matches once its code has changed"},
    {"matched-by-stage", Outcome::kPass, false,
     "the pipelines differ, but each capture has only one kernel of that name",
     "make sure that both captures are of the same kernel"},
});

// The names that stand for several pipelines in one capture, so that only the hash tells which is which.
std::set<std::string> shared_names(const CaptureSide& side) {
  std::set<std::string> names;
  for (const CaptureSide::Key* last = nullptr; const auto& [key, kernel] : side.kernels) {
    if (last != nullptr && last->name == key.name && last->pipeline != key.pipeline) names.insert(key.name);
    last = &key;
  }
  return names;
}

std::vector<KernelPair> match_kernels(const CaptureSide& before, const CaptureSide& after) {
  std::set<std::string> shared = shared_names(before);
  shared.merge(shared_names(after));
  std::map<Subject, KernelPair> pairs;
  for (const auto& [side, member] : {std::pair(&before, &KernelPair::before), {&after, &KernelPair::after}}) {
    for (const auto& [key, kernel] : side->kernels) {
      const Subject subject{.type = Subject::kKernel,
                            .kernel = shared.contains(key.name) ? key.name + ' ' + key.pipeline : key.name,
                            .groups = key.groups};
      (pairs.try_emplace(subject, KernelPair{subject}).first->second.*member).add(kernel);
    }
  }
  std::vector<KernelPair> matched;
  matched.reserve(pairs.size());
  for (auto& [subject, pair] : pairs) matched.push_back(std::move(pair));
  return matched;
}

class CaptureComparison {
 public:
  CaptureComparison(const CaptureSide& before, const CaptureSide& after, const Rules& rules, CompareResult& result)
      : before_(before), after_(after), rules_(rules), result_(result) {}

  std::optional<Error> run() {
    result_.outcome = Outcome::kPass;
    const std::vector<KernelPair> pairs = match_kernels(before_, after_);
    find_broken_captures();
    find_doubts();
    const bool have_a_kernel_in_common = find_unmatched(pairs);
    judge(pairs);
    if (!have_a_kernel_in_common && !failure_) {
      add_failure("nothing-compared", fmt::format("'{}' and '{}' have no kernel in common", before_.name, after_.name),
                  "kernels match by name, or else by hash; 'rackgauge rgp info' lists each capture's kernels");
    } else {
      add_kernel_findings();
    }
    warn();
    set_verdict(result_, result_.regressions > 0, is_whole_, "");
    return result_.regressions > 0 ? std::nullopt : failure_;
  }

 private:
  void add(Outcome outcome, Finding finding) {
    result_.outcome = std::max(result_.outcome.value_or(outcome), outcome);
    finding.severity = outcome == Outcome::kPass ? Severity::kNote : Severity::kError;
    result_.add(std::move(finding));
  }

  void add_gap(std::string code, std::string message, std::string remedy, std::vector<std::string> files) {
    is_whole_ = false;
    add(Outcome::kInconclusive, {std::move(code), {}, std::move(message), std::move(remedy), std::move(files)});
  }

  void add_failure(std::string code, const std::string& message, const std::string& remedy) {
    is_whole_ = false;
    failure_.emplace(message, remedy);
    add(after_.status == Status::kInterrupted ? Outcome::kInconclusive : Outcome::kFail,
        {std::move(code), {}, message, remedy, {after_.name}});
  }

  // One finding for the sides that `has_it`. `message` follows their names.
  bool add_gap_of_sides(std::string code, const auto& has_it, std::string_view message, std::string remedy) {
    std::vector<std::string> files;
    for (const CaptureSide* side : {&before_, &after_}) {
      if (std::invoke(has_it, *side) && std::ranges::count(files, side->name) == 0) files.push_back(side->name);
    }
    if (files.empty()) return false;
    add_gap(std::move(code), fmt::format("in '{}', {}", fmt::join(files, "' and '"), message), std::move(remedy),
            files);
    return true;
  }

  void find_broken_captures() {
    constexpr const char* kRemedy = "copy or capture it again; 'rackgauge rgp check' names each problem";
    if (after_.status != Status::kOk) {
      add_failure(after_.status == Status::kInterrupted ? "run-interrupted" : "run-failed",
                  fmt::format("part of '{}' could not be read", after_.name), kRemedy);
    }
    if (before_.status != Status::kOk)
      add_gap("broken-baseline", fmt::format("part of '{}' could not be read", before_.name), kRemedy, {before_.name});
    if (!is_whole_) doubt_ = "a capture is damaged";
    add_gap_of_sides("missing-dispatches", &CaptureSide::lacks_dispatches,
                     "there are more dispatches than a result lists, and the last were not compared",
                     "capture less work at a time");
  }

  // Finds the conditions under which no duration can be trusted.
  void find_doubts() {
    std::set<std::string> gaps = before_.gaps;
    gaps.insert(after_.gaps.begin(), after_.gaps.end());
    const auto has_gaps = [](const CaptureSide& side) { return side.status == Status::kOk && !side.gaps.empty(); };
    if (add_gap_of_sides("trace-gaps", has_gaps,
                         terminal_text(fmt::format("the durations may be wrong: {}", fmt::join(gaps, ", "))),
                         "'rackgauge rgp check' gives the remedy of each problem"))
      doubt_ = "a trace has gaps";
    if (add_gap_of_sides("unknown-clock", &CaptureSide::has_guessed_clock,
                         "the times are based on a guessed shader clock",
                         "compare what 'rackgauge rgp info CAPTURE --shader-clock HZ --json FILE' saves"))
      doubt_ = "the clock is a guess";
    const bool are_whole_gpus = before_.traced_every_engine && after_.traced_every_engine;
    if (doubt_.empty() && !are_whole_gpus && before_.traced_engines != after_.traced_engines) {
      add_gap("different-engines",
              fmt::format(
                  "the number of traced shader engines was {} and is {}, and a duration covers only the traced engines",
                  fmt::join(before_.traced_engines, " or "), fmt::join(after_.traced_engines, " or ")),
              "trace the same shader engines on both sides", {before_.name, after_.name});
      doubt_ = "other engines were traced";
    }
  }

  // Returns whether any name is on both sides.
  bool find_unmatched(const std::vector<KernelPair>& pairs) {
    std::set<std::string_view> old_names;
    std::set<std::string_view> new_names;
    for (const auto& [subject, before, after] : pairs) {
      if (before.dispatches != 0) old_names.insert(subject.kernel);
      if (after.dispatches != 0) new_names.insert(subject.kernel);
    }
    bool is_any_common = false;
    for (const auto& [subject, before, after] : pairs) {
      const bool is_common = old_names.contains(subject.kernel) && new_names.contains(subject.kernel);
      is_any_common |= is_common;
      if (before.dispatches != 0 && after.dispatches != 0) {
        if (before.has_only_a_hash) note("matched-by-hash", subject, "");
        if (is_named_after_stage(subject.kernel) && before.pipeline != after.pipeline)
          note("matched-by-stage", subject, "");
        continue;
      }
      const bool is_old = before.dispatches != 0;
      (is_old ? result_.only_old : result_.only_new).push_back(subject);
      if (is_common) note("different-groups", subject, is_old ? " (old)" : " (new)");
      if (!is_common) note(is_old ? "missing-kernels" : "new-kernels", subject, "");
    }
    return is_any_common;
  }

  void judge(const std::vector<KernelPair>& pairs) {
    // Bonferroni's correction, for two times of each kernel. Exactly 5% is not beyond 5%.
    const KernelRules rules{rules_.tolerance + 1e-9, kRisk / 2 / std::max(static_cast<double>(pairs.size()), 1.0),
                            std::max(static_cast<double>(before_.captures), 1.0),
                            std::max(static_cast<double>(after_.captures), 1.0)};
    struct Ranked {
      std::tuple<bool, bool, double> rank;  // A regression, then any other objection, then the most time.
      std::vector<KernelRow> rows;
    };
    std::vector<Ranked> kernels;
    for (const KernelPair& pair : pairs) {
      Ranked& kernel = kernels.emplace_back();
      auto& [is_worse, objects, time] = kernel.rank;
      for (const Kernel* side : {&pair.before, &pair.after})
        time += std::reduce(side->durations.begin(), side->durations.end());
      for (KernelRow& row : judge_kernel(pair, rules, doubt_)) {
        if (!rules_.figures.empty() && std::ranges::count(rules_.figures, row.change.figure) == 0) continue;
        is_worse |= row.change.verdict == Verdict::kRegression;
        objects |= row.change.stands_against_pass;
        kernel.rows.push_back(std::move(row));
      }
    }
    std::ranges::stable_sort(kernels, std::greater(), &Ranked::rank);
    for (Ranked& kernel : kernels) record_kernel(kernel.rows);
  }

  void record_kernel(std::vector<KernelRow>& rows) {
    std::set<std::string_view> noted;
    for (auto& [change, code] : rows) {
      const bool shows_change =
          change.change && code != "nameless-dispatches" && code != "untimed-dispatches" && code != "noise-unknown";
      if (!code.empty() && noted.insert(code).second)
        note(code, change.subject,
             shows_change ? fmt::format(" ({} {})", change.figure, format_change(*change.change)) : "");
      result_.judged += change.verdict != Verdict::kNotJudged ? 1 : 0;
      result_.regressions += change.verdict == Verdict::kRegression ? 1 : 0;
      result_.changes.push_back(std::move(change));
    }
  }

  void note(std::string_view code, const Subject& subject, const std::string& detail) {
    Affected& affected = affected_[code];
    affected.words.push_back(subject.label() + detail);
    affected.kernels.insert(subject.kernel);
  }

  void add_kernel_findings() {
    for (const KernelCause& cause : kKernelCauses) {
      const auto found = affected_.find(cause.code);
      if (found == affected_.end()) continue;
      const auto& [words, kernels] = found->second;
      is_whole_ &= !cause.is_a_gap;
      add(cause.outcome, {std::string(cause.code),
                          {},
                          fmt::format("{}: {}", cause.message, listed(words)),
                          std::string(cause.remedy),
                          {kernels.begin(), kernels.end()}});
    }
  }

  void warn() {
    constexpr double kSameClock = 0.05;
    if (!before_.device.empty() && !after_.device.empty() && before_.device != after_.device)
      result_.warnings.push_back(
          fmt::format("the GPUs differ: the old capture has {}, and the new one {}", before_.device, after_.device));
    const double old_mhz = static_cast<double>(before_.shader_hz) / 1e6;
    const double new_mhz = static_cast<double>(after_.shader_hz) / 1e6;
    if (old_mhz > 0 && new_mhz > 0 && std::abs(new_mhz / old_mhz - 1) > kSameClock) {
      result_.warnings.push_back(fmt::format(
          "the shader clock was {:.0f} MHz, and is {:.0f} MHz, which changes durations by itself", old_mhz, new_mhz));
    }
  }

  struct Affected {
    std::vector<std::string> words;
    std::set<std::string> kernels;
  };

  const CaptureSide& before_;
  const CaptureSide& after_;
  const Rules& rules_;
  CompareResult& result_;
  std::map<std::string_view, Affected> affected_;  // By the code of their finding.
  std::string_view doubt_;
  bool is_whole_ = true;
  std::optional<Error> failure_;
};

}  // namespace

std::optional<Error> compare_captures(const CaptureSide& before, const CaptureSide& after, const Rules& rules,
                                      CompareResult& result) {
  for (const std::string& name : rules.figures) {
    if (std::ranges::count(kKernelFigures, name) > 0) continue;
    throw usage_error(fmt::format("--figures: a capture has no '{}'", terminal_text(name)),
                      fmt::format("choose among {}", fmt::join(kKernelFigures, ", ")));
  }
  return CaptureComparison(before, after, rules, result).run();
}

}  // namespace rackgauge::compare
