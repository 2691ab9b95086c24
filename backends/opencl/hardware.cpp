#include "hardware.hpp"

#include <CL/cl_ext.h>

#include <charconv>
#include <cstdlib>

namespace tenon::opencl {
namespace {

using plugin::Failure;

constexpr plugin::source::Dialect kOpenClC{
    .header =
        "#pragma OPENCL FP_CONTRACT OFF\n"
        "#ifdef cl_khr_fp64\n"
        "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
        "#endif\n"
        "#ifdef cl_khr_int64_base_atomics\n"
        "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n"
        "#endif",
    .int64 = "long",
    .kernel = "__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))",
    .function = "static inline __attribute__((always_inline))",
    .global = "__global",
    .shared = "__local",
    .in_shared = "__local",
    .barrier = "barrier(CLK_LOCAL_MEM_FENCE)",
    .local_id = "get_local_id(0)",
    // If PoCL can see that all of a group takes the same branches, it adds barriers to every loop,
    // and is ten times slower to compile. The global id hides that.
    .group_id = "get_group_id(1) * get_num_groups(0) + get_global_id(0) / GROUP_SIZE",
    .float_from_bits = "as_float",
    .bits_from_float = "as_uint",
    .double_from_bits = "as_double",
    .bits_from_double = "as_ulong",
    .fetch_add32 = "atomic_add",
    .compare_swap32 = "atomic_cmpxchg",
    .compare_swap64 = "atom_cmpxchg",
    .float_from_half = "return vload_half(0, (const half*)&bits);",
    .half_from_float = "u16 bits; vstore_half_rte(value, 0, (half*)&bits); return bits;"};

template <class T>
T property(cl_device_id device, cl_device_info name) {
  T value{};
  check(clGetDeviceInfo(device, name, sizeof value, &value, nullptr), "clGetDeviceInfo");
  return value;
}

std::string text_property(cl_device_id device, cl_device_info name) {
  return query_text(clGetDeviceInfo, device, name);
}

// Only the full profile has 64-bit integers.
bool is_suitable(cl_device_id device) {
  const std::string version = text_property(device, CL_DEVICE_VERSION);
  return !version.starts_with("OpenCL 1.0") && !version.starts_with("OpenCL 1.1") &&
         text_property(device, CL_DEVICE_PROFILE) == "FULL_PROFILE" &&
         property<cl_bool>(device, CL_DEVICE_AVAILABLE) == CL_TRUE &&
         property<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) == CL_TRUE &&
         property<cl_bool>(device, CL_DEVICE_ENDIAN_LITTLE) == CL_TRUE;
}

// 0 if the text isn't one.
int64_t whole_number(std::string_view text) {
  int64_t number = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  return end == text.data() + text.size() ? number : 0;
}

// A processor's cores are quickest each on its own stretch of memory.
size_t wanted_group_size(bool is_cpu) {
  constexpr size_t kLargest = 256;
  const char* setting = std::getenv("TENON_OPENCL_GROUP_SIZE");
  if (setting == nullptr || *setting == '\0') return is_cpu ? 1 : kLargest;
  const auto size = static_cast<size_t>(whole_number(setting));
  if (std::has_single_bit(size) && size <= kLargest) return size;
  throw Failure(TENON_ERROR_VALUE,
                "TENON_OPENCL_GROUP_SIZE must be a power of two from 1 to 256, but is '" +
                    std::string(setting) + "'");
}

// Drivers are slow to compile and to launch, so only a large launch gains from a kernel of its own.
int64_t specialize_from() {
  const char* setting = std::getenv("TENON_OPENCL_SPECIALIZE_FROM");
  if (setting == nullptr || *setting == '\0') return int64_t{1} << 18;
  if (const int64_t elements = whole_number(setting); elements > 0) return elements;
  throw Failure(TENON_ERROR_VALUE,
                "TENON_OPENCL_SPECIALIZE_FROM must be a positive number of elements, but is '" +
                    std::string(setting) + "'");
}

plugin::source::Tuning choose_tuning(cl_device_id device, bool is_cpu) {
  const auto group_size = static_cast<int>(
      std::min(wanted_group_size(is_cpu),
               std::bit_floor(property<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE))));
  const int64_t units = property<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS);
  return {.group_size = group_size,
          .grain = group_size == 1 ? 2048 : 4,
          .busy_items = 8 * units * group_size,
          .shared_bytes = property<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE),
          .largest_group = group_size,
          .specialize_from = specialize_from(),
          .buffers_are_addresses = false};
}

Hardware inspect(cl_platform_id platform, cl_device_id id) {
  const bool is_cpu = (property<cl_device_type>(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
  const std::string description = text_property(id, CL_DEVICE_NAME) + " (" +
                                  query_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME) + ")";
  Hardware hardware{
      .platform = platform,
      .id = id,
      .is_cpu = is_cpu,
      .has_float64 = property<cl_device_fp_config>(id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
      .argument_bytes = property<size_t>(id, CL_DEVICE_MAX_PARAMETER_SIZE),
      .description = description,
      .compiler =
          description + '\n' + query_text(clGetPlatformInfo, platform, CL_PLATFORM_VERSION) + '\n' +
          text_property(id, CL_DEVICE_VERSION) + '\n' + text_property(id, CL_DRIVER_VERSION),
      .build_options = "-cl-std=CL1.2 -w",
      .dialect = kOpenClC,
      .tuning = choose_tuning(id, is_cpu)};
  if ((property<cl_device_fp_config>(id, CL_DEVICE_SINGLE_FP_CONFIG) &
       CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0) {
    hardware.build_options += " -cl-fp32-correctly-rounded-divide-sqrt";
  }
  if (text_property(id, CL_DEVICE_EXTENSIONS).find("cl_khr_int64_base_atomics") ==
      std::string::npos) {
    hardware.dialect.compare_swap64 = "";
  }
  return hardware;
}

std::vector<cl_platform_id> find_platforms() {
  cl_uint count = 0;
  const cl_int code = clGetPlatformIDs(0, nullptr, &count);
  if (code != CL_PLATFORM_NOT_FOUND_KHR) check(code, "clGetPlatformIDs");
  if (count == 0) {
    throw Failure(TENON_ERROR_DEVICE,
                  "no OpenCL platform was found: install your device's OpenCL driver (or PoCL), "
                  "and set OCL_ICD_VENDORS if its .icd file is in an unusual folder");
  }
  std::vector<cl_platform_id> platforms(count);
  check(clGetPlatformIDs(count, platforms.data(), nullptr), "clGetPlatformIDs");
  return platforms;
}

// A driver whose hardware is absent or broken has none, and doesn't hide other drivers' devices.
std::vector<cl_device_id> find_devices(cl_platform_id platform) {
  cl_uint count = 0;
  if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<cl_device_id> devices(count);
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr),
        "clGetDeviceIDs");
  return devices;
}

}  // namespace

std::vector<Hardware> find_hardware() {
  std::vector<Hardware> found;
  std::string names;
  for (cl_platform_id platform : find_platforms()) {
    names += names.empty() ? "" : ", ";
    names += query_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME);
    for (cl_device_id device : find_devices(platform)) {
      if (is_suitable(device)) found.push_back(inspect(platform, device));
    }
  }
  if (found.empty()) {
    throw Failure(TENON_ERROR_DEVICE,
                  "no OpenCL device with the full profile of OpenCL 1.2 was found on: " + names);
  }
  std::ranges::stable_partition(found, [](const Hardware& one) { return !one.is_cpu; });
  return found;
}

}  // namespace tenon::opencl
