// work::IntegerMap. Integers are mostly indices and masks, so this is plain code.
#include <algorithm>

#include "backends/cpu/tensor/chunks.h"
#include "backends/cpu/tensor/elements.h"

namespace mf::cpu {
namespace {

// Unsigned, so that it wraps around.
uint64_t bits(int64_t value) { return static_cast<uint64_t>(value); }

int64_t remainder(int64_t x, int64_t y) { return y == 0 || y == -1 ? 0 : x % y; }

int64_t modulo(int64_t x, int64_t y) {
  const int64_t rest = remainder(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

uint64_t quotient(int64_t x, int64_t y) {
  if (y == -1) return -bits(x);
  return y == 0 ? 0 : bits(x / y);
}

uint64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  for (uint64_t square = bits(base), rest = bits(exponent); rest != 0; rest >>= 1, square *= square)
    if ((rest & 1) != 0) result *= square;
  return result;
}

// The results replace `xs`.
void apply(Function function, int64_t* xs, const int64_t* ys, const int64_t* zs, int count) {
  const auto unary = [&](auto body) {
    for (int i = 0; i < count; ++i) xs[i] = static_cast<int64_t>(body(xs[i]));
  };
  const auto binary = [&](auto body) {
    for (int i = 0; i < count; ++i) xs[i] = static_cast<int64_t>(body(xs[i], ys[i]));
  };
  switch (function) {
    using enum Function;
    case kNeg: return unary([](int64_t x) { return -bits(x); });
    case kAbs: return unary([](int64_t x) { return x < 0 ? -bits(x) : bits(x); });
    case kSign: return unary([](int64_t x) { return std::clamp<int64_t>(x, -1, 1); });
    case kAdd: return binary([](int64_t x, int64_t y) { return bits(x) + bits(y); });
    case kSub: return binary([](int64_t x, int64_t y) { return bits(x) - bits(y); });
    case kMul: return binary([](int64_t x, int64_t y) { return bits(x) * bits(y); });
    case kDiv: return binary(quotient);
    case kModulo: return binary(modulo);
    case kRemainder: return binary(remainder);
    case kPow: return binary(power);
    case kBitAnd: return binary(std::bit_and<>());
    case kBitOr: return binary(std::bit_or<>());
    case kBitXor: return binary(std::bit_xor<>());
    case kShiftLeft: return binary([](int64_t x, int64_t y) { return bits(y) < 64 ? bits(x) << y : 0; });
    case kShiftRight:
      return binary([](int64_t x, int64_t y) { return x >> std::min<uint64_t>(bits(y), 63); });
    case kMin: return binary([](int64_t x, int64_t y) { return std::min(x, y); });
    case kMax: return binary([](int64_t x, int64_t y) { return std::max(x, y); });
    case kEqual: return binary(std::equal_to<>());
    case kLess: return binary(std::less<>());
    case kLessOrEqual: return binary(std::less_equal<>());
    case kWhere:
      for (int i = 0; i < count; ++i) xs[i] = xs[i] != 0 ? ys[i] : zs[i];
      return;
    default: return;
  }
}

class IntegerMapKernel final : public TensorKernel {
 public:
  IntegerMapKernel(const work::IntegerMap& map, const KernelSetup& setup)
      : TensorKernel(setup), function_(map.function), chunks_(step_) {
    for (Slot<int64_t>& slot : slots_) slot = scratch_.add<int64_t>(kChunkElements);
  }

  void run(const TensorRun& run) const override {
    const bool is_copy = function_ == Function::kIdentity && step_.inputs[0].type == step_.output.type;
    const auto cycles = static_cast<double>(element_count(step_.shape) * std::ssize(step_.inputs));
    run.spread(chunks_.count(), cycles, Subnormals::kKeep, [&](const Batch& batch, std::byte* scratch) {
      Chunk chunk;
      for (int index = batch.first; index < batch.end; ++index) {
        chunks_.locate(index, run, chunk);
        if (is_copy) {
          copy_rows(primitives_, chunk.inputs[0], chunk.output);
          continue;
        }
        for (size_t i = 0; i < step_.inputs.size(); ++i)
          load_integers(chunk.inputs[i], slots_[i].in(scratch));
        apply(function_, slots_[0].in(scratch), slots_[1].in(scratch), slots_[2].in(scratch),
              chunk.output.size());
        store_integers(slots_[0].in(scratch), chunk.output);
      }
    });
  }

  [[nodiscard]] std::string name() const override { return "integer map"; }

 private:
  Function function_;
  Chunks chunks_;
  std::array<Slot<int64_t>, 3> slots_;
};

}  // namespace

KernelPointer make_kernel(const work::IntegerMap& map, const KernelSetup& setup) {
  return std::make_unique<IntegerMapKernel>(map, setup);
}

}  // namespace mf::cpu
