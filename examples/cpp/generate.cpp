// Continues a text, token by token, with a decoder whose key-value cache is its own state.
//
//   python examples/export/export_generator.py openai-community/gpt2 gpt2/
//   generate gpt2/ "The best way to join two boards is" 40
#include <tenon/tenon.h>

#include <iostream>
#include <map>

#include "byte_pairs.h"

int main(int argc, char** argv) try {
  tenon::require(argc == 4 || argc == 5, "usage: generate FOLDER PROMPT TOKENS [DEVICE]");
  const std::string folder = argv[1];
  std::map<std::string, tenon::Tensor> text;
  for (const auto& [name, tensor] : tenon::load_tensors(folder + "/text.safetensors")) {
    text[name] = tensor;
  }
  const BytePairs tokenizer(text.at("token_bytes"), text.at("token_lengths"));
  const auto end_of_text = text.at("end_of_text").item<int64_t>();
  const auto room = text.at("max_tokens").item<int64_t>();

  std::vector<int64_t> unread = tokenizer.encode(argv[2]);
  const int64_t wanted = std::ssize(unread) + std::stoll(argv[3]);
  tenon::require(!unread.empty(), "the prompt is empty");
  tenon::require(wanted <= room, "that makes {} tokens, but the cache holds {}", wanted, room);

  auto decoder = tenon::load_model(folder + "/decoder.pt2", argc == 5 ? argv[4] : "cpu").instance();
  std::cout << argv[2];
  // The first step reads the whole prompt. Each later one reads the token before it.
  for (int64_t cached = 0, known = std::ssize(unread); known < wanted; cached = known++) {
    const tenon::Tensor logits = decoder.run({{"input_ids", tenon::tensor(unread).unsqueeze(0)},
                                              {"cache_position", tenon::arange(cached, known)}})[0];
    const auto token = logits[{0, -1}].argmax().item<int64_t>();
    if (token == end_of_text) break;
    std::cout << tokenizer.text_of(token) << std::flush;
    unread = {token};
  }
  std::cout << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
