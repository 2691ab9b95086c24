// The graph that records how tensors were computed.
#pragma once

#include <tenon/autograd.h>
#include <tenon/key_handlers.h>

#include <mutex>

namespace tenon::autograd {

class Node;

// Where a tensor's gradient goes: to one of the outputs of the node that made it.
struct Edge {
  explicit operator bool() const { return node != nullptr; }

  std::shared_ptr<Node> node;
  size_t output = 0;
};

// A tensor's `grad_of`. A recording in progress notes each use.
class GradSlot : public std::enable_shared_from_this<GradSlot> {
 public:
  Tensor get();
  void set(Tensor value);

  std::recursive_mutex mutex;  // Held by the two, and around an update.

 private:
  Tensor value_;
};

class Node : public std::enable_shared_from_this<Node> {
 public:
  // What a gradient must look like.
  struct Output {
    explicit Output(const Tensor& tensor);
    Tensor zeros() const;

    Shape sizes;
    Shape strides;
    DType dtype = DType::Bool;  // Bool for an undefined tensor.
    Device device;
    std::weak_ptr<GradSlot> slot;  // Set for a leaf, and by `retain_grad`.
  };

  Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  virtual ~Node();

  virtual std::string name() const = 0;
  // From the outputs' gradients to those of the needed inputs. Undefined stands for zeros.
  virtual std::vector<Tensor> apply(Tensors grads, Span<bool> needed) = 0;
  // Frees what `apply` saved.
  virtual void release() {}

  // Adds an output for the tensor, and gives the edge to it.
  Edge add_output(const Tensor& tensor);

  SmallVector<Edge, 2> inputs;  // Some may be null. A leaf's node has none.
  SmallVector<Output, 1> outputs;
  bool is_spent = false;  // A pass has been through it, and didn't retain the graph.
  const uint64_t order;   // Above those of its inputs' nodes.
};

// What a tensor with the autograd key holds.
struct History {
  Edge edge;
  bool is_leaf = false;
  std::shared_ptr<GradSlot> slot;
  // For a tensor with no base, how many writes its history has taken in. For a view, its base's
  // count when the view's edge was made.
  uint64_t writes = 0;
};

inline bool is_differentiable(DType dtype) { return is_floating(dtype) || is_complex(dtype); }

// Null unless it requires a gradient. A view's is first brought up to date with its base's.
History* history_of(const Tensor& tensor);
Edge edge_of(const Tensor& tensor);
// Gives the tensor a new history. A gradient that was being retained still is.
History& attach(const Tensor& tensor, Edge edge);
void make_leaf(const Tensor& tensor);
// Forgets the tensor's history and its base.
void cut_off(const Tensor& tensor);
// The same elements, with no history and no base.
Tensor detached(const Tensor& tensor);

// An error if it is a leaf that requires a gradient, or a view of one.
void require_not_leaf(const Tensor& tensor);
// The tensor has been overwritten by what the edge stands for; so has that part of its base.
void note_overwritten(const Tensor& tensor, Edge edge);
// Gives a fresh result its edge. If it shares an argument's memory, it becomes a view of that.
Tensor adopt_result(Tensor result, Edge edge, Span<Value> arguments);

// For a view that has any layout in its source's memory. The edge is null if the dtypes don't fit.
Edge strided_view_edge(const Tensor& source, Edge source_edge, const Tensor& view);
// For a base, once the part that this view covers has been replaced.
Edge patched_edge(const Tensor& base, Edge base_edge, const Tensor& view, Edge view_edge);

// A tensor that a node keeps for its `apply`.
class SavedTensor {
 public:
  enum class Origin : uint8_t { Constant, Input, Output };

  // `place` is among the node's inputs or outputs.
  SavedTensor(const Tensor& tensor, Origin origin, size_t place);

  // Lets it change, if the call that saved it has just written it: that is state, not an operand.
  void exempt_if_written();
  // An error if it has changed. While gradients are on, it has the history that it had.
  Tensor restore(Node& owner) const;

 private:
  Tensor data_;
  std::optional<uint32_t> version_;
  Origin origin_;
  size_t place_;
};

[[noreturn]] void fail_released();

void handle_call(const Operator& op, const Value* arguments, Results& results);
// For `inherit_keys`.
void note_view(const Tensor& source, const Tensor& view);

}  // namespace tenon::autograd
