/* What the stubs share. Everything here needs the runtime's lock. */
#ifndef TENON_OCAML_STUBS_H
#define TENON_OCAML_STUBS_H

#include <caml/alloc.h>
#include <caml/custom.h>
#include <caml/fail.h>
#include <caml/memory.h>
#include <caml/signals.h>
#include <tenon/c_api.h>

/* The stubs' own functions stay out of the program's global names. */
#pragma GCC visibility push(hidden)

/* collector.c */

typedef enum { kTensor, kGenerator, kStream, kModel, kInstance } HandleKind;
typedef struct {
  void* pointer;
  int64_t bytes; /* What the collector has been told that it holds. */
  HandleKind kind;
} Handle;

static inline void* pointer_of(value handle) { return ((Handle*)Data_custom_val(handle))->pointer; }
/* Takes over the pointer. */
value new_handle(HandleKind kind, void* pointer);
/* Collects, if enough memory has been taken since the last time, and returns its argument. */
value after_call(value result, bool was_long);
/* Frees all that is unreachable, and empties the devices' caches. */
void collect_everything(void);
/* Keeps the value alive until `drop_root` is given the result, which needs no lock. */
void* keep_root(value kept);
void drop_root(void* root);

/* values.c */

/* Copies of lists and strings, since the collector may move them while a call runs. */
typedef struct {
  int64_t space[256];
  size_t used;
  struct Overflow* overflow;
} Arena;
static inline void open_arena(Arena* arena) {
  arena->used = 0;
  arena->overflow = NULL;
}
void close_arena(Arena* arena);
void* reserve(Arena* arena, size_t bytes);
const char* copy_text(Arena* arena, value text);

/* From an array of Value.t, which must stay reachable while the result is used. */
tenon_value* read_values(Arena* arena, value array);
/* These release what they are given. The second makes a List. */
value take_value(tenon_value* owned);
value take_values(tenon_value* owned, size_t count);

/* calls.c */

/* Raises the error, unless it is NULL. */
void raise_if(tenon_error* error);
/* Whether it is a lack of memory. If so, it is released and garbage is freed, for another try. */
bool made_room(tenon_error* error);
/* A string that C can use as it is: one with no zero byte. */
value c_safe(value text);
value take_text(char* text);

#pragma GCC visibility pop

/* Runs a statement with the lock released. It may touch no OCaml value. */
#define UNLOCKED(statement)                   \
  do {                                        \
    caml_enter_blocking_section_no_pending(); \
    statement;                                \
    caml_leave_blocking_section();            \
  } while (0)

#endif
