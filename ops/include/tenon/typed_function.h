// A C++ function that can be called with tagged values. Internal.
#pragma once

#include <tenon/boxing.h>

namespace tenon {

struct TypedFunction {
  struct Parameter {
    ArgumentType type;
    bool optional;
    size_t width;
  };

  Operator::Definition run;  // Calls the function whose address is the operator's `data`.
  const void* address;
  Span<Parameter> parameters;  // Less a leading `Results&`.
  size_t result_count;
};

template <bool Structured, class Result, class... Parameters>
class FunctionAdapter {
 public:
  static TypedFunction adapt(void* address) {
    static constexpr std::array<TypedFunction::Parameter, sizeof...(Parameters)> kParameters{
        TypedFunction::Parameter{Unbox<Parameters>::kType, Unbox<Parameters>::kOptional,
                                 kWidth<Parameters>}...};
    return {run, address, kParameters, boxing::Take<Result>::kCount};
  }

 private:
  template <class T>
  using Unbox = boxing::Unbox<std::remove_cvref_t<T>>;
  template <class T>
  static constexpr size_t kWidth = boxing::kWidth<std::remove_cvref_t<T>>;

  template <size_t... I>
  static void call(const Operator& op, [[maybe_unused]] const Value* arguments, Results& results,
                   std::index_sequence<I...> /*places*/) {
    [[maybe_unused]] constexpr auto kStarts = [] {
      std::array<size_t, sizeof...(I) + 1> starts{};
      ((starts[I + 1] = starts[I] + kWidth<Parameters>), ...);
      return starts;
    }();
    void* function = const_cast<void*>(op.data);
    const auto run = [&] {
      if constexpr (Structured) {
        return reinterpret_cast<Result (*)(Results&, Parameters...)>(function)(
            results, Unbox<Parameters>::get(arguments + kStarts[I])...);
      } else {
        return reinterpret_cast<Result (*)(Parameters...)>(function)(
            Unbox<Parameters>::get(arguments + kStarts[I])...);
      }
    };
    if constexpr (std::is_void_v<Result>) {
      run();
    } else {
      boxing::put(results.values(), run());
    }
  }
  static void run(const Operator& op, const Value* arguments, Results& results) {
    call(op, arguments, results, std::index_sequence_for<Parameters...>());
  }
};

template <class Result, class... Parameters>
TypedFunction typed_function(Result (*function)(Parameters...)) {
  return FunctionAdapter<false, Result, Parameters...>::adapt(reinterpret_cast<void*>(function));
}
template <class Result, class... Parameters>
TypedFunction typed_function(Result (*function)(Results&, Parameters...)) {
  return FunctionAdapter<true, Result, Parameters...>::adapt(reinterpret_cast<void*>(function));
}

}  // namespace tenon
