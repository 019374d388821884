// The kinds of flag that the commands have. A word that does not fit is a WrongCall that says what would.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <optional>

#include "image/image.h"
#include "support/failure.h"
#include "support/names.h"

namespace midframe::tool {

template <class Number>
std::optional<Number> number_within(std::string_view word, Number least, Number most) {
  const std::optional<Number> number = parse_number<Number>(word);
  return number && *number >= least && *number <= most ? number : std::nullopt;
}

// An option whose word `accept` takes in, or refuses by returning false.
inline CLI::Option* add_word(CLI::App& command, const std::string& flag, const std::string& form,
                             const std::string& expectation, const std::string& help,
                             const std::function<bool(const std::string&)>& accept) {
  const auto take = [=](const CLI::results_t& words) {
    for (const std::string& word : words) {
      if (!accept(word)) throw WrongCall(text(flag, ": ", in_quotes(word), " is not ", expectation));
    }
    return true;
  };
  return command.add_option(flag, take, help)->type_name(form);
}

template <class Number, class Store>
CLI::Option* add_number(CLI::App& command, const std::string& flag, const std::string& form, Number least,
                        Number most, const std::string& help, Store store) {
  return add_word(command, flag, form, text("a number from ", least, " to ", most), help,
                  [=](const std::string& word) {
                    const std::optional<Number> number = number_within(word, least, most);
                    if (number) store(*number);
                    return number.has_value();
                  });
}

// `store` takes the position of the chosen word.
inline CLI::Option* add_words(CLI::App& command, const std::string& flag,
                              const std::vector<std::string>& words, const std::string& help,
                              const std::function<void(size_t)>& store) {
  const std::string choices = join(words, ", ");
  return add_word(command, flag, "NAME", "one of " + choices, text(help, " [", choices, ']'),
                  [=](const std::string& word) {
                    const auto found = std::ranges::find(words, lower_case(word));
                    if (found != words.end()) store(found - words.begin());
                    return found != words.end();
                  });
}

template <class Value, size_t Count>
std::vector<std::string> words_of(const Named<Value> (&names)[Count]) {
  std::vector<std::string> words;
  for (const Named<Value>& named : names) words.emplace_back(named.name);
  return words;
}

template <class Target, class Value, size_t Count>
void add_choice(CLI::App& command, const std::string& flag, Target& target,
                const Named<Value> (&names)[Count], const std::string& help) {
  add_words(command, flag, words_of(names), help, [&](size_t index) { target = names[index].value; });
}

inline CLI::Option* add_text(CLI::App& command, const std::string& flag, const std::string& form,
                             std::string& target, const std::string& help, bool required = false) {
  // An unset shell variable must not pass for an option that was left out.
  return add_word(command, flag, form, "a name", help,
                  [&](const std::string& word) {
                    target = word;
                    return !word.empty();
                  })
      ->required(required);
}

inline CLI::Option* add_size(CLI::App& command, std::optional<Size>& size, const std::string& help) {
  return add_word(command, "--size", "WxH",
                  text("a size such as 1920x1080, of at most ", kMaxImageSide, " a side"), help,
                  [&](const std::string& word) {
                    const size_t cross = word.find_first_of("xX");
                    if (cross == std::string::npos) return false;
                    const auto width = number_within<int>(word.substr(0, cross), 1, kMaxImageSide);
                    const auto height = number_within<int>(word.substr(cross + 1), 1, kMaxImageSide);
                    if (width && height) size = Size{*width, *height};
                    return width && height;
                  });
}

}  // namespace midframe::tool
