// GPT-2's tokenizer: neighbouring bytes are joined into tokens, the lowest-numbered first.
#pragma once

#include <tenon/tenon.h>

#include <regex>
#include <unordered_map>

class BytePairs {
 public:
  // `bytes` holds every token's text in order, and `lengths` the size of each.
  BytePairs(const tenon::Tensor& bytes, const tenon::Tensor& lengths) {
    const std::vector<uint8_t> all = bytes.to_vector<uint8_t>();
    const std::string joined(all.begin(), all.end());
    size_t start = 0;
    for (const int64_t length : lengths.to_vector<int64_t>()) {
      texts_.push_back(joined.substr(start, static_cast<size_t>(length)));
      tokens_.emplace(texts_.back(), std::ssize(texts_) - 1);
      start += texts_.back().size();
    }
  }

  const std::string& text_of(int64_t token) const { return texts_.at(static_cast<size_t>(token)); }

  // Unlike GPT-2's own, it takes every character beyond ASCII for a letter.
  std::vector<int64_t> encode(const std::string& text) const {
    const std::regex word(
        R"('(s|t|m|d|re|ve|ll)| ?[^\s\d[:punct:]]+| ?\d+| ?[[:punct:]]+|\s+(?!\S)|\s+)");
    std::vector<int64_t> tokens;
    for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at) {
      for (const std::string& piece : split(at->str())) tokens.push_back(tokens_.at(piece));
    }
    return tokens;
  }

 private:
  std::vector<std::string> split(const std::string& word) const {
    std::vector<std::string> pieces;
    for (const char byte : word) pieces.emplace_back(1, byte);
    while (true) {
      auto best = pieces.end();
      int64_t lowest = std::ssize(texts_);
      for (auto piece = pieces.begin(); piece + 1 < pieces.end(); ++piece) {
        const auto joined = tokens_.find(piece[0] + piece[1]);
        if (joined == tokens_.end() || joined->second >= lowest) continue;
        best = piece;
        lowest = joined->second;
      }
      if (best == pieces.end()) return pieces;
      best[0] += best[1];
      pieces.erase(best + 1);
    }
  }

  std::vector<std::string> texts_;
  std::unordered_map<std::string, int64_t> tokens_;
};
