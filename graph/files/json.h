// Parsed JSON, whose accessors give a clear error for a value of the wrong kind.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::files {

// It keeps simdjson, whose header is slow to compile, to one file.
class Json {
 public:
  // Size and nesting are bounded, so a function may recurse over the result.
  static Json parse(std::string_view text);

  bool is_null() const { return kind_ == Kind::Null; }
  bool is_integer() const { return kind_ == Kind::Integer; }
  bool is_string() const { return kind_ == Kind::String; }
  bool is_array() const { return kind_ == Kind::Array; }

  bool boolean() const;
  int64_t integer() const;
  double number() const;
  const std::string& string() const;
  const std::vector<Json>& array() const;
  const std::vector<Json>& members() const;
  // Of a member of an object.
  const std::string& key() const { return key_; }

  // Null if the member is absent or null.
  const Json* find(std::string_view key) const;
  const Json& operator[](std::string_view key) const;
  // The only member of an object that stands for a tagged union.
  const Json& choice() const;

 private:
  enum class Kind : uint8_t { Null, Bool, Integer, Real, String, Array, Object };
  struct Builder;

  void expect(Kind kind, const char* description) const;
  const Json* member(std::string_view key) const;

  Kind kind_ = Kind::Null;
  // In the i-th member of a large object: which member is the i-th in the order of their keys.
  uint32_t by_key_ = 0;
  int64_t integer_ = 0;
  double real_ = 0;
  std::string key_;
  std::string text_;
  std::vector<Json> children_;
};

}  // namespace tenon::files
