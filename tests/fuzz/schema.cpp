// An input is an operator's schema, as a plugin gives one.
#include <tenon/schema.h>
#include <tenon/value.h>

#include <cstring>

#include "harness.h"

using namespace tenon;
using namespace tenon::fuzz;

namespace {

// It reads all that the schema points to.
std::string summary(const Schema& schema) {
  std::string text = std::string(schema.name) + std::string(schema.function());
  for (const Span<Argument> list : {schema.arguments, schema.results}) {
    for (const Argument& argument : list) {
      text += to_string(argument.type) + argument.name;
      if (argument.has_default) text += to_string(Boxed(Value(argument.default_value)));
    }
  }
  return text + std::to_string(written_arguments(schema));
}

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::shared_ptr<const Schema> schema;
  // The text is freed first, since a schema must own its parts.
  if (!succeeds([&] { schema = parse_schema(std::string(as_text(data, size))); })) return 0;
  const std::string first = summary(*schema);
  if (std::strlen(schema->text) != size) return 0;
  insist(summary(*parse_schema(schema->text)) == first, "a schema's text gives the same schema");
  return 0;
}
