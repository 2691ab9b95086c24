#include "schema_json.h"

#include <tenon/c_name.h>
#include <tenon/providers.h>

#include <cmath>

#include "json_output.h"

namespace tenon::cli {
namespace {

std::string value_json(const Value& value) {
  switch (value.kind) {
    case TENON_VALUE_NONE: return "null";
    case TENON_VALUE_BOOL: return value.integer() != 0 ? "true" : "false";
    case TENON_VALUE_INT: return fmt::to_string(value.integer());
    case TENON_VALUE_FLOAT: {
      // A float keeps its point, so that a Scalar's 1.0 isn't read as 1.
      const std::string text = fmt::format("{}", value.real());
      if (!std::isfinite(value.real())) return json_string(text);
      return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
    }
    case TENON_VALUE_STRING: return json_string(value.string());
    case TENON_VALUE_INTS: return to_string(value.list<int64_t>());
    default: return json_string(to_string(value));
  }
}

std::string list_json(Span<Argument> arguments) {
  std::vector<std::string> items;
  for (const Argument& a : arguments) {
    items.push_back(fmt::format(
        R"({{"name": {}, "type": "{}", "optional": {}, "keyword_only": {}, "length": {}, )"
        R"("alias": {}, "written": {}{}}})",
        json_string(a.name), to_string(a.type), a.optional, a.keyword_only,
        a.length > 0 ? fmt::to_string(int{a.length}) : "null",
        a.alias != 0 ? json_string({&a.alias, 1}) : "null", a.written,
        a.has_default ? R"(, "default": )" + value_json(Value(a.default_value)) : ""));
  }
  return json_list(items);
}

}  // namespace

std::string schema_members(const Operator& op) {
  const std::less<> before;
  const bool in_catalogue = !before(&op, &catalogue().front()) && !before(&catalogue().back(), &op);
  return fmt::format(R"("c_name": {}, "arguments": {}, "results": {})",
                     in_catalogue ? json_string(c_name(*op.schema)) : "null",
                     list_json(op.schema->arguments), list_json(op.schema->results));
}

}  // namespace tenon::cli
