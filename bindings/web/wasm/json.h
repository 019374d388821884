// Writes the JSON that goes to the page. Its strings are the project's own, and need no escapes.
#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace mf::web {

class Json {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  template <std::integral Number>
    requires(!std::same_as<Number, bool>)
  Json(Number number) : text_(std::to_string(number)) {}
  Json(std::same_as<bool> auto truth) : text_(truth ? "true" : "false") {}
  Json(std::string_view word) : text_('"' + std::string(word) + '"') {}
  Json(const char* word) : Json(std::string_view(word)) {}
  // NOLINTEND(google-explicit-constructor)

  static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {}) {
    Json result("{", "}");
    for (const auto& [key, value] : members) result.set(key, value);
    return result;
  }
  static Json array(std::initializer_list<Json> items = {}) {
    Json result("[", "]");
    for (const Json& item : items) result.push(item);
    return result;
  }

  void set(std::string_view key, const Json& value) { append(Json(key).text_ + ':' + value.text_); }
  void push(const Json& item) { append(item.text_); }
  [[nodiscard]] const char* c_str() const { return text_.c_str(); }

 private:
  Json(const char* opening, const char* closing) : text_(std::string(opening) + closing) {}
  void append(const std::string& part) {
    text_.insert(text_.size() - 1, text_.size() > 2 ? ',' + part : part);
  }

  std::string text_;
};

}  // namespace mf::web
