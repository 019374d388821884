// What the fuzz targets share. Each defines try_file, and fuzzer.cpp is the entry point that calls it.
#pragma once

#include <cstddef>
#include <span>

namespace fuzz {

// Returns if the file was read or properly refused. Any exception but std::bad_alloc is a finding.
void try_file(std::span<const std::byte> file);

// Stops with a finding unless the promise is kept.
void expect(bool is_kept, const char* promise);

}  // namespace fuzz
