// Each chooses the kernel for one kind of step on tensors, and packs what that reads beside its inputs.
#pragma once

#include "backends/gpu/abilities.h"
#include "backends/gpu/kernel.h"
#include "compiler/tensor_step.h"

namespace mf::gpu {

StepKernel kernel_for(const TensorStep& step, const work::Map& map, const Abilities& abilities);
StepKernel kernel_for(const TensorStep& step, const work::IntegerMap& map, const Abilities& abilities);
StepKernel kernel_for(const TensorStep& step, const work::Gather& gather, const Abilities& abilities);
StepKernel kernel_for(const TensorStep& step, const work::Resample& resample, const Abilities& abilities);
StepKernel kernel_for(const TensorStep& step, const work::Reduce& reduce, const Abilities& abilities);
StepKernel kernel_for(const TensorStep& step, const work::Normalize& normalize, const Abilities& abilities);
StepKernel kernel_for(const TensorStep& step, const work::Conv& conv, const Abilities& abilities);
StepKernel kernel_for(const TensorStep& step, const work::QuantizedConv& conv, const Abilities& abilities);
StepKernel kernel_for(const TensorStep& step, const work::MatMul& product, const Abilities& abilities);
StepKernel kernel_for(const TensorStep& step, const work::Attention& attention, const Abilities& abilities);

}  // namespace mf::gpu
