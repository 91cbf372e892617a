#include "base/options.h"

#include <algorithm>

#include "base/units.h"

namespace rackgauge {
namespace {

constexpr std::string_view kSwitchedOn = "true";

Dialect& current_dialect() {
  static Dialect dialect;
  return dialect;
}

// In the largest unit that leaves a whole number.
std::string exactly(uint64_t value, std::initializer_list<Named<uint64_t>> units) {
  const auto* const unit = std::ranges::find_if(units, [&](const auto& row) { return value % row.value == 0; });
  return value == 0 ? "0" : fmt::format("{}{}", value / unit->value, unit->name);
}

template <typename Value>
Parser<Value> within(std::string placeholder, Value (*parse)(std::string_view), std::string (*format)(Value),
                     Value lowest, Value highest, std::string (*show_limit)(Value)) {
  return {std::move(placeholder),
          [=](std::string_view text) {
            const Value value = parse(text);
            if (value >= lowest && value <= highest) return value;
            throw usage_error(fmt::format("{} is out of range", text),
                              fmt::format("use {} to {}", show_limit(lowest), show_limit(highest)));
          },
          format};
}

}  // namespace

Parser<std::string> parsers::text(std::string placeholder) {
  return {std::move(placeholder), [](std::string_view text) { return std::string(text); }, std::identity()};
}

Parser<std::filesystem::path> parsers::folder() {
  return {"DIR", [](std::string_view text) {
            std::error_code ignored;
            if (std::filesystem::is_directory(text, ignored)) return std::filesystem::path(text);
            throw usage_error(fmt::format("'{}' is not a directory", text), "name a directory that exists");
          }};
}

Parser<uint64_t> parsers::count(uint64_t lowest, uint64_t highest) {
  const auto format = [](uint64_t count) { return std::to_string(count); };
  return within<uint64_t>("N", parse_count, format, lowest, highest, format);
}

Parser<uint64_t> parsers::size(uint64_t lowest, uint64_t highest) {
  const auto format = [](uint64_t bytes) { return exactly(bytes, {{"G", kGiB}, {"M", kMiB}, {"K", kKiB}, {"", 1}}); };
  return within<uint64_t>("BYTES", parse_size, format, lowest, highest, format_size);
}

Parser<Nanos> parsers::time(Nanos shortest, Nanos longest) {
  const auto format = [](Nanos time) {
    return exactly(time, {{"s", kSecond}, {"ms", kMillisecond}, {"us", kMicrosecond}, {"ns", 1}});
  };
  return within<Nanos>("TIME", parse_time, format, shortest, longest, format_time);
}

std::string Option::description() const {
  return shown_default.empty() ? help : fmt::format("{} ({})", help, shown_default);
}

void Options::group(std::string title, Scope scope, Prominence prominence) {
  group_ = std::move(title);
  scope_ = scope;
  prominence_ = prominence;
}

void Options::mark_common(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) (*this)[name].prominence = Prominence::kCommon;
}

std::vector<const Option*> Options::in_help_order() const {
  const auto place = [this](const Option* option) {
    if (option->is_positional()) return std::pair(Prominence::kCommon, ptrdiff_t{-1});
    const auto first_of_heading = std::ranges::find(options_, option->heading(), &Option::heading);
    return std::pair(option->prominence, first_of_heading - options_.begin());
  };
  std::multimap<std::pair<Prominence, ptrdiff_t>, const Option*> by_place;
  for (const Option& option : options_) by_place.emplace(place(&option), &option);
  std::vector<const Option*> ordered;
  ordered.reserve(by_place.size());
  for (const auto& [where, option] : by_place) ordered.push_back(option);
  return ordered;
}

Option& Options::add_bound(std::string name, std::string placeholder, std::string help,
                           std::function<void(std::string_view)> store, std::function<std::string()> value) {
  if (find(name) != nullptr) throw std::logic_error(name + " is declared twice");
  const std::string first_value = value ? value() : "";
  return options_.emplace_back(Option{std::move(name), std::move(placeholder), std::move(help), std::move(store),
                                      std::move(value), group_, scope_, prominence_, first_value, first_value});
}

Option& Options::add_switch(std::string name, bool& member, std::string help) {
  const bool switched = !member;
  return add_bound(
      std::move(name), {}, std::move(help), [&member, switched](std::string_view) { member = switched; },
      [&member, switched] { return std::string(member == switched ? kSwitchedOn : ""); });
}

Option& Options::add_action(std::string name, std::string placeholder, std::string help,
                            std::function<void(std::string_view)> store) {
  return add_bound(std::move(name), std::move(placeholder), std::move(help), std::move(store), {});
}

void Options::set(std::string_view name, std::string_view text) {
  Option& option = (*this)[name];
  if (!option.typed.empty() && !option.repeats)
    throw usage_error(fmt::format("{} is given more than once", flag(name)), "give it once");
  naming(name, [&] { option.store(text); });
  option.typed.emplace_back(text);
}

const Option* Options::find(std::string_view name) const {
  const auto option = std::ranges::find(options_, name, &Option::name);
  return option == options_.end() ? nullptr : &*option;
}

const Option& Options::operator[](std::string_view name) const {
  const Option* const option = find(name);
  if (option == nullptr) throw std::logic_error(fmt::format("{} is not an option of this command", name));
  return *option;
}

Option& Options::operator[](std::string_view name) { return const_cast<Option&>(std::as_const(*this)[name]); }

void Options::remove(std::string_view name) {
  options_.erase(std::ranges::find(options_, (*this)[name].name, &Option::name));
}

void Options::refuse_together(std::string_view one, std::string_view other, std::string hint) const {
  if (given(one) && given(other))
    throw usage_error(fmt::format("{} cannot be combined with {}", flag(one), flag(other)), std::move(hint));
}

std::map<std::string, std::string> Options::values() const {
  std::map<std::string, std::string> changed;
  for (const Option& option : options_) {
    if (option.value && option.value() != option.first_value) changed[option.name] = option.value();
  }
  return changed;
}

void add_system_file_options(Options& options, SystemFiles& files) {
  options.group("Testing", Scope::kCommand, Prominence::kRare);
  options.add("--sysfs", files.sysfs, parsers::folder(), "Read this directory in place of /sys");
  options.add("--procfs", files.procfs, parsers::folder(), "Read this directory in place of /proc");
}

void set_dialect(Dialect dialect) { current_dialect() = std::move(dialect); }

std::string flag(std::string_view option) {
  return current_dialect() ? current_dialect()(option) : std::string(option);
}

void naming(std::string_view option, const std::function<void()>& check) {
  try {
    check();
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", flag(option), error.what()), error.hint(), error.kind());
  }
}

void naming_usage(std::string_view option, const std::function<void()>& check) {
  try {
    naming(option, check);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    throw usage_error(error.what(), error.hint());
  }
}

}  // namespace rackgauge
