#include <algorithm>
#include <random>

#include "commands/graph_job.h"
#include "image/formats.h"
#include "support/failure.h"
#include "support/input_file.h"
#include "support/interrupt.h"
#include "support/system.h"
#include "tensor/npy.h"

namespace midframe::tool {
namespace {

// From this rank up, a first axis is a batch of pictures.
constexpr size_t kBatchedRank = 4;

std::string list_names(const std::vector<mf_tensor_info>& tensors, const std::string& kind) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const mf_tensor_info& tensor : tensors) names.push_back(in_quotes(tensor.name));
  return names.empty() ? "it has none" : text("its ", kind, "s are ", join(names, ", "));
}

Shape declared_shape(const mf_tensor_info& input, const GraphRequest& request) {
  Shape shape = shape_of(input);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (const auto& [name, extent] : request.dimensions) {
      if (input.extents[axis] == kFreeExtent && name == input.extent_names[axis]) shape[axis] = extent;
    }
  }
  return shape;
}

// NumPy users keep a single picture without its batch axis.
void add_batch_axis(Shape& shape, const Shape& declared) {
  if (declared.size() < kBatchedRank || declared.size() != shape.size() + 1) return;
  Shape batched = shape;
  batched.insert(batched.begin(), 1);
  const auto agree = [](int64_t given, int64_t wanted) { return wanted == kFreeExtent || given == wanted; };
  if (std::ranges::equal(batched, declared, agree)) shape = batched;
}

void require_image(ByteView file) {
  if (as_text(file).starts_with("PK\3\4"))
    fail("is a zip archive such as .npz; save each array as a .npy file");
  if (!is_image(file)) fail("is neither a .npy file nor an EXR, PFM, PNG, JPEG, TIFF or Radiance HDR image");
}

void check_header(ByteView start) {
  if (is_npy(start)) {
    check_npy_header(start);
  } else {
    require_image(start);
    check_image_header(start);
  }
}

// A threshold or a ratio needs no file.
std::optional<Array> array_of_numbers(const std::string& words, const mf_tensor_info& input) {
  const std::optional<std::vector<double>> numbers = parse_reals(words);
  if (!numbers || path_exists(words)) return std::nullopt;
  Shape shape = shape_of(input);
  if (shape.size() == 1 || numbers->size() > 1) {
    shape = {std::ssize(*numbers)};
  } else {
    std::ranges::fill(shape, 1);
  }
  Array array = zeros(input.type, shape);
  naming_failures("the input " + in_quotes(input.name), [&] {
    for (size_t i = 0; i < numbers->size(); ++i) array.set(i, (*numbers)[i]);
  });
  return array;
}

NamedArray read_input(const std::string& path, const mf_tensor_info& input, const GraphRequest& request,
                      std::optional<Size> size) {
  if (std::optional<Array> numbers = array_of_numbers(path, input))
    return {input.name, std::move(*numbers), path};
  const Bytes file = read_file(path, kMaxArrayBytes, check_header);
  const Shape declared = declared_shape(input, request);
  return naming_failures(text(path, ", for the input ", in_quotes(input.name)), [&]() -> NamedArray {
    if (is_npy(file)) {
      Array array = decode_npy(file, input.type);
      add_batch_axis(array.shape, declared);
      return {input.name, std::move(array), path};
    }
    require_image(file);
    if (input.rank == 0) fail("is a picture, but the model takes one number");
    const PictureInput settings = settings_for(input.name, request.pictures, {.size = size});
    auto [array, look] = picture_as_array(decode_image(file), input.type, declared, settings);
    return {input.name, std::move(array), path, look};
  });
}

// Rows and columns are the last two free axes that follow one another.
void apply_size(Shape& shape, Size size) {
  for (size_t axis = shape.size(); axis-- > 1;) {
    if (shape[axis] != kFreeExtent || shape[axis - 1] != kFreeExtent) continue;
    shape[axis - 1] = size.height;
    shape[axis] = size.width;
    return;
  }
}

Shape assumed_shape(const mf_tensor_info& input, const GraphRequest& request, std::optional<Size> size) {
  for (const std::string_view wanted : {input.name, ""}) {
    const auto given = std::ranges::find(request.shapes, wanted, &ForTensor<Shape>::name);
    if (given != request.shapes.end()) return given->value;
  }
  Shape shape = declared_shape(input, request);
  if (size) apply_size(shape, *size);
  if (shape.size() > 1 && shape[0] == kFreeExtent) shape[0] = 1;
  if (input.rank < 0 || std::ranges::count(shape, kFreeExtent) > 0) {
    fail("the input ", in_quotes(input.name), " is ", describe_shape(input),
         "; fix it with --size, --dimension, --shape or --input");
  }
  return shape;
}

