// Writes the typed functions. Usage: generate_c OPERATORS.h OPERATORS.c
//
// Each only passes its arguments to `call_typed`, so that thousands compile in a second or two.
#include <fmt/os.h>
#include <tenon/c_name.h>
#include <tenon/providers.h>

#include <set>

namespace tenon {
namespace {

// Of an argument or result; for a list, of one item.
std::string c_type(ArgumentType type) {
  using enum ArgumentType;
  switch (type) {
    case Int:
    case Ints: return "int64_t";
    case Float:
    case Floats: return "double";
    case Bool:
    case Bools: return "bool";
    case Scalar:
    case Scalars: return "tenon_value";
    case String:
    case Strings: return "const char*";
    case DType: return "tenon_dtype";
    case Layout:
    case MemoryFormat: return "int32_t";
    case Device: return "tenon_device_code";
    case Generator: return "tenon_generator*";
    case Stream: return "tenon_stream*";
    default: return "tenon_tensor*";
  }
}

std::string pointer_to(const std::string& type) {
  return type.ends_with('*') ? type + " const*" : "const " + type + "*";
}

struct Signature {
  std::string parameters;
  std::string names;

  void add(std::string_view type, std::string_view name) {
    parameters += fmt::format("{}{} {}", parameters.empty() ? "" : ", ", type, name);
    names += fmt::format(", {}", name);
  }
};

Signature signature_of(const Schema& schema) {
  using enum ArgumentType;
  Signature signature;
  for (const Argument& argument : schema.arguments) {
    const std::string type = c_type(argument.type);
    const bool is_list = argument.type >= Tensors;
    const bool by_pointer =
        is_list || argument.type == Scalar || (argument.optional && !type.ends_with('*'));
    signature.add(by_pointer ? pointer_to(type) : type, argument.name);
    if (is_list) signature.add("size_t", fmt::format("{}_count", argument.name));
  }
  for (size_t i = 0; i < schema.results.size(); ++i) {
    const ArgumentType type = schema.results[i].type;
    require(type <= Scalar || type == DType || type == Tensors,
            "{}: the C API has no result of type {}", schema.name, to_string(type));
    signature.add((type == Tensors ? "tenon_tensor_list" : c_type(type)) + "*",
                  fmt::format("result_{}", i));
  }
  signature.add("tenon_error**", "error");
  return signature;
}

void generate(const char* header_path, const char* source_path) {
  auto header = fmt::output_file(header_path);
  auto source = fmt::output_file(source_path);
  header.print("/* Generated from the catalogue. Include <tenon/c_api.h>. */\n");
  source.print("/* Generated from the catalogue. */\n#include \"typed_call.h\"\n");
  std::set<std::string> taken;
  for (const Operator& op : catalogue()) {
    const std::string name = c_name(*op.schema);
    require(taken.insert(name).second, "{} is the C name of two schemas", name);
    const auto [parameters, names] = signature_of(*op.schema);
    header.print("/* {} */\ntenon_status {}({});\n", op.schema->text, name, parameters);
    source.print("tenon_status {}({}) {{ return call_typed({}{}); }}\n", name, parameters,
                 &op - catalogue().data(), names);
  }
  header.close();
  source.close();
}

}  // namespace
}  // namespace tenon

int main(int argc, char** argv) try {
  tenon::require(argc == 3, "expected two output files");
  tenon::generate(argv[1], argv[2]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
