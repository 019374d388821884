// Each chooses the kernel for one kind of step on tensors, and packs what that reads beside its inputs.
#pragma once

#include "backends/gpu/device_caps.h"
#include "backends/gpu/kernel.h"
#include "compiler/tensor_step.h"

namespace mf::gpu {

// The elements that a workgroup of kernels/tensor/top_k.slang sorts.
constexpr int kSortedSpan = 1024;

StepKernel kernel_for(const TensorStep& step, const work::Map& map, const DeviceCaps& caps);
StepKernel kernel_for(const TensorStep& step, const work::IntegerMap& map, const DeviceCaps& caps);
StepKernel kernel_for(const TensorStep& step, const work::Gather& gather, const DeviceCaps& caps);
StepKernel kernel_for(const TensorStep& step, const work::TopK& top, const DeviceCaps& caps);
StepKernel kernel_for(const TensorStep& step, const work::NonZero& non_zero, const DeviceCaps& caps);
StepKernel kernel_for(const TensorStep& step, const work::Suppress& suppress, const DeviceCaps& caps);
StepKernel kernel_for(const TensorStep& step, const work::Invert& invert, const DeviceCaps& caps);
StepKernel kernel_for(const TensorStep& step, const work::Resample& resample, const DeviceCaps& caps);
StepKernel kernel_for(const TensorStep& step, const work::Reduce& reduce, const DeviceCaps& caps);
StepKernel kernel_for(const TensorStep& step, const work::Normalize& normalize, const DeviceCaps& caps);
StepKernel kernel_for(const TensorStep& step, const work::Conv& conv, const DeviceCaps& caps);
StepKernel kernel_for(const TensorStep& step, const work::QuantizedConv& conv, const DeviceCaps& caps);
StepKernel kernel_for(const TensorStep& step, const work::MatMul& product, const DeviceCaps& caps);
StepKernel kernel_for(const TensorStep& step, const work::Attention& attention, const DeviceCaps& caps);
StepKernel kernel_for(const TensorStep& step, const work::RoiAlign& align, const DeviceCaps& caps);
StepKernel kernel_for(const TensorStep& step, const work::DeformedWindows& windows, const DeviceCaps& caps);
StepKernel kernel_for(const TensorStep& step, const work::Recurrence& part, const DeviceCaps& caps);

}  // namespace mf::gpu