// Hardware runs faster on zeros and on constants. Wide integers are mostly indices and masks, for which 1 is
// safe.
Array generate(mf_type type, const Shape& shape) {
  Array array = zeros(type, shape);
  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): every benchmark gets the same elements.
  for (size_t i = 0, count = array.size(); i < count; ++i) {
    const auto byte = static_cast<double>(random() % 256);
    array.set(i, is_float(type)          ? byte / 255
                 : type == MF_TYPE_UINT8 ? byte
                 : type == MF_TYPE_INT8  ? byte - 128
                                         : 1);
  }
  return array;
}

}  // namespace

std::vector<std::string> input_files(const Model& model, const GraphRequest& request, Absent absent) {
  const std::vector<mf_tensor_info> inputs = model.inputs();
  for (const auto& shape : request.shapes) check_tensor_name(shape.name, inputs, "input");
  for (const auto& change : request.pictures) check_tensor_name(change.name, inputs, "input");
  for (const auto& [output, input] : request.states) {
    check_tensor_name(output, model.outputs(), "output");
    check_tensor_name(input, inputs, "input");
  }
  const auto is_plain = [&](const mf_tensor_info& input) { return !request.is_state(input.name); };
  std::vector<std::string> files(inputs.size());
  for (const std::string& word : request.inputs) {
    const bool is_bare = word.find('=') == std::string::npos && std::ranges::count_if(inputs, is_plain) == 1;
    const auto [index, file] = split_assignment(
        is_bare ? text(std::ranges::find_if(inputs, is_plain)->name, '=', word) : word, inputs, "input");
    if (!files[index].empty())
      throw WrongCall(text("the input ", in_quotes(inputs[index].name), " is given twice"));
    files[index] = file;
  }
  std::vector<std::string> missing;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (files[i].empty() && is_plain(inputs[i]))
      missing.push_back(text(in_quotes(inputs[i].name), ' ', describe_shape(inputs[i])));
  }
  if (absent == Absent::kRefuse && !missing.empty())
    throw WrongCall("give --input NAME=FILE for " + join(missing, ", "));
  return files;
}

void check_tensor_name(const std::string& name, const std::vector<mf_tensor_info>& tensors,
                       const std::string& kind) {
  if (name.empty() ||
      std::ranges::any_of(tensors, [&](const mf_tensor_info& tensor) { return name == tensor.name; }))
    return;
  throw WrongCall(text("the model has no ", kind, ' ', in_quotes(name), "; ", list_names(tensors, kind)));
}

std::pair<size_t, std::string> split_assignment(const std::string& word,
                                                const std::vector<mf_tensor_info>& tensors,
                                                const std::string& kind) {
  std::pair<size_t, std::string> best{tensors.size(), word};
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::string prefix = text(tensors[i].name, '=');
    if (word.starts_with(prefix) && word.size() - prefix.size() < best.second.size())
      best = {i, word.substr(prefix.size())};
  }
  if (best.second.empty()) throw WrongCall(text(in_quotes(word), " names no file"));
  if (best.first < tensors.size()) return best;
  if (const size_t sign = word.find('='); sign != std::string::npos && !path_exists(word))
    check_tensor_name(word.substr(0, sign), tensors, kind);
  if (tensors.size() != 1) {
    throw WrongCall(
        text(word, ": say which ", kind, " of the model this is, as NAME=FILE; ", list_names(tensors, kind)));
  }
  return {0, word};
}

std::vector<NamedArray> gather_inputs(const Model& model, const GraphRequest& request,
                                      std::optional<Size> size, Absent absent) {
  return read_inputs(model, request, input_files(model, request, absent), size, absent);
}

std::vector<NamedArray> read_inputs(const Model& model, const GraphRequest& request,
                                    const std::vector<std::string>& files, std::optional<Size> size,
                                    Absent absent) {
  const std::vector<mf_tensor_info> inputs = model.inputs();
  std::vector<NamedArray> arrays;
  for (size_t i = 0; i < inputs.size(); ++i) {
    stop_if_interrupted();
    const mf_tensor_info& input = inputs[i];
    if (!files[i].empty()) {
      arrays.push_back(read_input(files[i], input, request, size));
      continue;
    }
    if (request.is_state(input.name) &&
        std::ranges::count(request.shapes, input.name, &ForTensor<Shape>::name) == 0)
      continue;
    if (input.is_fixed != 0)
      fail("the elements of the input ", in_quotes(input.name), " decide the plan; give them with --input");
    const Shape shape = assumed_shape(input, request, size);
    arrays.push_back(
        {input.name, absent == Absent::kGenerate ? generate(input.type, shape) : Array{input.type, shape}});
  }
  return arrays;
}

}  // namespace midframe::tool
