#pragma once

namespace thrust {

inline int make_counting_iterator(int first) { return first; }

}  // namespace thrust
