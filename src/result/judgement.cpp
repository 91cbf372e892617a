#include "result/judgement.h"

#include <algorithm>

#include "base/json/writer.h"

namespace rackgauge {

void Judgement::add(Finding finding) {
  const auto place = std::ranges::upper_bound(findings, finding.severity, {}, &Finding::severity);
  findings.insert(place, std::move(finding));
}

const Finding* Judgement::find(std::string_view code) const {
  const auto found = std::ranges::find(findings, code, &Finding::code);
  return found == findings.end() ? nullptr : &*found;
}

void write_judgement(JsonWriter& json, const Judgement& judgement) {
  json.add_known("outcome", judgement.outcome ? name_of(kOutcomes, *judgement.outcome) : "");
  json.open_array("findings");
  for (const Finding& finding : judgement.findings) {
    json.open_object();
    json.add("code", finding.code);
    json.add("severity", name_of(kSeverities, finding.severity));
    json.add("message", finding.message);
    json.add("remedy", finding.remedy);
    json.open_array("subjects", JsonWriter::kOneLine);
    for (const std::string& subject : finding.subjects) json.add({}, subject);
    json.close();
    json.close();
  }
  json.close();
}

}  // namespace rackgauge
