/* What each generated function calls. */
#ifndef TENON_TYPED_CALL_H
#define TENON_TYPED_CALL_H

#include <tenon/c_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The operator's place in the catalogue, then all the arguments of its typed function. */
__attribute__((visibility("hidden"))) tenon_status call_typed(int number, ...);

#ifdef __cplusplus
}
#endif

#endif
