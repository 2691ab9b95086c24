// Repeats in C++ a call that Python made to libtorch, so that the interpreter isn't timed.
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <optional>

namespace {

// It has no kernels, and comes before autograd, so composite operators are seen whole.
constexpr c10::DispatchKey kKey = c10::DispatchKey::TESTING_ONLY_GenericMode;

std::optional<c10::OperatorHandle> noted_operator;
torch::jit::Stack noted_arguments;

void note(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  c10::impl::tls_set_dispatch_key_included(kKey, false);
  noted_operator = op;
  noted_arguments = *stack;
  op.callBoxed(stack);
}

}  // namespace

TORCH_LIBRARY_IMPL(_, TESTING_ONLY_GenericMode, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&note>());
}

#pragma GCC visibility push(default)
extern "C" {

// Printing them would be timed.
void silence_warnings() {
  struct Silence : c10::WarningHandler {
    void process(const c10::Warning& /*warning*/) override {}
  };
  static Silence silence;
  c10::WarningUtils::set_warning_handler(&silence);
}

void note_next_call() { c10::impl::tls_set_dispatch_key_included(kKey, true); }

// Returns false if no call was noted, or if it fails.
bool repeat_call(int64_t count) try {
  if (!noted_operator) return false;
  torch::jit::Stack stack;
  for (int64_t call = 0; call < count; ++call) {
    stack.insert(stack.end(), noted_arguments.begin(), noted_arguments.end());
    noted_operator->callBoxed(stack);
    stack.clear();
  }
  return true;
} catch (const std::exception&) {
  return false;
}

void forget_call() {
  c10::impl::tls_set_dispatch_key_included(kKey, false);
  noted_operator.reset();
  noted_arguments.clear();
}
}
#pragma GCC visibility pop
