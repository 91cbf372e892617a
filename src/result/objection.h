// How the analyses of `bench` and `link` count what stands against a pass.
#pragma once

#include "result/envelope.h"
#include "result/judgement.h"

namespace rackgauge {

struct Objection {
  Outcome outcome = Outcome::kInconclusive;
  std::string reason;  // Becomes the result's `outcome_reason`.
  Finding finding;
};

// The first of the worst objections gives the outcome and its reason. A result without an outcome gains only the
// finding.
void raise_objection(auto& result, Objection objection) {
  if (result.outcome && objection.outcome > *result.outcome) {
    result.outcome = objection.outcome;
    result.outcome_reason = std::move(objection.reason);
  }
  result.add(std::move(objection.finding));
}

// For a run whose status is not kOk.
inline Objection early_end_of(const Envelope& run) {
  const Failure error = run.error.value_or(Failure{"the run ended early"});
  if (run.status == Status::kInterrupted) {
    return {Outcome::kInconclusive,
            "the run was interrupted",
            {"interrupted", Severity::kWarning, error.message, "run again, and let the run finish"}};
  }
  return {Outcome::kFail,
          "the run did not finish",
          {"run-failed", Severity::kError, error.message,
           error.hint.empty() ? "check the link and the other end, and run again" : error.hint}};
}

}  // namespace rackgauge
