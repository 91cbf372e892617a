#pragma once

#include <string>
#include <string_view>

#include "result/judgement.h"
#include "view/text/terminal.h"

namespace rackgauge {

// The outcome followed by `headline`, if there is an outcome, and then each finding with its remedy. Nothing is cut
// short.
std::string judgement_text(const Judgement& judgement, std::string_view headline, Style style);

// `words` broken into indented lines, to follow a label that ends at `column`.
std::string wrapped(std::string_view words, size_t column);

}  // namespace rackgauge
