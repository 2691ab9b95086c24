#include "settings.hpp"

#include <tenon/plugin/primitive.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <sstream>
#include <tenon/plugin/guard.hpp>

namespace mock {
namespace {

// A bit for each of the names that the variable lists, or for all of them if it isn't set.
uint32_t chosen(const std::string& variable, std::initializer_list<std::string_view> names) {
  const char* list = std::getenv(variable.c_str());
  if (list == nullptr) return (1U << names.size()) - 1;
  uint32_t bits = 0;
  std::istringstream words(list);
  for (std::string word; std::getline(words, word, ',');) {
    const auto* found = std::ranges::find(names, word);
    if (found == names.end()) {
      throw tenon::plugin::Failure(TENON_ERROR_VALUE, word.append(" is unknown in " + variable));
    }
    bits |= 1U << (found - names.begin());
  }
  return bits;
}

}  // namespace

Settings settings_from_environment() {
  const char* limit = std::getenv("TENON_MOCK_MEMORY");
  const bool attends = std::getenv("TENON_MOCK_ATTENTION") != nullptr;
  return {chosen("TENON_MOCK_PRIMITIVES", {"map", "reduce", "scan", "scatter", "sort", "matmul"}) |
              (attends ? 1U << TENON_ATTENTION : 0),
          chosen("TENON_MOCK_DTYPES", {"bool", "uint8", "int8", "int16", "int32", "int64",
                                       "float16", "bfloat16", "float32", "float64"}),
          limit != nullptr ? std::stoull(limit) : size_t{4} << 30};
}

}  // namespace mock
