// Between sequences of different lengths, a padded batch of them, and a packed one.
#include "packing.h"

#include <tenon/definitions.h>

#include <algorithm>
#include <numeric>

namespace tenon {
namespace {

// Both the lengths and the batch sizes are such counts.
std::vector<int64_t> read_counts(const Tensor& tensor, const char* name) {
  require<TypeError>(tensor.dim() == 1 && tensor.dtype() == DType::Int64,
                     "{} must be a vector of int64, but is {}", name, tensor);
  std::vector<int64_t> counts = tensor.to_vector<int64_t>();
  require(!counts.empty() && counts.back() > 0 && std::ranges::is_sorted(counts, std::greater()),
          "{} must be one or more positive numbers, with the largest first, but is {}", name,
          Ints(counts));
  return counts;
}

// The lengths from the batch sizes, or the other way round.
std::vector<int64_t> transposed_counts(Ints counts) {
  std::vector<int64_t> other(counts[0]);
  for (const int64_t count : counts) {
    for (int64_t i = 0; i < count; ++i) ++other[i];
  }
  return other;
}

Tensor vector_of(Ints values, Device device) {
  return Tensor::from_host(values.data(), {values.ssize()}, DType::Int64, device);
}

// Where each packed row is among the rows of [steps, batch].
Tensor places_of(Ints batch_sizes, int64_t batch, Device device) {
  std::vector<int64_t> places;
  for (int64_t step = 0; step < batch_sizes.ssize(); ++step) {
    for (int64_t n = 0; n < batch_sizes[step]; ++n) places.push_back(step * batch + n);
  }
  return vector_of(places, device);
}

std::tuple<Tensor, Tensor> pack(const Tensor& input, const Tensor& lengths, bool batch_first) {
  require(input.dim() >= 2 && input.numel() > 0,
          "input needs two axes and some elements, but is {}", input);
  const Tensor padded = batch_first ? transpose(input, 0, 1) : input;
  const std::vector<int64_t> counts = read_counts(lengths, "lengths");
  require(std::ssize(counts) == padded.size(1) && counts[0] <= padded.size(0),
          "the lengths {} don't suit {}", Ints(counts), input);
  const std::vector<int64_t> batch_sizes = transposed_counts(counts);
  return {index_select(flatten(padded, 0, 1), 0,
                       places_of(batch_sizes, padded.size(1), input.device())),
          vector_of(batch_sizes, lengths.device())};
}

Tensor padded_to(int64_t steps, int64_t batch, const Tensor& data, Ints batch_sizes,
                 const Scalar& padding, bool batch_first) {
  require(steps >= batch_sizes.ssize() && batch >= batch_sizes[0],
          "{} steps of {} sequences can't hold the batch sizes {}", steps, batch, batch_sizes);
  Shape sizes(data.sizes());
  sizes[0] = checked_multiply(steps, batch);
  const Tensor rows = index_put_(full(sizes, padding, data.options()),
                                 {places_of(batch_sizes, batch, data.device())}, data);
  const Tensor padded = unflatten(rows, 0, {steps, batch});
  return batch_first ? transpose(padded, 0, 1) : padded;
}

std::tuple<Tensor, Tensor> unpack(const Tensor& data, const Tensor& batch_sizes, bool batch_first,
                                  const Scalar& padding, int64_t total_length) {
  const std::vector<int64_t> counts = read_batch_sizes(batch_sizes, data);
  return {padded_to(total_length > 0 ? total_length : std::ssize(counts), counts[0], data, counts,
                    padding, batch_first),
          vector_of(transposed_counts(counts), batch_sizes.device())};
}

Tensor pack_gradient(const Tensor& grad, Ints sizes, const Tensor& batch_sizes, bool batch_first) {
  const std::vector<int64_t> counts = read_batch_sizes(batch_sizes, grad);
  require(sizes.size() >= 2 && sizes.from(2) == grad.sizes().from(1),
          "input_size is {}, but grad is {}", sizes, grad);
  return padded_to(sizes[batch_first ? 1 : 0], sizes[batch_first ? 0 : 1], grad, counts, 0,
                   batch_first);
}

Tensor pad_to_longest(Tensors sequences, bool batch_first, double padding, std::string_view side) {
  require(!sequences.empty(), "the list of sequences is empty");
  require(side == "left" || side == "right", "padding_side is 'left' or 'right', not '{}'", side);
  int64_t longest = 0;
  for (const Tensor& sequence : sequences) longest = std::max(longest, sequence.size(0));
  Shape sizes(sequences[0].sizes());
  sizes[0] = longest;
  const int64_t axis = batch_first ? 0 : 1;
  sizes.insert(axis, sequences.ssize());
  Tensor padded = full(sizes, padding, sequences[0].options());
  for (int64_t n = 0; n < sequences.ssize(); ++n) {
    const int64_t length = sequences[n].size(0);
    narrow(select(padded, axis, n), 0, side == "left" ? longest - length : 0, length)
        .copy_(sequences[n]);
  }
  return padded;
}

}  // namespace

std::vector<int64_t> read_batch_sizes(const Tensor& batch_sizes, const Tensor& data) {
  std::vector<int64_t> counts = read_counts(batch_sizes, "batch_sizes");
  require(std::accumulate(counts.begin(), counts.end(), int64_t{0}, checked_add) == data.size(0),
          "batch_sizes is {}, which doesn't add up to the rows of {}", Ints(counts), data);
  return counts;
}

void define_packing(Definitions& d) {
  d.define("_pack_padded_sequence", pack).data_dependent().samples(R"(
    t[4,3,2], int64[3]:{3,3,1}, False
    t[2,3], int64[2]:{3,2}, True
    !t[4,2,2], int64[2]:{1,3}, False
    !t[4,2,2], int64[2]:{3,0}, False)");
  d.define("_pack_padded_sequence_backward", pack_gradient).data_dependent().samples(R"(
    t[7,2], [4,3,2], int64[3]:{3,2,2}, False
    t[5], [2,3], int64[3]:{2,2,1}, True)");
  d.define("_pad_packed_sequence", unpack).data_dependent().samples(R"(
    t[7,2], int64[3]:{3,2,2}, False, 1, -1
    t[5], int64[3]:{2,2,1}, True, 0, 4
    !t[5], int64[3]:{2,2,1}, True, 0, 2)");
  d.define("pad_sequence", pad_to_longest).samples(R"(
    [t[2,3], t[4,3], t[0,3]]
    [t[3], t[1]], True, 1.0, 'left'
    ![t[2,3], t[4,2]]
    ![t[2]], False, 0.0, 'both')");
}

}  // namespace tenon
