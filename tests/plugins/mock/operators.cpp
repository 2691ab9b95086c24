// A kernel for one of ATen's operators, operators of the plugin's own, and a layer.
#include <cstring>
#include <string_view>
#include <tenon/plugin/guard.hpp>

#include "memory.hpp"
#include "mock.hpp"
#include "stream.hpp"

namespace mock {
namespace {

using tenon::plugin::Failure;
using tenon::plugin::guarded;
using tenon::plugin::host;

std::atomic<int64_t> neg_count = 0;
std::atomic<int64_t> layer_count = 0;

tenon_view view_of(const tenon_value& value) {
  tenon_view view{.size = sizeof(tenon_view)};
  host->view(value.as.tensor, &view);
  return view;
}

bool is_float_vector(const tenon_view& view) {
  return view.layout.dtype == TENON_FLOAT32 && view.layout.rank == 1 && view.layout.strides[0] == 1;
}

// Queues results[0] = arguments[0] * factor, for contiguous float32 vectors.
void enqueue_scaling(const tenon_call& call, float factor) {
  const tenon_view input = view_of(call.arguments[0]);
  const tenon_view output = view_of(call.results[0]);
  const size_t bytes = input.layout.sizes[0] * sizeof(float);
  if (bytes == 0) return;
  Stream::from(call.stream).enqueue([=, &memory = Memory::of(call.device_index)] {
    const auto source = memory.find(input.buffer, input.offset + bytes);
    const auto target = memory.find(output.buffer, output.offset + bytes);
    for (size_t byte = 0; byte < bytes; byte += sizeof(float)) {
      float element = 0;
      std::memcpy(&element, source->data() + input.offset + byte, sizeof element);
      element *= factor;
      std::memcpy(target->data() + output.offset + byte, &element, sizeof element);
    }
  });
}

tenon_status neg(const tenon_call* call) {
  if (!is_float_vector(view_of(call->arguments[0]))) return TENON_DECLINED;
  return guarded([&] {
    enqueue_scaling(*call, -1);
    ++neg_count;
  });
}

tenon_status scale(const tenon_call* call) {
  return guarded([&] {
    const tenon_view self = view_of(call->arguments[0]);
    if (!is_float_vector(self)) {
      throw Failure(TENON_ERROR_TYPE, "self must be a contiguous float32 vector");
    }
    const tenon_status status = host->allocate_result(call, 0, TENON_FLOAT32, 1, self.layout.sizes);
    if (status == TENON_OK) enqueue_scaling(*call, static_cast<float>(call->arguments[1].as.real));
    return status;
  });
}

// Keeps the current stream busy.
tenon_status stall(const tenon_call* call) {
  return guarded([&] {
    const std::chrono::milliseconds time(call->arguments[1].as.integer);
    Stream::from(call->stream).enqueue([time] { std::this_thread::sleep_for(time); });
  });
}

int64_t read_counter(std::string_view name, Memory& memory) {
  if (name == "live_bytes") return static_cast<int64_t>(memory.live_bytes());
  if (name == "allocations") return static_cast<int64_t>(memory.allocation_count());
  if (name == "launches") return launch_count;
  if (name == "graph_launches") return graph_launch_count;
  if (name == "downloaded_bytes") return downloaded_bytes;
  if (name == "pinned_allocations") return pinned_allocation_count;
  if (name == "neg_kernel_calls") return neg_count;
  if (name == "layer_calls") return layer_count;
  throw Failure(TENON_ERROR_VALUE, "there is no counter named " + std::string(name));
}

// How tests look inside, since a plugin exports nothing but its entry point.
tenon_status counter(const tenon_call* call) {
  return guarded([&] {
    const tenon_value& name = call->arguments[1];
    const int64_t count = read_counter({name.as.text, name.count}, Memory::of(call->device_index));
    call->results[0] = {.kind = TENON_VALUE_INT, .as = {.integer = count}};
  });
}

tenon_status count_and_proceed(const tenon_call* call) {
  ++layer_count;
  return host->proceed(call);
}

constexpr tenon_kernel kNeg{sizeof(tenon_kernel), "mock", "aten::neg", 0, neg};
constexpr tenon_kernel kScale{sizeof(tenon_kernel), "mock", "mock::scale", 0, scale};
constexpr tenon_kernel kStall{sizeof(tenon_kernel), "mock", "mock::stall", 0, stall};
constexpr tenon_kernel kCounter{sizeof(tenon_kernel), "mock", "mock::counter", 0, counter};
constexpr tenon_layer kCountingLayer{sizeof(tenon_layer), "mock_counting", count_and_proceed};

}  // namespace

const char* const kSchemas[] = {"mock::scale(Tensor self, float factor=2.0) -> Tensor",
                                "mock::stall(Tensor on, int milliseconds) -> ()",
                                "mock::counter(Tensor on, str name) -> int", nullptr};
const tenon_kernel* const kKernels[] = {&kNeg, &kScale, &kStall, &kCounter, nullptr};
const tenon_layer* const kLayers[] = {&kCountingLayer, nullptr};

}  // namespace mock
