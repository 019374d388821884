#include "api/boundary.h"
#include "api/handles.h"
#include "base/arithmetic.h"
#include "base/files.h"

using namespace mf;
using namespace mf::api;

struct mf_builder {
  Model model{.format = "built"};
};

namespace {

Model& model_of(mf_builder* builder) { return required(builder, "builder").model; }

Shape read_shape(const int64_t* extents, size_t rank, bool may_be_free) {
  if (rank > kMaxRank) fail(Fault::kInvalidArgument, "the rank is ", rank, "; the limit is ", kMaxRank);
  const auto given = read_array(extents, rank, "extents");
  Shape shape(given.begin(), given.end());
  if (std::ranges::any_of(
          shape, [&](int64_t extent) { return extent < 1 && (extent != kFreeExtent || !may_be_free); })) {
    fail(Fault::kInvalidArgument, "the shape ", to_string(shape), " has an extent below 1");
  }
  return shape;
}

// All or nothing, so that a failure leaves the builder as it was.
void add_weights(Model& model, Weights weights) {
  for (const auto& [name, tensor] : weights) {
    if (model.weights.contains(name))
      fail(Fault::kInvalidArgument, "there is already a weight named '", name, "'");
  }
  model.weights.merge(weights);
}

std::vector<std::string> read_names(const char* const* names, size_t count, const char* what) {
  std::vector<std::string> result;
  for (const char* name : read_array(names, count, what))
    result.push_back(required_text(name, "a value's name"));
  return result;
}

Attribute read_attribute(const mf_attribute& given) {
  if (given.text != nullptr) return given.text;
  if (given.floats != nullptr) return std::vector<float>(given.floats, given.floats + given.count);
  const auto ints = read_array(given.ints, given.count, "an attribute's value");
  return std::vector<int64_t>(ints.begin(), ints.end());
}

}  // namespace

mf_status mf_builder_create(mf_builder** builder) {
  return create_handle(builder, [] { return std::make_unique<mf_builder>(); });
}

void mf_builder_release(mf_builder* builder) { delete builder; }

mf_status mf_builder_add_input(mf_builder* builder, const char* name, mf_type type, const int64_t* extents,
                               size_t rank) {
  return guarded([&] {
    model_of(builder).inputs.push_back(
        {required_text(name, "name"), read_shape(extents, rank, true), read_type(type, "type")});
  });
}

mf_status mf_builder_add_weight(mf_builder* builder, const char* name, mf_type type, const int64_t* extents,
                                size_t rank, const void* elements) {
  return guarded([&] {
    Tensor tensor{read_type(type, "type"), read_shape(extents, rank, false)};
    const auto bytes = read_bytes(
        elements, checked_product(element_count(tensor.shape), static_cast<int64_t>(size_of(tensor.type)),
                                  Fault::kInvalidArgument));
    tensor.bytes.assign(bytes.begin(), bytes.end());
    add_weights(model_of(builder),
                {{required_text(name, "name"), std::make_shared<const Tensor>(std::move(tensor))}});
  });
}

mf_status mf_builder_add_weights_file(mf_builder* builder, const char* path) {
  return guarded([&] {
    Weights weights = load_weights(path_from_utf8(required_text(path, "path")));
    naming_failures(path, [&] { add_weights(model_of(builder), std::move(weights)); });
  });
}

mf_status mf_builder_add_weights_memory(mf_builder* builder, const void* bytes, size_t size) {
  return guarded([&] { add_weights(model_of(builder), load_weights(read_bytes(bytes, size))); });
}

mf_status mf_builder_add_node(mf_builder* builder, const mf_node* node) {
  return guarded([&] {
    const mf_node given = read_struct(node, "node");
    ModelNode result{required_text(given.operation, "node.operation"),
                     read_names(given.inputs, given.input_count, "node.inputs"),
                     read_names(given.outputs, given.output_count, "node.outputs")};
    for (const mf_attribute& attribute :
         read_array(given.attributes, given.attribute_count, "node.attributes")) {
      result.attributes[required_text(attribute.name, "an attribute's name")] = read_attribute(attribute);
    }
    model_of(builder).nodes.push_back(std::move(result));
  });
}

mf_status mf_builder_add_output(mf_builder* builder, const char* name) {
  return guarded([&] { model_of(builder).outputs.push_back(required_text(name, "name")); });
}

mf_status mf_builder_finish(const mf_builder* builder, mf_model** model) {
  return create_handle(model, [&] { return model_handle(check_model(required(builder, "builder").model)); });
}
