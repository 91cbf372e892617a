// Typed options. Each is declared once, bound to a member of a plan, and gives the parser, the range and the default
// that the command line, the help, the man pages, completion, TOML and the control protocol all use.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "base/names.h"
#include "base/system_files.h"
#include "base/time.h"

namespace rackgauge {

// How a value is typed. `parse` throws a usage error for a bad value or one out of range, and takes back exactly what
// `format` gives.
template <typename Value>
struct Parser {
  std::string placeholder;  // In the help: "N", "TIME", or choices such as "spin|sleep".
  std::function<Value(std::string_view)> parse;
  std::function<std::string(const Value&)> format;  // Without it the option shows no default, and has no values().
};

namespace parsers {

Parser<std::string> text(std::string placeholder);
Parser<std::filesystem::path> folder();
Parser<uint64_t> count(uint64_t lowest, uint64_t highest);
Parser<uint64_t> size(uint64_t lowest, uint64_t highest);
Parser<Nanos> time(Nanos shortest, Nanos longest);

// The names of a table of Named values, which must outlive the parser.
template <typename Table>
auto one_of(const Table& table) {
  using Value = decltype(table.begin()->value);
  std::string choices;
  for (const auto& row : table) choices.append(choices.empty() ? "" : "|").append(row.name);
  return Parser<Value>{choices, [&table](std::string_view name) { return find_named(table, name).value; },
                       [&table](const Value& value) { return std::string(name_of(table, value)); }};
}

// Several values with commas between.
template <typename Value>
Parser<std::vector<Value>> list(const Parser<Value>& item) {
  return {"LIST",
          [parse = item.parse](std::string_view text) {
            std::vector<Value> values;
            for (const std::string_view piece : split(text, ',')) values.push_back(parse(piece));
            return values;
          },
          [format = item.format](const std::vector<Value>& values) {
            std::string text;
            for (const Value& value : values) text.append(text.empty() ? "" : ",").append(format ? format(value) : "");
            return text;
          }};
}

}  // namespace parsers

// Whom an option concerns, when a run has two ends.
enum class Scope {
  kCommand,   // Only the process that it was given to.
  kBothEnds,  // It travels to the other end, which must do the same.
  kOwnEnd,    // It describes this end's hardware. Its twin "--peer-NAME", if there is one, describes the other's.
  kPeerEnd,   // That twin.
};

// Where an option stands in the help and the man page.
enum class Prominence {
  kCommon,  // First, under a heading of its own.
  kUsual,
  kRare,  // Last.
};

struct Option {
  Option& with_letter(char short_form) { return letter = short_form, *this; }
  Option& with_scope(Scope whom) { return scope = whom, *this; }
  // In place of the member's first value, for a default that depends on other options. Empty shows none.
  Option& with_default(std::string words) { return shown_default = std::move(words), *this; }
  Option& required() { return is_required = true, *this; }
  // It names a file that is read, and that no output may replace.
  Option& input() { return is_input = true, *this; }

  bool is_positional() const { return !name.starts_with("--"); }
  bool is_switch() const { return placeholder.empty() && !is_positional(); }
  // The help, with the default.
  std::string description() const;
  std::string heading() const { return prominence == Prominence::kCommon ? "Common options" : group; }

  std::string name;  // "--size", or "HOST" for a positional argument.
  std::string placeholder;
  std::string help;
  std::function<void(std::string_view)> store;
  std::function<std::string()> value;  // The member as it would be typed; empty if it has no value.
  std::string group;
  Scope scope = Scope::kCommand;
  Prominence prominence = Prominence::kUsual;
  std::string first_value;
  std::string shown_default;
  char letter = 0;
  bool repeats = false;
  bool is_required = false;
  bool is_input = false;
  std::vector<std::string> typed;  // Each value that was given.
};

class Options {
 public:
  // Options that are added from now on stand under this heading, and have this scope and prominence.
  void group(std::string title, Scope scope = Scope::kCommand, Prominence prominence = Prominence::kUsual);
  // Lifts options that have been added out of their groups, to the top of the help.
  void mark_common(std::initializer_list<std::string_view> names);

