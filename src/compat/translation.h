// Turns another tool's flags into a plan.
#pragma once

#include "compat/flags.h"
#include "compat/test.h"

namespace rackgauge::compat {

// One of the eight commands, such as write_bw.
struct TestKind {
  enum class Verb { kWrite, kRead, kSend, kAtomic };
  static std::optional<TestKind> parse(std::string_view name);

  bool carries_payload_out() const { return verb == Verb::kWrite || verb == Verb::kSend; }

  std::string name;
  Verb verb;
  bool latency;
};

// What the three tools have in common. A tool's flags are named by their long names, without the dashes, and one that
// this tool lacks counts as not given.
class Translation {
 public:
  // Sets the process's dialect, so that from now on every message names this tool's flags.
  Translation(std::span<const ToolFlag> flags, const Options& given, std::span<const std::string> words, TestKind test,
              DropInPlan& target);

  std::string spelling(std::string_view name) const;
  bool has(std::string_view name) const { return text(name).has_value(); }
  std::optional<std::string> text(std::string_view name) const;
  // A usage error of `parse` gets the flag in front.
  template <typename Parse>
  auto get(std::string_view name, const Parse& parse) const -> std::optional<decltype(parse(name))> {
    const std::optional<std::string> value = text(name);
    try {
      return value ? std::optional(parse(*value)) : std::nullopt;
    } catch (const Error& error) {
      throw usage_error(fmt::format("{}: {}", spelling(name), error.what()), error.hint());
    }
  }
  std::optional<uint64_t> count(std::string_view name) const;  // At least 1.
  std::optional<Nanos> time(std::string_view name) const;
  // An address of this host, without its brackets.
  std::optional<std::string> own_address(std::string_view name) const;
  // The value of the row that the flag's value names.
  template <typename Table>
  auto choice(std::string_view name, const Table& table) const {
    return get(name, [&](std::string_view word) { return find_named(table, word).value; });
  }

  [[noreturn]] void refuse(std::string_view name, std::string_view why, std::string hint = "leave it out") const;
  void refuse_together(std::string_view one, std::string_view other) const;
  void refuse_without(std::string_view name, std::string_view needed) const;

  // If the flag was given, a notice says that it is not applied.
  void leave_unapplied(std::string_view name, std::string_view why);
  // `value`, but at most `most`. If that lowers a flag that was given, a notice says so.
  uint64_t lower(std::string_view name, uint64_t value, uint64_t most, std::string_view why);

  // Sets an option of `bench`, such as "post-list".
  void tune(std::string_view option, std::string_view value = {});
  void tune(std::string_view option, uint64_t value) { tune(option, std::to_string(value)); }
  // Has messages about an option of `bench` name this flag, whatever the table of flags says.
  void name_in_messages(const std::string& option, std::string_view name);

  // Comes first, and also takes the flags that are `bench`'s under another name. `device` is an adapter of
  // `transport`, or names a software transport, which takes the adapter's place in finish().
  void choose_link(std::string_view transport, const std::string& device, const std::string& host, uint16_t usual_port);
  bool is_in_software() const { return software_ != nullptr; }
  void choose_operation(bool fetch_and_add);
  void choose_sizes(std::optional<uint64_t> highest_power, bool power_is_default);
  void choose_inline(std::optional<uint64_t> usual);
  // The depth that the flag gives a send queue. A latency test has 1, and a counted run no more than its count.
  uint64_t send_depth(std::string_view name, uint64_t usual);
  // Each of `queues` has `depth` in flight, and asks for a completion every `moderation` requests.
  void choose_queues(uint64_t queues, uint64_t depth, std::optional<uint64_t> moderation);

  // Comes after the sizes and the length. With "--rate_units p", --rate_limit counts in units of `messages_per_unit` a
  // second.
  void choose_rate(double messages_per_unit, uint64_t usual_burst);

  // Completes and validates the plan.
  void finish();

  const TestKind kind;
  const std::span<const std::string> operands;
  DropInPlan& plan;
  Plan& bench;

 private:
  void move_to_software();

  std::span<const ToolFlag> flags_;
  const Options& given_;
  const Transport* software_ = nullptr;
  Options bench_options_;  // Bound to `bench`, for their parsers.
  std::map<std::string, std::string, std::less<>> dialect_;
};

// Long enough to fill the queues and the caches, for the flags that ask for a warm-up.
inline constexpr Nanos kBriefWarmup = 20 * kMillisecond;

// Fills in and validates the line's plan.
void translate(Translation& line, Tool tool);

// The parts of that.
void read_perftest_memory(Translation& line);
void read_perftest_reports(Translation& line);
void translate_perftest(Translation& line);
void translate_urma(Translation& line, Tool tool);

}  // namespace rackgauge::compat
