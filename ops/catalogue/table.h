// The generated catalogue, and the rules that turn it into a table of operators.
#pragma once

#include <tenon/schema.h>

#include <span>

namespace tenon {

class Definitions;
struct Operator;

// A way in which one operator could be defined by another. Both are places in `kSchemas`.
struct Derivation {
  uint16_t number;
  Form form;
  uint16_t base;
};

extern const std::span<const Schema> kSchemas;
extern const std::span<const Derivation> kDerivations;

// The definitions that follow are of this family.
void begin_family(const char* name);

// Calls `define_<file>` for each file of definitions.
void define_all(Definitions& definitions);

// Defines `op` as a form of `base`, which is defined.
void derive(Operator& op, Form form, const Operator& base);

}  // namespace tenon
