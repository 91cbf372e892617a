#include "view/html/markup.h"

#include "base/safe_text.h"

namespace rackgauge::html {

Html::Html(std::string_view text) {
  for (const char letter : terminal_text(text)) {
    const char* const entity = letter == '&'   ? "&amp;"
                               : letter == '<' ? "&lt;"
                               : letter == '>' ? "&gt;"
                               : letter == '"' ? "&quot;"
                                               : nullptr;
    entity != nullptr ? source_ += entity : source_ += letter;
  }
}

Html Html::verbatim(std::string source) {
  Html html;
  html.source_ = std::move(source);
  return html;
}

Html& Html::operator+=(const Html& more) {
  source_ += more.source_;
  return *this;
}

Html fill(Pattern pattern, std::initializer_list<Html> parts) {
  std::string source;
  std::string_view rest = pattern.text;
  for (const Html& part : parts) {
    const size_t place = rest.find("{}");
    source.append(rest.substr(0, place)).append(part.source());
    rest = rest.substr(place).substr(2);
  }
  return Html::verbatim(std::move(source.append(rest)));
}

}  // namespace rackgauge::html
