// Whose fault the slow operations were. docs/explaining.md has the rules.
#pragma once

#include <array>
#include <numeric>
#include <optional>
#include <span>
#include <string>

#include "base/names.h"
#include "load/measurement.h"

namespace rackgauge {

enum class Cause : size_t { kClient, kServer, kLink, kLoad };

inline constexpr auto kCauses = std::to_array<Named<Cause>>(
    {{"client", Cause::kClient}, {"server", Cause::kServer}, {"link", Cause::kLink}, {"load", Cause::kLoad}});

struct Shares {
  double& operator[](Cause cause) { return parts[static_cast<size_t>(cause)]; }
  double operator[](Cause cause) const { return parts[static_cast<size_t>(cause)]; }
  double sum() const { return std::reduce(parts.begin(), parts.end()); }
  Cause largest() const { return static_cast<Cause>(std::ranges::max_element(parts) - parts.begin()); }

  std::array<double, kCauses.size()> parts{};
};

// Times count from the start of the window.
struct Tail {
  // Of a worker, or of the link.
  struct Stall {
    Cause cause;
    unsigned worker;
    Span span;
  };
  struct SlowOp {
    unsigned worker;
    SampledOp op;
    Cause cause;
  };

  // "83% of the tail: the server's worker was descheduled (longest 41 ms, at 1.2 s)".
  std::string verdict() const;

  Nanos threshold = 0;
  Shares shares;
  bool saw_server = true;  // Else what it took is in the link's share.
  size_t sampled_ops = 0;
  Nanos gap_floor = 0;
  std::vector<Stall> stalls;  // The longest of each cause, longest first.
  std::vector<SlowOp> slowest;
};

// `server` has the gaps of the worker that answered each of `workers`, if there are any, and is nothing if that end
// was not observed. The result is nothing if no operation took longer than the median.
std::optional<Tail> attribute_tail(const Latencies& step, std::span<const WorkerMeasurement> workers,
                                   const std::optional<std::vector<Gaps>>& server);

}  // namespace rackgauge
