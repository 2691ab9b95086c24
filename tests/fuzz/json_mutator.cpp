#include "json_mutator.h"

#include <algorithm>
#include <array>
#include <random>
#include <utility>
#include <vector>

#include "harness.h"

namespace tenon::fuzz {
namespace {

constexpr std::array kOddValues{"null",
                                "true",
                                "false",
                                "[]",
                                "{}",
                                "\"\"",
                                "0",
                                "1",
                                "2",
                                "3",
                                "7",
                                "-1",
                                "65",
                                "0.5",
                                "2147483648",
                                "4611686018427387904",
                                "9223372036854775807",
                                "-9223372036854775808"};

struct Item {
  std::string_view key;     // With its quotes; that of its list if it has none.
  std::string_view member;  // The value, after any key of its own.
  std::string_view value;
};

size_t token_end(std::string_view text, size_t at) {
  if (text[at] != '"') return std::min(text.find_first_of(",:]}[{\"\n", at + 1), text.size());
  for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
  return std::min(at + 1, text.size());
}

std::vector<Item> items_of(std::string_view text) {
  struct Open {
    std::string_view key;
    size_t member;
    size_t value;
  };
  std::vector<Item> items;
  std::vector<Open> open;
  std::string_view key;
  const auto begin = [&](size_t at) {
    const std::string_view own = std::exchange(key, {});
    if (!own.empty()) return Open{own, static_cast<size_t>(own.data() - text.data()), at};
    return Open{open.empty() ? own : open.back().key, at, at};
  };
  const auto finish = [&](const Open& it, size_t end) {
    items.push_back(
        {it.key, text.substr(it.member, end - it.member), text.substr(it.value, end - it.value)});
  };
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '[' || letter == '{') {
      open.push_back(begin(at));
    } else if ((letter == ']' || letter == '}') && !open.empty()) {
      finish(open.back(), at + 1);
      open.pop_back();
    } else if (std::string_view(",: \n").find(letter) == std::string_view::npos) {
      const size_t end = token_end(text, at);
      if (text.substr(end).starts_with(':')) {
        key = text.substr(at, end - at);
      } else {
        finish(begin(at), end);
      }
      at = end - 1;
    }
  }
  return items;
}

std::string mutate_bytes(std::string text) {
  const size_t size = text.size();
  text.resize(size + 64);
  text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), size, text.size()));
  return text;
}

}  // namespace

std::string mutate_json(std::string text, unsigned seed) {
  std::minstd_rand random(seed);
  const std::vector<Item> items = items_of(text);
  if (items.empty() || random() % 8 == 0) return mutate_bytes(std::move(text));
  const auto any = [&]() -> const Item& { return items[random() % items.size()]; };
  const Item& item = any();
  const auto with = [&](std::string_view old, std::string_view replacement) {
    return std::string(text).replace(old.data() - text.data(), old.size(), replacement);
  };
  const auto rest = std::string_view(text).substr(item.member.data() - text.data());
  switch (random() % 8) {
    case 0: return with(item.value, kOddValues[random() % kOddValues.size()]);
    case 1: return with(item.member, std::string(item.member) + "," + std::string(item.member));
    case 2:
      if (rest.substr(item.member.size()).starts_with(',')) {
        return with(rest.substr(0, item.member.size() + 1), "");
      }
      if (rest.data() == text.data() || *(rest.data() - 1) != ',') return with(item.member, "");
      return with({rest.data() - 1, item.member.size() + 1}, "");
    case 3: return with(item.member, any().member);
    case 4: {
      if (item.value.size() < 2 || !item.value.starts_with('"'))
        return with(item.value, any().value);
      const auto inside = item.value.substr(1, item.value.size() - 2);
      return with(inside, mutate_bytes(std::string(inside)));
    }
    default: break;
  }
  std::vector<std::string_view> alike;
  for (const Item& other : items) {
    if (other.key == item.key && other.value != item.value) alike.push_back(other.value);
  }
  return with(item.value, alike.empty() ? any().value : alike[random() % alike.size()]);
}

}  // namespace tenon::fuzz
