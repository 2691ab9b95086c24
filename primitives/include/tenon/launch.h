// How an operator runs a primitive.
//
//   Launch(y.sizes()).input(x).parameter(slope).output(y).map("scale", [](Trace& t) {
//     const Expr x = t.input(0);
//     t.output(0, x * t.parameter(0, x.type()));
//   });
//
// The formula is traced once for each combination of dtypes and options, so it can't capture.
// Launch deals with broadcasting, overlap, empty tensors, complex and storage-only dtypes, `meta`,
// recording and the host fallback. Inputs, positions, parameters, options and outputs are each
// numbered from 0.
#pragma once

#include <tenon/formula/trace.h>
#include <tenon/plugin/primitive.h>
#include <tenon/value.h>

namespace tenon {

struct Task;

// A set of axes: bit i is axis i.
using Axes = uint64_t;

constexpr Axes axis_bit(int64_t axis) { return Axes{1} << axis; }
constexpr bool has_axis(Axes axes, int64_t axis) { return (axes >> axis & 1) != 0; }
// The axes from `first` up to, but not including, `end`.
constexpr Axes axis_range(int64_t first, int64_t end) {
  return first >= end ? 0 : (~Axes{0} >> (64 - (end - first))) << first;
}

struct ConvolutionGeometry {
  int64_t groups = 1;
  std::array<int64_t, 3> stride{};
  std::array<int64_t, 3> padding{};
  std::array<int64_t, 3> dilation{};
  int primitive = TENON_CONVOLUTION;  // Or one of its gradients.
};

class Launch {
 public:
  // The index space, and for a reduce or scan the axes of a row.
  explicit Launch(Ints sizes, Axes row = 0) : sizes_(sizes), row_(row) {}

  // Promises that the tensors added from now on outlive the launch, which saves counting
  // references.
  Launch& borrowing() {
    borrowing_ = true;
    return *this;
  }

  // Broadcast to the space. An undefined tensor, or None, gives an undefined Expr. A number becomes
  // a parameter, and a tensor of rank 0 on `cpu` may go with tensors on any device.
  Launch& input(const Tensor& tensor);
  Launch& input(const Value& tensor_or_number);
  // An input whose index on `axes` (its own) the formula chooses. Its last axis lines up with the
  // space's last, and its other axes broadcast.
  Launch& indexed_input(const Tensor& tensor, Axes axes);

  // A position: the sum of each coordinate times its stride.
  Launch& position(Ints strides);
  Launch& coordinate(int64_t axis);
  Launch& row_major_position() { return position(contiguous_strides(sizes_)); }

  Launch& parameter(const Scalar& value);
  // Known when the formula is traced; below 2^47. Each new value traces and compiles again.
  Launch& option(int64_t value);
  // Reserves this many counters for `Trace::random_bits`, anew on each replay.
  Launch& random(const Generator& generator, int64_t counters);

  // Has the space's sizes. An undefined output is skipped.
  Launch& output(const Tensor& tensor);
  // One element for each row: the row's axes have size 1, or are left out.
  Launch& row_output(const Tensor& tensor);
  // For a scatter; laid out as an indexed input is.
  Launch& indexed_output(const Tensor& tensor, Axes axes);

  // The tag is the operator's name.
  void map(const char* tag, Formula formula) { run(TENON_MAP, tag, formula); }
  void reduce(const char* tag, Formula formula) { run(TENON_REDUCE, tag, formula); }
  void scan(const char* tag, Formula formula) { run(TENON_SCAN, tag, formula); }
  void scatter(const char* tag, Formula formula) { run(TENON_SCATTER, tag, formula); }

  // For these the space is the result's, and there is one output. a and b have the space's rank,
  // and one dtype that isn't bool or complex. Without an epilogue there are no inputs. It may not
  // index, loop or check, and gets the product from `Trace::product`.
  void matmul(const Tensor& a, const Tensor& b, const char* tag = "", Formula epilogue = nullptr);
  // Returns false, having done nothing, if no plugin on the device takes it.
  [[nodiscard]] bool convolution(const Tensor& a, const Tensor& b,
                                 const ConvolutionGeometry& geometry, const char* tag = "",
                                 Formula epilogue = nullptr);

 private:
  struct Item {
    const Tensor& tensor() const { return held.tensor(); }

    Value held;  // None for a position.
    Slot::Kind kind;
    // An indexed item's first parameter, or a position's place in `position_strides_`.
    int32_t first;
    Axes indexed;
  };

  Launch& add(Slot::Kind kind, const Tensor& tensor, Axes indexed = 0);
  void add_number(Slot::Kind kind, const Scalar& value);
  void run(int primitive, const char* tag, Formula formula);
  bool run_flat(const class Kernel& kernel);
  bool run_dense_matmul(const Tensor& a, const Tensor& b);
  bool product(int primitive, const Tensor& a, const Tensor& b, const ConvolutionGeometry& geometry,
               const char* tag, Formula epilogue);
  void settle_keys();
  Device settle_device();
  void separate_inputs(bool in_place_allowed);
  void add_operands(Task& task, const Item& item);
  void fill(Task& task);

  Shape sizes_;
  Axes row_;
  bool borrowing_ = false;
  DispatchKeys keys_ = 0;  // Of all the tensors.
  SmallVector<Tensor, 8> owned_;
  SmallVector<Slot, 12> signature_;
  SmallVector<Item, 6> inputs_;
  SmallVector<Item, 3> outputs_;
  SmallVector<int64_t, 12> parameters_;
  SmallVector<int64_t, 12> position_strides_;
  Generator generator_;
  int64_t random_counters_ = 0;
  int32_t random_parameter_ = -1;
};

// The first `values.size(axis)` sorted keys along an axis, and their Int64 places. It is stable,
// and NaN is above all else. All three have one rank, and the results overlap nothing.
void launch_sort(const Tensor& keys, int64_t axis, bool descending, const Tensor& values,
                 const Tensor& indices);

// TENON_ATTENTION, TENON_FFT or TENON_FACTORIZATION, as <tenon/plugin/variants.h> describes them.
struct Routine {
  int primitive;
  int32_t variant = 0;
  double scale = 1;
};
// Returns false, having done nothing, if no plugin on the device takes it. A factorization then
// runs on the host instead. No tensor is empty, and the outputs overlap nothing.
bool launch_routine(const Routine& routine, Tensors inputs, Tensors outputs);

// Broadcasts and converts `from`, on one device.
void launch_copy(const Tensor& to, const Tensor& from);

}  // namespace tenon
