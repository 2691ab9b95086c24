// One call of an operator that has derivative rules.
#pragma once

#include "history.h"
#include "rules.h"

namespace tenon::autograd {

class OperatorNode : public Node {
 public:
  // Before the call, which will overwrite the tensors in `written`.
  OperatorNode(const Operator& op, const ParsedDerivative& derivative, const Value* arguments,
               Tensors written);

  // Whether any argument that a gradient can flow to requires one.
  bool is_wanted() const { return wanted_ != 0; }
  // After the call: adds an output for each tensor among the results, and saves those it needs.
  void finish(const Value* results);

  std::string name() const override { return op_.name(); }
  std::vector<Tensor> apply(Tensors grads, Span<bool> needed) override;
  void release() override;

 private:
  using Rule = ParsedDerivative::Rule;
  using Term = ParsedDerivative::Term;

  // A term's value: `tensors` if it is a tensor or a list of them.
  struct Kept {
    Boxed plain;
    SmallVector<SavedTensor, 1> tensors;
    bool is_list = false;
  };

  template <class Visit>
  void each_term(const Visit& visit);
  void keep_argument(Kept& kept, size_t place, const Value& value, Tensors written) const;
  Boxed value_of(const Kept& kept);
  Boxed gradient_of(Term term, Tensors grads) const;

  const Operator& op_;
  const ParsedDerivative& derivative_;
  uint64_t wanted_ = 0;  // By argument.
  // Where each argument's tensors start among the inputs, and each result's among the outputs.
  SmallVector<uint32_t, 8> first_input_;
  SmallVector<uint32_t, 3> first_output_;
  std::vector<Kept> kept_;  // For each term of each wanted rule.
  bool released_ = false;
};

}  // namespace tenon::autograd
