#pragma once

namespace thrust {

// Only of a counting iterator.
template <class Function>
struct Transformed {
  int operator[](int index) const { return function(first + index); }
  Transformed operator+(int steps) const { return {first + steps, function}; }

  int first;
  Function function;
};

template <class Function>
Transformed<Function> make_transform_iterator(int first, Function function) {
  return {first, function};
}

}  // namespace thrust
