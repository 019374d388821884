// What the page gives the WebAssembly core; bindings/web/src/binder.ts is the other side.
#pragma once

#include <midframe/midframe.h>

#ifdef __EMSCRIPTEN__
#define MF_FROM_PAGE(name) extern "C" __attribute__((import_module("page"), import_name(#name)))
#else
#define MF_FROM_PAGE(name)
#endif

// An object is its number in the binder's table, in the guise of a pointer.
using PageObject = const void*;

MF_FROM_PAGE(release) void page_release(PageObject object);
// A path is a list of property names, with dots between them.
MF_FROM_PAGE(number) double page_number(PageObject object, const char* path);
MF_FROM_PAGE(equals) bool page_equals(PageObject object, const char* path, const char* text);
MF_FROM_PAGE(hasFeature) bool page_has_feature(PageObject device, const char* feature);
// The arguments are a JSON array, in which {"$": n} stands for an object. Gives null where the method does.
MF_FROM_PAGE(invoke) void* page_invoke(PageObject object, const char* method, const char* arguments);

// Each job makes some of these, so they do without JSON.
struct PageBinding {
  double binding;
  double object;
  double offset;
  double size;  // -1 for a texture's view.
};
MF_FROM_PAGE(createBindGroup)
void* page_create_bind_group(PageObject device, PageObject layout, const PageBinding* entries, size_t count);

// `additions` is WGSL that goes with the kernel's own.
MF_FROM_PAGE(createShader) void* page_create_shader(const char* kernel, const char* additions);
// Compiles in the background.
MF_FROM_PAGE(createPipeline) void* page_create_pipeline(PageObject device, const char* arguments);
MF_FROM_PAGE(writeBuffer)
void page_write_buffer(PageObject device, PageObject buffer, double offset, const void* data, size_t bytes);
// Ends in a call of web_answer_mapping with the request.
MF_FROM_PAGE(mapBuffer) void page_map_buffer(PageObject buffer, void* request);
MF_FROM_PAGE(readMapped) void page_read_mapped(PageObject buffer, void* destination, size_t bytes);

// These three come with each dispatch, and so do without JSON. An offset of -1 is none.
MF_FROM_PAGE(setPipeline) void page_set_pipeline(PageObject pass, PageObject pipeline);
MF_FROM_PAGE(setBindGroup) void page_set_bind_group(PageObject pass, int index, PageObject group, int offset);
MF_FROM_PAGE(dispatch) void page_dispatch(PageObject pass, uint32_t x, uint32_t y, uint32_t z);

// The page loads what these two have not found, and then tries again.
MF_FROM_PAGE(hasKernel) bool page_has_kernel(const char* name);
MF_FROM_PAGE(findWeights) const mf_model* page_find_weights(const char* name);