  // `member` is a Value, or a number of another width. Its present value is the default.
  template <typename Member, typename Value>
  Option& add(std::string name, Member& member, const Parser<Value>& parser, std::string help) {
    return add_bound(
        std::move(name), parser.placeholder, std::move(help),
        [&member, parse = parser.parse](std::string_view text) { member = static_cast<Member>(parse(text)); },
        [&member, format = parser.format] { return format ? format(static_cast<Value>(member)) : ""; });
  }

  template <typename Member, typename Value>
  Option& add(std::string name, std::optional<Member>& member, const Parser<Value>& parser, std::string help) {
    return add_bound(
        std::move(name), parser.placeholder, std::move(help),
        [&member, parse = parser.parse](std::string_view text) { member = static_cast<Member>(parse(text)); },
        [&member, format = parser.format] { return format && member ? format(static_cast<Value>(*member)) : ""; });
  }

  // One that may be given many times.
  template <typename Value>
  Option& add_many(std::string name, std::vector<Value>& members, const Parser<Value>& parser, std::string help) {
    Option& option =
        add_action(std::move(name), parser.placeholder, std::move(help),
                   [&members, parse = parser.parse](std::string_view text) { members.push_back(parse(text)); });
    option.repeats = true;
    return option;
  }

  // One that may be given many times, each time with commas between several values.
  template <typename Value>
  Option& add_lists(std::string name, std::vector<Value>& members, const Parser<Value>& parser, std::string help) {
    Option& option = add_many(std::move(name), members, {"LIST", parser.parse}, std::move(help));
    option.store = [store = option.store](std::string_view text) {
      for (const std::string_view piece : split(text, ',')) store(piece);
    };
    return option;
  }

  // A switch turns its member to the opposite of its present value.
  Option& add_switch(std::string name, bool& member, std::string help);

  // For a value that sets several members, or none.
  Option& add_action(std::string name, std::string placeholder, std::string help,
                     std::function<void(std::string_view)> store);

  // Parses and stores. Errors name the option as the user's dialect spells it.
  void set(std::string_view name, std::string_view text);

  // These take the name of an option that was added; any other is a bug, and throws std::logic_error.
  Option& operator[](std::string_view name);
  const Option& operator[](std::string_view name) const;
  bool given(std::string_view name) const { return !(*this)[name].typed.empty(); }
  void refuse_together(std::string_view one, std::string_view other, std::string hint) const;

  // Null if there is none, for a name from outside.
  const Option* find(std::string_view name) const;
  const std::deque<Option>& all() const { return options_; }
  // Positional arguments first, in their own order; then by prominence, with the options of each heading together.
  std::vector<const Option*> in_help_order() const;
  void remove(std::string_view name);

  // The members that have changed since they were bound, as they would be typed. Declare the options on a plan with its
  // defaults and then assign to that plan: this gives what the other end must set(), and set() checks each range.
  std::map<std::string, std::string> values() const;

 private:
  Option& add_bound(std::string name, std::string placeholder, std::string help,
                    std::function<void(std::string_view)> store, std::function<std::string()> value);

  std::deque<Option> options_;
  std::string group_ = "Options";
  Scope scope_ = Scope::kCommand;
  Prominence prominence_ = Prominence::kUsual;
};

// --sysfs and --procfs, in a group of their own.
void add_system_file_options(Options& options, SystemFiles& files);

// A process speaks one dialect: ours, or that of the tool that it stands in for. Every message that names an option
// gets the name from flag(), so that it shows what this user would type.
using Dialect = std::function<std::string(std::string_view option)>;
// Call it before any thread starts.
void set_dialect(Dialect dialect);
// "--depth", or "-t" in perftest's dialect.
std::string flag(std::string_view option);

// Calls `check`, and puts flag(option) in front of the Error that it throws.
void naming(std::string_view option, const std::function<void()>& check);
// The same, where any failure but an interruption means that the option's value is wrong: it becomes a usage error.
void naming_usage(std::string_view option, const std::function<void()>& check);

}  // namespace rackgauge
