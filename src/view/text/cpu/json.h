// docs/cpu.md describes these documents.
#pragma once

#include <string>

#include "base/host_info.h"
#include "cpu/count/stat.h"
#include "cpu/survey.h"
#include "view/text/cpu/listings.h"

namespace rackgauge {

std::string to_json(const cpu::Survey& survey);
std::string to_json(const EventListing& listing);
std::string to_json(const MetricListing& listing);
std::string to_json(const cpu::StatResult& result, const cpu::Catalog& catalog, const HostInfo& host);

// For a command that failed before it had anything to show. `lists` are its empty arrays.
std::string failure_json(std::string_view command, std::initializer_list<const char*> lists, const Error& error);

}  // namespace rackgauge
