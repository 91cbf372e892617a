// What a source measured at one moment.
#pragma once

#include <array>
#include <forward_list>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/names.h"
#include "base/time.h"

namespace rackgauge::sources {

enum class Kind : char { kGauge, kCounter, kUntyped };

struct Family {
  std::string_view name;
  Kind kind;
  const char* help;  // A literal.
};

struct Label {
  std::string_view name;
  std::string_view value;
};

struct Series {
  std::vector<Label> labels() const;
  std::string_view label(std::string_view name) const;

  Family family;
  std::string_view key;  // name{label="value"}, as Prometheus writes it.
  std::string_view packed_labels;
};

// Which series a sample has. Samples share one for as long as that stays the same, so each costs only its numbers.
class Layout {
 public:
  // The packed form of one series. A signature is a row of them.
  static void pack(const Family& family, std::initializer_list<Label> labels, std::string& signature);

  explicit Layout(std::string signature);
  Layout(const Layout&) = delete;
  Layout& operator=(const Layout&) = delete;

  const std::string& signature() const { return signature_; }
  // Each family's together. One whose name and labels an earlier one has also gets the label `duplicate`, from 1 up.
  std::span<const Series> series() const { return series_; }
  // From the order of the signature to that of series().
  std::vector<double> arrange(std::span<const double> values) const;

 private:
  std::string signature_;
  std::string keys_;
  std::forward_list<std::string> duplicates_;  // Their labels and keys.
  std::vector<Series> series_;
  std::vector<uint32_t> origins_;
};

enum class State : uint8_t {
  kOk,
  kAbsent,     // The machine has nothing of the kind.
  kForbidden,  // This user may not read it.
  kFailed,
  kStale,  // It does not answer.
};

inline constexpr auto kStates = std::to_array<Named<State>>({{"ok", State::kOk},
                                                             {"absent", State::kAbsent},
                                                             {"forbidden", State::kForbidden},
                                                             {"failed", State::kFailed},
                                                             {"stale", State::kStale}});

// Since the source was started.
struct Costs {
  uint64_t samples = 0;
  uint64_t errors = 0;
  Nanos cpu_ns = 0;
  Nanos last_duration_ns = 0;
};

struct Sample {
  std::span<const Series> series() const { return layout ? layout->series() : std::span<const Series>(); }
  std::optional<double> value_of(std::string_view key) const;

  std::string_view source;
  State state = State::kStale;
  std::string reason;  // Why it is not ok; or, if it is, the first thing that could not be read.
  Nanos monotonic_ns = 0;
  Nanos unix_ns = 0;
  Costs costs;
  std::shared_ptr<const Layout> layout;
  std::vector<double> values;
};

}  // namespace rackgauge::sources
