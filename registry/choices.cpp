#include <tenon/choices.h>
#include <tenon/observer.h>

#include <algorithm>
#include <utility>

namespace tenon {
namespace {

constinit thread_local ChoiceScope* innermost = nullptr;

template <class T>
void add_once(std::vector<T>& items, T item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(std::move(item));
}

}  // namespace

constinit thread_local Observer* Observer::current = nullptr;

ChoiceScope::ChoiceScope() : outer_(std::exchange(innermost, this)) {}

ChoiceScope::~ChoiceScope() { innermost = outer_; }

void ChoiceScope::note_provider(const char* plugin, const char* provides, int priority) {
  if (innermost != nullptr) add_once(innermost->providers, {plugin, provides, priority});
}

void ChoiceScope::note_fallback(const char* op, std::string_view lacking) {
  if (innermost != nullptr) add_once(innermost->fallbacks, {op, std::string(lacking)});
}

}  // namespace tenon
