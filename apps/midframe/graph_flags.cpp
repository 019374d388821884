#include "graph_flags.h"

#include "flags.h"

namespace midframe::tool {
namespace {

constexpr Named<Layout> kLayouts[] = {{"nchw", Layout::kChannelsFirst}, {"nhwc", Layout::kChannelsLast}};
constexpr Named<Fit> kFits[] = {
    {"stretch", Fit::kStretch}, {"crop", Fit::kCrop}, {"pad", Fit::kPad}, {"none", Fit::kNone}};
constexpr Named<Filter> kFilters[] = {{"nearest", Filter::kNearest},
                                      {"linear", Filter::kLinear},
                                      {"cubic", Filter::kCubic},
                                      {"lanczos", Filter::kLanczos}};
constexpr Named<Encoding> kEncodings[] = {
    {"stored", Encoding::kAsStored}, {"srgb", Encoding::kSrgb}, {"linear", Encoding::kLinear}};

using Numbers = std::vector<double>;

// A name may hold "=", and a value may not.
ForTensor<std::string> split_name(const std::string& word) {
  const size_t sign = word.rfind('=');
  return {sign == std::string::npos ? "" : word.substr(0, sign), word.substr(sign + 1)};
}

std::optional<Numbers> parse_divisors(const std::string& words) {
  const std::optional<Numbers> numbers = parse_reals(words);
  return numbers && std::ranges::count(*numbers, 0.0) == 0 ? numbers : std::nullopt;
}

std::optional<Range> parse_range(const std::string& words) {
  const Numbers ends = parse_reals(words).value_or(Numbers());
  return ends.size() == 2 && ends[0] != ends[1] ? std::optional(Range{ends[0], ends[1]}) : std::nullopt;
}

std::optional<Shape> parse_shape(const std::string& words) {
  Shape shape;
  for (const std::string_view word : split(words, "xX,")) {
    const std::optional<int64_t> extent = parse_number<int64_t>(trimmed(word));
    if (!extent || *extent < 0 || shape.size() == MF_MAX_RANK) return std::nullopt;
    shape.push_back(*extent);
  }
  return shape;
}

std::optional<std::string> parse_channels(const std::string& word) {
  const std::string letters = lower_case(word);
  const bool valid = !letters.empty() && letters.find_first_not_of(kChannelLetters) == std::string::npos;
  return valid ? std::optional(letters) : std::nullopt;
}

void add_repeatable(CLI::App& command, const std::string& flag, const std::string& form,
                    const std::string& expectation, const std::string& help,
                    const std::function<bool(const std::string&)>& accept) {
  add_word(command, flag, form, expectation, help, accept)->take_all();
}

void add_files(CLI::App& command, const std::string& flag, std::vector<std::string>& words,
               const std::string& help) {
  add_repeatable(command, flag, "[NAME=]FILE", "a file", help,
                 [&](const std::string& word) { return !words.emplace_back(word).empty(); });
}

// A flag of the form [NAME=]VALUE that sets one field.
template <class Settings, class Field, class Parse>
void add_change(CLI::App& command, const std::string& flag, const std::string& form,
                const std::string& expectation, Changes<Settings>& changes, Field Settings::* field,
                Parse parse, const std::string& help) {
  add_repeatable(command, flag, "[NAME=]" + form, expectation, help, [=, &changes](const std::string& word) {
    const auto [name, rest] = split_name(word);
    const auto value = parse(rest);
    if (value)
      changes.push_back({name, [field, chosen = *value](Settings& settings) { settings.*field = chosen; }});
    return value.has_value();
  });
}

template <class Settings, class Field, class Value, size_t Count>
void add_change(CLI::App& command, const std::string& flag, Changes<Settings>& changes,
                Field Settings::* field, const Named<Value> (&names)[Count], const std::string& help) {
  const auto parse = [&names](const std::string& word) {
    const auto found = std::ranges::find(names, lower_case(word), &Named<Value>::name);
    return found == std::end(names) ? std::nullopt : std::optional(found->value);
  };
  const std::string choices = join(words_of(names), ", ");
  add_change(command, flag, "WORD", "one of " + choices, changes, field, parse,
             text(help, " [", choices, ']'));
}

}  // namespace

void add_graph_flags(CLI::App& command, GraphRequest& request) {
  command.option_defaults()->group("MODEL");
  add_files(command, "-i,--input", request.inputs,
            "A .npy or image file, or numbers such as 0.25; a model with one input needs no name");
  add_repeatable(
      command, "--dimension", "NAME=N", "a name and an extent, such as height=518",
      "Fix one of the model's named extents, or bound the length of a value that depends on the data",
      [&](const std::string& word) {
        const auto [name, rest] = split_name(word);
        request.dimensions.push_back({name, parse_number<int64_t>(rest).value_or(-1)});
        return !name.empty() && request.dimensions.back().value >= 0;
      });
  add_repeatable(command, "--state", "OUTPUT=INPUT", "an output and an input, such as r1o=r1i",
                 "Feed an output to an input of the next run, which starts as zeros",
                 [&](const std::string& word) {
                   const auto [output, input] = split_name(word);
                   request.states.emplace_back(output, input);
                   return !output.empty() && !input.empty();
                 });
  command.add_flag("--no-passes", request.no_passes, "Run the nodes one by one, unfused");
}

void add_shape_flag(CLI::App& command, GraphRequest& request) {
  add_repeatable(command, "--shape", "[NAME=]SHAPE", "a shape such as 1x3x224x224",
                 "Of an input that has no file", [&](const std::string& word) {
                   const auto [name, rest] = split_name(word);
                   const std::optional<Shape> shape = parse_shape(rest);
                   if (shape) request.shapes.push_back({name, *shape});
                   return shape.has_value();
                 });
}

void add_picture_input_flags(CLI::App& command, Changes<PictureInput>& changes) {
  command.option_defaults()->group("PICTURES AS INPUTS");
  const std::string numbers = "a number, or one for each channel with commas between";
  add_change(command, "--scale", "X,..", numbers, changes, &PictureInput::scale, parse_reals,
             "An element is (value * scale - mean) / deviation. Integer files give values in [0, 1], and "
             "float files their own");
  add_change(command, "--mean", "X,..", numbers, changes, &PictureInput::mean, parse_reals, "0 by default");
  add_change(command, "--deviation,--std", "X,..", numbers + ", other than 0", changes,
             &PictureInput::deviation, parse_divisors, "1 by default");
  add_change(command, "--encoding", changes, &PictureInput::encoding, kEncodings,
             "What the model expects: the stored numbers, or the colours as sRGB or as linear light");
  add_change(command, "--channels", "LETTERS", "made of r, g, b, a and y", changes, &PictureInput::channels,
             parse_channels, "Such as bgr; by default y (luma), rgb or rgba, as the shape has it");
  add_change(command, "--layout", changes, &PictureInput::layout, kLayouts, "By default as the shape has it");
  add_change(command, "--resize", changes, &PictureInput::fit, kFits,
             "How to meet the model's size; stretch by default");
  add_change(command, "--filter", changes, &PictureInput::filter, kFilters, "For resizing; cubic by default");
  add_change(
      command, "--layer", "LAYER", "a name", changes, &PictureInput::layer,
      [](const std::string& word) { return word.empty() ? std::nullopt : std::optional(word); },
      "An EXR layer or channel; by default the beauty");
}

void add_picture_output_flags(CLI::App& command, std::vector<std::string>& files,
                              Changes<PictureOutput>& changes) {
  add_files(command, "--picture", files, "Write an output as a PNG, JPEG, TIFF, EXR or PFM picture");
  add_change(command, "--range", "LOW,HIGH", "two different numbers, such as 0,255", changes,
             &PictureOutput::range, parse_range,
             "The elements that become black and white; 0,1 by default, or all of an 8-bit type");
  const auto normalise = [&changes] {
    changes.push_back({"", [](PictureOutput& settings) { settings.normalises = true; }});
  };
  command.add_flag_callback("--normalise,--normalize", normalise,
                            "Where there is no --range, take it from the least and greatest elements");
  add_change(command, "--picture-layout", changes, &PictureOutput::layout, kLayouts,
             "By default as the shape has it");
}

}  // namespace midframe::tool
