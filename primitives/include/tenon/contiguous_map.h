// The shortest way to a map, for the commonest calls. Internal.
#pragma once

#include <tenon/launch.h>

namespace tenon {

// Does what a `Launch` with these inputs, one option and this output would, if all the tensors are
// real, contiguous, on `cpu`, without keys, and have the result's number of elements, and all
// else is a real number. If one number is the only input, the result need only be dense. Otherwise
// it returns false, having done nothing. The inputs must broadcast to the result.
bool map_contiguous(const char* tag, Formula formula, Span<Value> inputs, int64_t option,
                    const Tensor& result);

}  // namespace tenon
