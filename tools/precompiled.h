// What most of the library's files include. The sanitizers' builds precompile it.
#include <tenon/definitions.h>

#include <algorithm>
#include <cmath>
