#include "sources/mounts.h"

namespace rackgauge::sources {
namespace {

// The kernel writes a space, a tab, a newline and a backslash in octal, as in "\040".
std::string without_octal_escapes(std::string_view field) {
  std::string text;
  while (!field.empty()) {
    const std::optional<uint8_t> code =
        field.front() == '\\' && field.size() >= 4 ? parse_number<uint8_t>(field.substr(1, 3), 8) : std::nullopt;
    text += code ? static_cast<char>(*code) : field.front();
    field.remove_prefix(code ? 4 : 1);
  }
  return text;
}

}  // namespace

// One space lies between two fields, and a mount's source may be empty.
Mount Mount::parse(std::string_view line) {
  const auto next = [&] { return take_until(line, ' '); };
  Mount mount;
  const size_t dash = line.find(" - ");
  if (dash == std::string_view::npos) {
    mount.source = without_octal_escapes(next());
    mount.point = without_octal_escapes(next());
    mount.type = next();
    mount.super_options = next();
    return mount;
  }
  const std::string_view after_optional_fields = line.substr(dash + 3);
  next();
  next();
  mount.minor = next();
  mount.major = take_until(mount.minor, ':');
  mount.root = next();
  mount.point = without_octal_escapes(next());
  mount.options = next();
  line = after_optional_fields;
  mount.type = next();
  mount.source = without_octal_escapes(next());
  mount.super_options = next();
  return mount;
}

}  // namespace rackgauge::sources
