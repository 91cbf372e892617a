// Which machine this is by its firmware, and which distribution runs on it.
#include <ctime>

#include "sources/registry.h"
#include "sources/rows.h"

namespace rackgauge::sources {
namespace {

// The value of KEY=VALUE, which os-release quotes and escapes as a shell would. The last one counts.
std::string os_release_value(std::string_view lines, std::string_view key) {
  std::string value;
  while (!lines.empty()) {
    std::string_view line = trim(take_line(lines));
    if (to_lower(take_until(line, '=')) != key) continue;
    value.clear();
    for (char quote = 0; !line.empty(); line.remove_prefix(1)) {
      const char letter = line.front();
      if (quote == 0 && letter == ' ') break;
      if (letter == '\\' && quote != '\'' && line.size() > 1) {
        line.remove_prefix(1);
        value += line.front();
      } else if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
        quote = quote == 0 ? letter : '\0';
      } else {
        value += letter;
      }
    }
  }
  return value;
}

void read_os_release(const std::string& root, ScrapeContext& in) {
  std::string_view lines = in.text(root, "/etc/os-release");
  if (lines.empty()) lines = in.text(root, "/usr/lib/os-release");
  if (lines.empty()) return;
  const auto value = [&](std::string_view key) { return os_release_value(lines, key); };
  InfoLabels labels;
  for (const char* key : {"build_id", "id", "id_like", "image_id", "image_version", "name", "pretty_name", "variant",
                          "variant_id", "version", "version_codename", "version_id"})
    labels.set(key, value(key));
  labels.add_to({"node_os_info", kGauge, "From os-release"}, in);

  const std::string version = value("version_id");
  if (double number = 0;
      std::from_chars(version.data(), version.data() + version.size(), number, std::chars_format::fixed).ec ==
      std::errc()) {
    in.add({"node_os_version", kGauge, "Its major and minor version"},
           {{"id", value("id")}, {"id_like", value("id_like")}, {"name", value("name")}}, number);
  }
  if (tm day{}; strptime(value("support_end").c_str(), "%Y-%m-%d", &day) != nullptr) {
    in.add({"node_os_support_end_timestamp_seconds", kGauge, "When its support ends"},
           static_cast<double>(timegm(&day)));
  }
}

void read_dmi(ScrapeContext& in) {
  const std::string folder = in.sys + "class/dmi/id/";
  InfoLabels labels;
  for (const std::string_view label :
       {"bios_date",      "bios_release",   "bios_vendor",     "bios_version",    "board_asset_tag",
        "board_name",     "board_serial",   "board_vendor",    "board_version",   "chassis_asset_tag",
        "chassis_serial", "chassis_vendor", "chassis_version", "product_family",  "product_name",
        "product_serial", "product_sku",    "product_uuid",    "product_version", "system_vendor"}) {
    const std::string file = folder + std::string(label == "system_vendor" ? "sys_vendor" : label);
    // Only root may read the serial numbers.
    if (access(file.c_str(), R_OK) == 0) labels.set(label, in.text_once(file));
  }
  if (!labels.empty()) labels.add_to({"node_dmi_info", kGauge, "What the firmware says that the machine is"}, in);
}

}  // namespace

Source os_info(const Settings& settings) {
  return [root = settings.rootfs, has_root = settings.has_root()](ScrapeContext& in) {
    if (has_root) read_os_release(root, in);
    read_dmi(in);
  };
}

}  // namespace rackgauge::sources
