// HTML that is safe by construction: text is escaped on its way in, and only a literal can bring tags.
#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>

namespace rackgauge::html {

class Html {
 public:
  Html() = default;
  // Fit for an element's content and for a quoted attribute.
  Html(std::string_view text);
  Html(const std::string& text) : Html(std::string_view(text)) {}
  Html(const char* text) : Html(std::string_view(text)) {}
  template <std::integral Number>
  Html(Number number) : source_(std::to_string(number)) {}

  // For what was built in, or escaped by other rules.
  static Html verbatim(std::string source);

  Html& operator+=(const Html& more);
  bool empty() const { return source_.empty(); }
  const std::string& source() const { return source_; }

 private:
  std::string source_;
};

struct Pattern {
  consteval Pattern(const char* literal) : text(literal) {}
  std::string_view text;
};

Html fill(Pattern pattern, std::initializer_list<Html> parts);

// `pattern` with a part in place of each {}.
template <typename... Parts>
Html markup(Pattern pattern, const Parts&... parts) {
  return fill(pattern, {Html(parts)...});
}

}  // namespace rackgauge::html
