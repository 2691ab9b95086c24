// The dispatch keys above devices.
#pragma once

#include <atomic>
#include <cstdint>

namespace tenon {

// In the order that a call passes them. A thread turns the first two on; tensors carry the rest.
enum class DispatchKey : uint8_t {
  Profile,
  Autocast,
  Named,  // Before autograd, which would show names to the calls that a definition makes.
  Autograd,
  Sparse,
  Quantized,
  Nested,
  Conjugate,  // The elements are the conjugates of those in memory.
  Negative,   // The elements are the negatives of those in memory.
};
inline constexpr int kDispatchKeyCount = static_cast<int>(DispatchKey::Negative) + 1;

// A set of keys.
using DispatchKeys = uint16_t;

constexpr DispatchKeys key_bit(DispatchKey key) {
  return static_cast<DispatchKeys>(1U << static_cast<int>(key));
}

// Set once any tensor has carried a key. Until then, calls don't look for one.
extern constinit std::atomic<bool> tensors_carry_keys;

}  // namespace tenon
