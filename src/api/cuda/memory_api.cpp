#include "api/boundary.h"
#include "api/cuda/arrays.h"

using namespace mf;
using namespace mf::api;

namespace {

cuda::Copy read_copy(const mf_cuda_copy_job& given) {
  if (given.rank < 0 || given.rank > MF_MAX_RANK)
    fail(Fault::kInvalidArgument, "the rank is ", given.rank, ", but must be 0 to ", MF_MAX_RANK);
  if (given.element_bytes > uint64_t{kMaxDistance})
    fail(Fault::kInvalidArgument, "an element exceeds ", kMaxDistance, " bytes");
  cuda::Copy copy{static_cast<std::byte*>(given.destination), static_cast<const std::byte*>(given.source),
                  static_cast<int64_t>(given.element_bytes)};
  int64_t bytes = copy.element_bytes;
  for (int i = 0; i < given.rank; ++i) {
    const cuda::Axis axis{given.extents[i], given.destination_strides[i], given.source_strides[i]};
    if (axis.count < 0) fail(Fault::kInvalidArgument, "axis ", i, " has a negative extent");
    const int64_t most = kMaxDistance / std::max<int64_t>(axis.count, 1);
    if (std::max({bytes, axis.target_stride, axis.source_stride}) > most ||
        std::min(axis.target_stride, axis.source_stride) < -most)
      fail(Fault::kInvalidArgument, "the array spans more than ", kMaxDistance, " bytes");
    bytes *= axis.count;
    copy.axes.push_back(axis);
  }
  return bytes == 0 ? cuda::Copy{} : copy.merged();
}

void check_side(const cuda::Context& context, cuda::Copy& copy, const char* name, const std::byte* start,
                int64_t cuda::Axis::* stride) {
  const std::byte* first = &required(start, name);
  int64_t bytes = copy.element_bytes;
  for (const cuda::Axis& axis : copy.axes) {
    const int64_t span = (axis.count - 1) * (axis.*stride);
    first += std::min<int64_t>(span, 0);
    bytes += std::abs(span);
  }
  naming_failures(name, [&] {
    const cuda::MemoryKind kind = context.kind_of(first, bytes);
    copy.touches_host |= kind == cuda::MemoryKind::kPageable || kind == cuda::MemoryKind::kPinned;
    if (kind == cuda::MemoryKind::kPageable && !copy.axes.empty())
      fail(Fault::kInvalidArgument, "ordinary host memory can only be copied where both sides are dense");
  });
}

}  // namespace

mf_status mf_cuda_allocate(mf_device* device, size_t bytes, void** pointer) {
  return guarded([&] {
    required(pointer, "pointer") = nullptr;
    const cuda::Context& context = bridge_of(required(device, "device")).context();
    if (bytes > uint64_t{kMaxDistance}) fail(Fault::kOutOfMemory, "there is no room for ", bytes, " bytes");
    context.call(text("allocate ", bytes, " bytes"), &cuda::Driver::cuMemAlloc_v2, pointer,
                 std::max<size_t>(bytes, 1));
  });
}

void mf_cuda_free(mf_device* device, void* pointer) {
  if (pointer == nullptr) return;
  guarded([&] {
    const cuda::Context& context = bridge_of(required(device, "device")).context();
    context.try_call(&cuda::Driver::cuMemFree_v2, pointer);
  });
}

mf_status mf_cuda_copy(mf_device* device, mf_cuda_stream stream, const mf_cuda_copy_job* job) {
  return guarded([&] {
    CudaBridge& bridge = bridge_of(required(device, "device"));
    cuda::Copy copy = read_copy(read_struct(job, "job"));
    if (copy.element_bytes == 0) return;
    check_side(bridge.context(), copy, "the destination", copy.target, &cuda::Axis::target_stride);
    check_side(bridge.context(), copy, "the source", copy.source, &cuda::Axis::source_stride);
    // A copy of pageable memory would wait too, but keep LossWatch out of CUDA meanwhile.
    if (copy.touches_host) bridge.context().wait_for(stream);
    bridge.copier().enqueue({&copy, 1}, stream);
    bridge.context().wait_for(stream);
    bridge.check_outputs();
  });
}
