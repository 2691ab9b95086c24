// An input's first letter says what follows it:
//   G  a model's graph, weights' index and constants' index as JSON, a line each
//   E  a size expression or a guard
//   Z  a whole archive
#define MINIZ_NO_ZLIB_COMPATIBLE_NAMES
#include <miniz.h>
#include <sys/mman.h>
#include <tenon/model.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

#include "../../graph/pt2/expression.h"
#include "harness.h"
#include "json_mutator.h"

using namespace tenon;
using namespace tenon::fuzz;

namespace {

std::string_view take_until(std::string_view& text, std::string_view stops) {
  const std::string_view taken = text.substr(0, text.find_first_of(stops));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

std::string archive_of(std::string_view lines) {
  static const std::string storage(256, '\0');
  mz_zip_archive zip{};
  mz_zip_writer_init_heap(&zip, 0, lines.size() + 8192);
  const auto add = [&](const char* name, std::string_view content) {
    mz_zip_writer_add_mem(&zip, name, content.data(), content.size(), MZ_NO_COMPRESSION);
  };
  add("archive_format", "pt2");
  add("archive_version", "0");
  add("models/model.json", take_until(lines, "\n"));
  add("data/weights/model_weights_config.json", take_until(lines, "\n"));
  add("data/constants/model_constants_config.json", lines);
  for (const char* name :
       {"data/weights/weight_0", "data/weights/weight_1", "data/constants/tensor_0"}) {
    add(name, storage);
  }
  void* bytes = nullptr;
  size_t size = 0;
  mz_zip_writer_finalize_heap_archive(&zip, &bytes, &size);
  std::string archive(static_cast<char*>(bytes), size);
  mz_free(bytes);
  mz_zip_writer_end(&zip);
  return archive;
}

// From a type such as "float32[s77, 4]". Any size but a small number becomes 4.
Boxed example_of(const Port& port) {
  if (port.kind != Port::Kind::Tensor) return Boxed(Value(4));
  std::string_view type = port.type;
  const DType dtype = parse_dtype(take_until(type, "["));
  Shape sizes;
  while (type.size() > 1) {
    const std::string_view size = take_until(type, " ]");
    const bool is_digit = size.size() <= 2 && !size.empty() && size[0] >= '0' && size[0] <= '9';
    sizes.push_back(is_digit ? size[0] - '0' : 4);
  }
  return Boxed(Tensor::allocate(sizes, dtype, Device("meta")));
}

// On `meta`, so that a huge size costs nothing.
void load_and_run(std::string_view archive) {
  static const int file = memfd_create("model", 0);
  insist(ftruncate(file, std::ssize(archive)) == 0 &&
             pwrite(file, archive.data(), archive.size(), 0) == std::ssize(archive),
         "the archive can be written");
  const Model model = load_model("/proc/self/fd/" + std::to_string(file), Device("meta"));
  // It may loop for ever, as any program may.
  if (archive.find("while_loop") != std::string_view::npos) return;
  std::vector<Boxed> inputs;
  for (const Port& port : model.inputs()) {
    if (!port.frozen) inputs.push_back(example_of(port));
  }
  model.instance().call(as_values(inputs));
}

void evaluate(std::string_view text) {
  using Limits = std::numeric_limits<int64_t>;
  const std::vector<std::string> names{"a", "b", "c"};
  const pt2::Expression expression = pt2::parse_expression(text, [&](const pt2::Path& path) {
    return pt2::Expression::variable(path.back().size() % names.size());
  });
  insist(expression.is_constant() == expression.variables().empty(), "a constant has no variables");
  insist(!expression.text(names).empty(), "an expression can be shown");
  const std::vector<Scalar> values{0, 5, -1, Limits::min(), Limits::max(), 2.5, true};
  for (size_t first = 0; first + names.size() <= values.size(); ++first) {
    succeeds([&] { expression.evaluate(Span<Scalar>(values).from(first)).integer(); });
  }
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  if (size < 2) return LLVMFuzzerMutate(data, size, max_size);
  if (data[0] != 'G')
    return 1 + LLVMFuzzerMutate(data + 1, size - 1, std::min(size + 64, max_size) - 1);
  const std::string changed = mutate_json(std::string(as_text(data + 1, size - 1)), seed);
  return 1 + changed.copy(reinterpret_cast<char*>(data) + 1, max_size - 1);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  const std::string_view text = as_text(data + 1, size - 1);
  succeeds([&] {
    if (data[0] == 'G') load_and_run(archive_of(text));
    if (data[0] == 'E') evaluate(text);
    if (data[0] == 'Z') load_and_run(text);
  });
  return 0;
}
