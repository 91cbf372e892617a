#pragma once

#include <string>

#include "cpu/survey.h"
#include "view/text/cpu/listings.h"
#include "view/text/style.h"

namespace rackgauge {

std::string to_text(const cpu::Survey& survey, Style style);
std::string to_text(const EventListing& listing, Style style);
std::string to_text(const MetricListing& listing, Style style);

// "1,234,567", "0.4213", "1.25 ms": a count in full, anything else to four digits.
std::string format_figure(double value, std::string_view unit);

}  // namespace rackgauge
