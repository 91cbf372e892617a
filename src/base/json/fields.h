// A struct lists its fields once, with RACKGAUGE_FIELDS. That list gives its JSON writer, its reader and its schema.
//
//   struct Interval {
//     Nanos start = 0;
//     std::optional<uint64_t> p99_ns;
//     std::string device;
//     RACKGAUGE_FIELDS(in_seconds(start), p99_ns, or_null(device))
//   };
//
// A member's name is its key, and a member that the list leaves out does not compile. A member may be:
//   bool, an integer, double        A double that is not finite is written as null, and null is read as NaN.
//   std::string
//   an enum                         As a word, from the table that `names_of(Enum)` returns.
//   a type with a JsonText          As a string.
//   std::optional                   Null when it is empty.
//   std::vector, Rows               An array.
//   Dictionary, std::map            An object with any keys.
//   std::variant                    Read as the first alternative that fits.
//   JsonValue                       Any JSON at all.
//   another struct with a list
// The reader passes over unknown keys, and a member whose key is missing or null keeps its default.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// NOLINTBEGIN(bugprone-macro-parentheses)
#define RACKGAUGE_FIELDS(...)                     \
  void list_fields(auto& field_list) {            \
    using namespace ::rackgauge::field_markers;   \
    field_list(*this, #__VA_ARGS__, __VA_ARGS__); \
  }
// NOLINTEND(bugprone-macro-parentheses)

namespace rackgauge {

// A JSON object whose keys keep their order.
template <typename Value>
using Dictionary = std::vector<std::pair<std::string, Value>>;

// Specialise this with `static std::string save(const T&)` and `static T load(std::string_view)`, which may throw.
template <typename T>
struct JsonText;

// A list that may be too long to hold. Its rows are either held, or made again each time they are walked. The rows of
// a saved file are parsed only then, so for_each() can throw.
template <typename Row>
class Rows {
 public:
  using Take = std::function<void(const Row&)>;

  Rows() = default;
  explicit Rows(std::function<void(const Take&)> produce) : produce_(std::move(produce)) {}

  Row& add(Row row = {}) { return held_.emplace_back(std::move(row)); }

  void for_each(const Take& take) const {
    if (produce_) produce_(take);
    for (const Row& row : held_) take(row);
  }

 private:
  std::function<void(const Take&)> produce_;
  std::vector<Row> held_;
};

struct FieldStyle {
  std::string_view key;
  bool or_null = false;
  bool if_set = false;
  bool flattened = false;
  bool in_seconds = false;
  bool open_ended = false;
};

// What may be put round a member in RACKGAUGE_FIELDS. They nest. "Empty" is no value, no items, "", 0 or false.
namespace field_markers {

template <typename T>
struct Marked {
  T& member;
  FieldStyle style;
};
struct NotStored {};

template <typename T>
Marked<T> marked(T& member, bool FieldStyle::*mark = nullptr) {
  return marked(Marked<T>{member, {}}, mark);
}
template <typename T>
Marked<T> marked(Marked<T>&& field, bool FieldStyle::*mark = nullptr) {
  if (mark != nullptr) field.style.*mark = true;
  return field;
}

// Written as null when it is empty.
template <typename T>
auto or_null(T&& member) {
  return marked(std::forward<T>(member), &FieldStyle::or_null);
}
// Left out when it is empty.
template <typename T>
auto if_set(T&& member) {
  return marked(std::forward<T>(member), &FieldStyle::if_set);
}
// Nanos, or an optional or list of them, stored as seconds. The key gains "_s".
template <typename T>
auto in_seconds(T&& member) {
  return marked(std::forward<T>(member), &FieldStyle::in_seconds);
}
// An enum, or a list of them, for which the reader passes over a word that it does not know, and does not refuse it.
template <typename T>
auto open_ended(T&& member) {
  return marked(std::forward<T>(member), &FieldStyle::open_ended);
}
// Under another key than its name.
template <typename T>
auto keyed(std::string_view key, T&& member) {
  auto field = marked(std::forward<T>(member));
  field.style.key = key;
  return field;
}
// The keys of a struct or an optional struct stand among the parent's. A dictionary takes all keys that are left.
template <typename T>
auto flattened(T&& member) {
  return marked(std::forward<T>(member), &FieldStyle::flattened);
}
// The fields of a base class, as in `inherited<Envelope>(*this)`. A later field replaces one with the same key.
template <typename Base>
auto inherited(Base& self) {
  return flattened(self);
}
// Kept in memory only. No text view may depend on it, or `show` would print something else than the command did.
template <typename T>
NotStored not_stored(const T& /*member*/) {
  return {};
}

}  // namespace field_markers
}  // namespace rackgauge
