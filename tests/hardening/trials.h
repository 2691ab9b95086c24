// Choosing chances, and giving each a process.
#pragma once

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "injection.h"

namespace tenon::testing {

// The numbers of at most that many chances.
std::vector<int64_t> choose(std::span<const Chance> log, size_t most, std::mt19937_64& random);
// A library and an offset, for addr2line.
std::string site_text(const void* site);

// Zeros, never freed.
void* shared_with_children(size_t bytes);
// What went wrong, unless the body returns true in time.
std::string run_in_child(const std::function<bool()>& body, unsigned seconds = 60);

}  // namespace tenon::testing
