// The rules that match a form to its base.
#include <algorithm>
#include <array>
#include <map>

#include "generator.h"

namespace tenon::generator {
namespace {

using Arguments = std::vector<Argument>;
using Match = bool (*)(const Argument& form, const Argument& base);

bool same_type(const Argument& form, const Argument& base) {
  return form.type == base.type && form.optional == base.optional;
}

bool number_for_tensor(const Argument& form, const Argument& base) {
  return same_type(form, base) ||
         (form.type == ArgumentType::Scalar && base.type == ArgumentType::Tensor &&
          form.optional == base.optional);
}

bool list_for_item(const Argument& form, const Argument& base) {
  return same_type(form, base) ||
         (form.type == ArgumentType::Tensors && base.type == ArgumentType::Tensor) ||
         (form.type == ArgumentType::Scalars && base.type == ArgumentType::Scalar);
}

bool matches(Span<Argument> form, Span<Argument> base, Match match = same_type) {
  return std::ranges::equal(form, base, match);
}

// A factory's out= form has no options: they come from the out tensor.
Arguments without_options(Span<Argument> arguments) {
  Arguments rest;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (has_options_at(arguments, i)) {
      i += 3;
    } else {
      rest.push_back(arguments[i]);
    }
  }
  return rest;
}

bool returns_view(const Schema& schema) {
  return !schema.results.empty() && schema.results[0].alias != 0 && !schema.results[0].written;
}

bool is_in_place(const Schema& schema) {
  return schema.function().ends_with('_') && !schema.arguments.empty() &&
         schema.arguments[0].written;
}

size_t written_count(Span<Argument> arguments) {
  return static_cast<size_t>(std::ranges::count(arguments, true, &Argument::written));
}

std::string without_suffix(std::string_view name, std::string_view suffix) {
  return std::string(name.ends_with(suffix) ? name.substr(0, name.size() - suffix.size()) : "");
}

// "add_" to "add", and "__iand__" to "__and__".
std::string functional_name(std::string_view name) {
  return name.starts_with("__i") ? "__" + std::string(name.substr(3)) : without_suffix(name, "_");
}

class Finder {
 public:
  explicit Finder(const Schemas& schemas) : schemas_(schemas) {
    for (size_t i = 0; i < schemas.size(); ++i) by_function_.emplace(schemas[i]->function(), i);
    for (current_ = 0; current_ < schemas.size(); ++current_) visit(*schemas[current_]);
  }

  std::vector<Derivation> found;

 private:
  template <class Fits>
  void look(std::string_view function, Form form, const Fits& fits) {
    for (auto [entry, end] = by_function_.equal_range(function); entry != end; ++entry) {
      const Schema& base = *schemas_[entry->second];
      if (entry->second != current_ && out_count(base) == 0 && fits(base)) {
        found.push_back({current_, form, entry->second});
      }
    }
  }

  void visit(const Schema& schema) {
    const std::string name(schema.function());
    const Span<Argument> arguments = schema.arguments;
    const auto same = [&](const Schema& base) { return matches(arguments, base.arguments); };

    if (const size_t outs = out_count(schema)) {
      const Span<Argument> inputs = arguments.first(arguments.size() - outs);
      const auto fits = [&](Span<Argument> base_arguments, const Schema& base) {
        return matches(inputs, base_arguments) && matches(arguments.last(outs), base.results);
      };
      look(name, Form::Out, [&](const Schema& base) { return fits(base.arguments, base); });
      look(name, Form::Out, [&](const Schema& base) {
        const Arguments rest = without_options(base.arguments);
        return rest.size() != base.arguments.size() && fits(rest, base);
      });
      look(name, Form::Out, [&](const Schema& base) {
        return outs == 1 && matches(inputs, base.arguments) && written_count(inputs) > 0 &&
               written_count(base.arguments) == 0 &&
               base.results.size() == written_count(arguments);
      });
      return;
    }
    if (constexpr std::string_view kPrefix = "_foreach_"; name.starts_with(kPrefix)) {
      look(name.substr(kPrefix.size()), Form::Foreach, [&](const Schema& base) {
        const Span<Argument> all = base.arguments;
        return all.size() >= arguments.size() && base.results.size() == 1 &&
               matches(arguments, all.first(arguments.size()), list_for_item) &&
               std::ranges::all_of(all.from(arguments.size()), &Argument::has_default);
      });
      return;
    }
    const auto scalar_form = [&] {
      look(name, Form::Scalar, [&](const Schema& base) {
        return !same(base) && matches(arguments, base.arguments, number_for_tensor) &&
               matches(schema.results, base.results);
      });
    };
    if (is_in_place(schema)) {
      for (const Form form : {Form::InPlace, Form::InPlaceView}) {
        look(functional_name(name), form, [&](const Schema& base) {
          return same(base) && base.results.size() == 1 && schema.results.size() == 1 &&
                 returns_view(base) == (form == Form::InPlaceView);
        });
      }
      scalar_form();
      return;
    }
    for (const std::string& in_place : {name + "_", without_suffix(name, "_functional") + "_"}) {
      look(in_place, Form::Functional, [&](const Schema& base) {
        return same(base) && is_in_place(base) && !returns_view(schema) &&
               written_count(arguments) == 0 && base.results.size() <= 1 &&
               schema.results.size() == written_count(base.arguments);
      });
    }
    look(without_suffix(name, "_copy"), Form::ViewCopy,
         [&](const Schema& base) { return same(base) && returns_view(base); });
    scalar_form();
  }

  const Schemas& schemas_;
  std::multimap<std::string_view, size_t> by_function_;
  size_t current_ = 0;
};

}  // namespace

size_t out_count(const Schema& schema) {
  size_t count = 0;
  for (size_t i = schema.arguments.size(); i-- > 0;) {
    if (!schema.arguments[i].written || !schema.arguments[i].keyword_only) break;
    ++count;
  }
  return count;
}

bool has_options_at(Span<Argument> arguments, size_t index) {
  constexpr std::array<std::string_view, 4> kNames{"dtype", "layout", "device", "pin_memory"};
  return index + kNames.size() <= arguments.size() &&
         std::ranges::equal(arguments.from(index).first(kNames.size()), kNames,
                            [](const Argument& argument, std::string_view name) {
                              return argument.optional && argument.name == name;
                            });
}

std::vector<Derivation> find_derivations(const Schemas& schemas) { return Finder(schemas).found; }

}  // namespace tenon::generator
