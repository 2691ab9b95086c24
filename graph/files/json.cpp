#include "json.h"

#include <simdjson.h>
#include <tenon/error.h>
#include <tenon/json_string.h>

#include <algorithm>
#include <numeric>

#include "file_limits.h"

namespace tenon::files {
namespace {

// An object with more members is searched by halving.
constexpr size_t kFewMembers = 16;

// A parsed value takes fifty times the room of the shortest text for one, so they are counted
// first.
void check_value_count(std::string_view text) {
  if (text.size() < kMaxJsonValues) return;
  size_t count = 1;
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\\') ++at;
    if (letter == '"') in_string = !in_string;
    if (!in_string && (letter == ',' || letter == '[' || letter == '{')) ++count;
  }
  require_within(count, kMaxJsonValues, "the number of JSON values");
}

}  // namespace

struct Json::Builder {
  static void fill(Json& json, simdjson::dom::element element) {
    using Type = simdjson::dom::element_type;
    switch (element.type()) {
      case Type::BOOL:
        json.kind_ = Kind::Bool;
        json.integer_ = element.get_bool().value_unsafe() ? 1 : 0;
        break;
      case Type::INT64:
        json.kind_ = Kind::Integer;
        json.integer_ = element.get_int64().value_unsafe();
        break;
      case Type::UINT64:
      case Type::DOUBLE:
        json.kind_ = Kind::Real;
        json.real_ = element.get_double().value_unsafe();
        break;
      case Type::STRING:
        json.kind_ = Kind::String;
        json.text_ = element.get_string().value_unsafe();
        break;
      case Type::ARRAY: fill_array(json, element.get_array().value_unsafe()); break;
      case Type::OBJECT: fill_object(json, element.get_object().value_unsafe()); break;
      default: break;
    }
  }

  static void fill_array(Json& json, simdjson::dom::array items) {
    json.kind_ = Kind::Array;
    json.children_.reserve(items.size());
    for (const simdjson::dom::element item : items) fill(json.children_.emplace_back(), item);
  }

  static void fill_object(Json& json, simdjson::dom::object members) {
    json.kind_ = Kind::Object;
    json.children_.reserve(members.size());
    for (const auto [key, value] : members) {
      Json& member = json.children_.emplace_back();
      member.key_ = key;
      fill(member, value);
    }
    if (json.children_.size() > kFewMembers) index(json.children_);
  }

  static void index(std::vector<Json>& members) {
    std::vector<uint32_t> order(members.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {},
                             [&](uint32_t i) -> std::string_view { return members[i].key_; });
    for (size_t i = 0; i < order.size(); ++i) members[i].by_key_ = order[i];
  }
};

Json Json::parse(std::string_view text) {
  require_within(text.size(), kMaxJsonBytes, "the JSON's size in bytes");
  check_value_count(text);
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  simdjson::error_code error = parser.allocate(text.size(), kMaxJsonDepth + 1);
  if (error == simdjson::SUCCESS) error = parser.parse(text.data(), text.size()).get(root);
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  require<FileError>(error != simdjson::DEPTH_ERROR, "the JSON's nesting is over the limit of {}",
                     kMaxJsonDepth);
  require<FileError>(error == simdjson::SUCCESS, "invalid JSON ({})",
                     simdjson::error_message(error));
  Json json;
  Builder::fill(json, root);
  return json;
}

void Json::expect(Kind kind, const char* description) const {
  if (kind_ == kind) return;
  if (key_.empty()) fail<FileError>("a JSON value should be {}", description);
  fail<FileError>("the JSON field '{}' should be {}", key_, description);
}

bool Json::boolean() const {
  expect(Kind::Bool, "true or false");
  return integer_ != 0;
}

int64_t Json::integer() const {
  expect(Kind::Integer, "an integer that fits in 64 bits");
  return integer_;
}

double Json::number() const {
  if (is_integer()) return static_cast<double>(integer_);
  expect(Kind::Real, "a number");
  return real_;
}

const std::string& Json::string() const {
  expect(Kind::String, "a string");
  return text_;
}

const std::vector<Json>& Json::array() const {
  expect(Kind::Array, "a list");
  return children_;
}

const std::vector<Json>& Json::members() const {
  expect(Kind::Object, "an object");
  return children_;
}

const Json* Json::member(std::string_view key) const {
  const std::vector<Json>& all = members();
  if (all.size() <= kFewMembers) {
    const auto found = std::ranges::find(all, key, &Json::key_);
    return found != all.end() ? &*found : nullptr;
  }
  const auto key_at = [&](const Json& place) -> std::string_view {
    return all[place.by_key_].key_;
  };
  const auto place = std::ranges::lower_bound(all, key, {}, key_at);
  return place != all.end() && key_at(*place) == key ? &all[place->by_key_] : nullptr;
}

const Json* Json::find(std::string_view key) const {
  const Json* found = member(key);
  return found != nullptr && !found->is_null() ? found : nullptr;
}

const Json& Json::operator[](std::string_view key) const {
  const Json* found = find(key);
  require<FileError>(found != nullptr, "the JSON field '{}' is missing", key);
  return *found;
}

const Json& Json::choice() const {
  require<FileError>(members().size() == 1, "a JSON union has {} fields, not one",
                     members().size());
  return children_[0];
}

}  // namespace tenon::files

std::string tenon::json_string(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < ' ') {
      result += {'\\', 'u', '0', '0', kDigits[code / 16], kDigits[code % 16]};
    } else {
      if (letter == '"' || letter == '\\') result += '\\';
      result += letter;
    }
  }
  return result + '"';
}
