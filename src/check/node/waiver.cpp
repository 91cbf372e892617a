#include "check/node/waiver.h"

#include "check/node/registry.h"

namespace rackgauge::node {

Waiver Waiver::parse(std::string_view text) {
  const size_t mark = text.find_first_of(":=");
  Waiver waiver{to_lower(trim(text.substr(0, mark))),
                mark == std::string_view::npos ? "" : to_lower(trim(text.substr(mark + 1)))};
  if (const std::vector<std::string> codes = finding_codes(); std::ranges::count(codes, waiver.code) == 0) {
    const std::string guess = did_you_mean(waiver.code, codes);
    throw usage_error(fmt::format("'{}' is not the code of a finding", waiver.code),
                      guess.empty() ? "write it like port-down:mlx5_3, with the code that a finding shows" : guess);
  }
  if (mark != std::string_view::npos && waiver.subject.empty())
    throw usage_error(fmt::format("'{}' has no subject", text),
                      "name a device after the colon, or give the code alone to waive it for every device");
  return waiver;
}

bool Waiver::covers(std::string_view finding_code, const std::vector<std::string>& subjects) const {
  // lspci leaves out domain 0.
  const auto is_meant = [&](const std::string& name) { return to_lower(name) == subject || name == "0000:" + subject; };
  return finding_code == code && (subject.empty() || std::ranges::any_of(subjects, is_meant));
}

}  // namespace rackgauge::node
