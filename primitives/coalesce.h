// Gives a backend the fewest axes, in the order that suits memory.
#pragma once

#include "plan.h"

namespace tenon {

// A map, reduce, scan, scatter or sort, whose operands have a stride for each of its caller's axes.
struct Unmerged {
  int primitive;
  Ints sizes;
  Axes row;
  const int64_t* parameters;
  size_t first_output = 0;
  void* stream = nullptr;
  SmallVector<tenon_operand, 16> operands;
};

// Orders and merges the axes, and runs it. It changes the operands.
void run_coalesced(const Plan& plan, Device device, Unmerged& launch);

}  // namespace tenon
