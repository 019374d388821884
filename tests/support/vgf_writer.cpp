#include "support/vgf_writer.h"

#include <flatbuffers/flatbuffer_builder.h>

#include <cmath>
#include <cstring>
#include <functional>
#include <random>
#include <span>

namespace mf::test {
namespace {

using Bytes = std::vector<std::byte>;
using Builder = flatbuffers::FlatBufferBuilder;
using Reference = flatbuffers::Offset<void>;

constexpr uint32_t kInt8Format = 14;

uint16_t place(int slot) { return static_cast<uint16_t>(4 + 2 * slot); }

// Fields go by slot. The verifier accepts a 32-bit number where a byte is read.
Reference flat_table(Builder& builder, const std::map<int, uint32_t>& numbers,
                     const std::map<int, Reference>& references = {}) {
  const auto start = builder.StartTable();
  for (const auto& [slot, number] : numbers) builder.AddElement<uint32_t>(place(slot), number, 0);
  for (const auto& [slot, reference] : references) builder.AddOffset(place(slot), reference);
  return builder.EndTable(start);
}

template <class Element>
Reference flat_vector(Builder& builder, const std::vector<Element>& elements) {
  return builder.CreateVector(elements).Union();
}

Bytes flat_section(const std::function<std::map<int, Reference>(Builder&)>& root_fields) {
  Builder builder;
  builder.Finish(flat_table(builder, {}, root_fields(builder)));
  const auto bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  return {bytes.begin(), bytes.end()};
}

void append_number(Bytes& bytes, uint64_t number) {
  for (int shift = 0; shift < 64; shift += 8) bytes.push_back(static_cast<std::byte>(number >> shift));
}

Bytes constant_section(const std::vector<Tensor>& constants, int minor_version) {
  if (minor_version == 3) {
    return flat_section([&](Builder& builder) {
      std::vector<Reference> tables;
      for (const Tensor& constant : constants) {
        const auto data = builder.CreateVector(reinterpret_cast<const uint8_t*>(constant.bytes.data()),
                                               constant.bytes.size());
        tables.push_back(flat_table(builder, {}, {{2, data.Union()}}));
      }
      return std::map{std::pair{0, flat_vector(builder, tables)}};
    });
  }
  Bytes section;
  append_number(section, 0x003030'54534E4F43);  // CONST00
  append_number(section, constants.size());
  Bytes payloads;
  for (const Tensor& constant : constants) {
    for (const uint64_t number :
         {uint64_t{0xFFFFFFFF} << 32, uint64_t{constant.bytes.size()}, uint64_t{payloads.size()}})
      append_number(section, number);
    std::ranges::copy(constant.bytes, std::back_inserter(payloads));
  }
  std::ranges::copy(payloads, std::back_inserter(section));
  return section;
}

void append_instruction(std::vector<uint32_t>& words, uint32_t opcode,
                        const std::vector<uint32_t>& operands) {
  words.push_back(static_cast<uint32_t>(operands.size() + 1) << 16 | opcode);
  words.insert(words.end(), operands.begin(), operands.end());
}

}  // namespace

VgfWriter::Id VgfWriter::define(Words& section, uint32_t opcode, Id type, const Words& operands) {
  Words all = type != 0 ? Words{type, next_id_} : Words{next_id_};
  std::ranges::copy(operands, std::back_inserter(all));
  append_instruction(section, opcode, all);
  return next_id_++;
}

VgfWriter::Id VgfWriter::integer_type(int bits) {
  if (!integer_types_.contains(bits))
    integer_types_[bits] = define(declarations_, 21, 0, {static_cast<uint32_t>(bits), 0});
  return integer_types_[bits];
}

VgfWriter::Id VgfWriter::scalar(int64_t value, int bits) {
  return define(declarations_, 43, integer_type(bits),
                {static_cast<uint32_t>(bits == 8 ? value & 0xFF : value)});
}

VgfWriter::Id VgfWriter::flag(bool value) { return define(declarations_, value ? 41 : 42, kBool, {}); }

VgfWriter::Id VgfWriter::tensor_type(int bits, const Shape& shape, bool has_shape) {
  Words operands{integer_type(bits), scalar(std::ssize(shape))};
  if (has_shape) {
    Words extents;
    for (const int64_t extent : shape) extents.push_back(scalar(extent));
    operands.push_back(
        define(declarations_, 44, define(declarations_, 28, 0, {integer_type(32), operands[1]}), extents));
  }
  return define(declarations_, 4163, 0, operands);
}

// As a null, a replicated or a composite constant, like the real files.
VgfWriter::Id VgfWriter::list(const Ints& elements, int bits) {
  const Id type = tensor_type(bits, {std::ssize(elements)});
  if (elements == Ints(elements.size(), 0)) return define(declarations_, 46, type, {});
  if (elements == Ints(elements.size(), elements[0]))
    return define(declarations_, 4461, type, {scalar(elements[0], bits)});
  Words parts;
  for (const int64_t element : elements) parts.push_back(scalar(element, bits));
  return define(declarations_, 44, type, parts);
}

VgfWriter::Id VgfWriter::input(int64_t channels) {
  const Id index = scalar(std::ssize(input_channels_));
  input_channels_.push_back(channels);
  return define(body_, 4184, tensor_type(8, Shape(4), false), {index});
}

void VgfWriter::output(Id value, int64_t channels) {
  append_instruction(body_, 4185, {value, scalar(std::ssize(output_channels_))});
  output_channels_.push_back(channels);
}

VgfWriter::Id VgfWriter::operation(uint32_t number, const std::vector<Id>& operands, int result_bits) {
  Words all{kInstructionSet, number};
  std::ranges::copy(operands, std::back_inserter(all));
  return define(body_, 12, tensor_type(result_bits, Shape(4), false), all);
}

VgfWriter::Id VgfWriter::conv(Id x, const Tensor& weights, const Ints& bias, const Ints& pad, int stride,
                              int input_zero) {
  const Id filter =
      define(declarations_, 4181, tensor_type(8, weights.shape), {static_cast<uint32_t>(constants_.size())});
  constants_.push_back(weights);
  return operation(2,
                   {list(pad), list({stride, stride}), list({1, 1}), scalar(1), flag(false), x, filter,
                    list(bias), list({input_zero}, 8), list({0}, 8)},
                   32);
}

VgfWriter::Id VgfWriter::rescale(Id x, const Ints& multipliers, const Ints& shifts, int input_zero,
                                 int output_zero, bool rounds_twice) {
  return operation(
      65, {flag(true), scalar(rounds_twice ? 3 : 1), flag(multipliers.size() > 1), flag(false), flag(false),
           x, list(multipliers), list(shifts, 8), list({input_zero}), list({output_zero}, 8)});
}

VgfWriter::Id VgfWriter::resize(Id x, bool is_bilinear) {
  return operation(63, {scalar(is_bilinear ? 2 : 1), x, list({4, 2, 4, 2}), list({-1, -1}), list({1, 1})},
                   is_bilinear ? 32 : 8);
}

VgfWriter::Id VgfWriter::concat(Id first, Id second) { return operation(54, {scalar(3), first, second}); }

VgfWriter::Id VgfWriter::table(Id x, const Ints& entries) { return operation(30, {x, list(entries, 8)}); }

VgfWriter::Words VgfWriter::module_words() const {
  Words words{0x07230203, 0x00010600, 0, next_id_, 0};
  Words import{kInstructionSet, 0, 0, 0, 0};
  std::memcpy(&import[1], "TOSA.001000.1", sizeof("TOSA.001000.1"));
  append_instruction(words, 11, import);
  append_instruction(words, 20, {kBool});
  std::ranges::copy(declarations_, std::back_inserter(words));
  append_instruction(words, 4183, {0, kGraph});
  std::ranges::copy(body_, std::back_inserter(words));
  append_instruction(words, 4186, {});
  return words;
}

std::vector<std::byte> VgfWriter::file(int minor_version) const {
  const Bytes modules = flat_section([&](Builder& builder) {
    const Reference code = flat_table(builder, {}, {{0, flat_vector(builder, module_words())}});
    return std::map{
        std::pair{0, flat_vector(builder, std::vector{flat_table(builder, {{0, 1}, {3, 1}}, {{4, code}})})}};
  });
  const Bytes sequence = flat_section([&](Builder& builder) {
    uint32_t next = 0;
    const auto slots = [&](const Ints& ports) {
      std::vector<Reference> tables(ports.size());
      for (Reference& each : tables) {
        each = flat_table(builder, {{0, next}, {1, next}});
        ++next;
      }
      return flat_vector(builder, tables);
    };
    const Reference inputs = slots(input_channels_);
    const Reference outputs = slots(output_channels_);
    const Reference segment = flat_table(builder, {{0, 1}}, {{4, inputs}, {5, outputs}});
    return std::map<int, Reference>{
        {0, flat_vector(builder, std::vector{segment})}, {1, inputs}, {2, outputs}};
  });
  const Bytes resources = flat_section([&](Builder& builder) {
    std::vector<Reference> tables;
    for (const uint32_t role : {0, 1}) {
      for (const int64_t channels : role == 0 ? input_channels_ : output_channels_) {
        const Reference extents = flat_vector(builder, Ints{INT64_MIN, INT64_MIN, INT64_MIN, channels});
        tables.push_back(flat_table(builder, {{1, kInt8Format}, {2, role}},
                                    {{3, flat_table(builder, {}, {{0, extents}})}}));
      }
    }
    return std::map{std::pair{0, flat_vector(builder, tables)}};
  });

  constexpr size_t kHeaderBytes = 128;
  Bytes result;
  append_number(result, 0x31464756);  // VGF1
  append_number(result, minor_version << 8);
  Bytes sections;
  for (const Bytes& section : {modules, sequence, resources, constant_section(constants_, minor_version)}) {
    sections.emplace_back();  // Sections need not be aligned.
    append_number(result, kHeaderBytes + sections.size());
    append_number(result, section.size());
    std::ranges::copy(section, std::back_inserter(sections));
  }
  result.resize(kHeaderBytes);
  std::ranges::copy(sections, std::back_inserter(result));
  return result;
}

std::vector<std::byte> miniature_upscaler_vgf(int minor_version, int input_channels, int output_count) {
  using Ints = VgfWriter::Ints;
  VgfWriter writer;
  std::mt19937 random(1);
  const auto draw = [&](int64_t count, int64_t least, uint32_t choices) {
    Ints numbers(count);
    for (int64_t& number : numbers) number = least + static_cast<int64_t>(random() % choices);
    return numbers;
  };
  const auto layer = [&](VgfWriter::Id x, int64_t from, int64_t to, int stride, int zero) {
    const Tensor weights =
        Tensor::from_integers({to, 3, 3, from}, draw(to * 9 * from, -127, 255), ElementType::kInt8);
    const int64_t after = stride == 1 ? 1 : 0;
    const VgfWriter::Id sums =
        writer.conv(x, weights, draw(to, -2000, 4000), {1, after, 1, after}, stride, -128);
    // This shift spreads such sums over the whole range of int8.
    return writer.rescale(sums, draw(to, 1 << 30, 1 << 30), Ints(to, 41), 0, zero);
  };
  const VgfWriter::Id half = layer(writer.input(input_channels), input_channels, 16, 2, -128);
  const VgfWriter::Id joined = writer.concat(layer(half, 16, 16, 1, -128), half);
  const VgfWriter::Id trunk = layer(joined, 32, 16, 1, -128);
  Ints logistic;
  for (int q = -128; q < 128; ++q) logistic.push_back(std::lround(254 / (1 + std::exp(-0.05 * q))) - 127);
  for (int head = 0; head < output_count; ++head)
    writer.output(writer.table(layer(writer.resize(trunk), 16, 4, 1, head), logistic), 4);
  return writer.file(minor_version);
}

}  // namespace mf::test
