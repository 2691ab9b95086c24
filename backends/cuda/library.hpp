// NVIDIA's libraries are opened when first needed, so that the plugin loads without them.
#pragma once

#include <memory>
#include <string>
#include <tenon/plugin/guard.hpp>

namespace tenon::cuda {

using plugin::Failure;

// Stays open for as long as the process lasts.
class Library {
 public:
  // `role` names it for people, in the error if it can't be opened.
  Library(const std::string& file, const std::string& role);

  void* find(const char* symbol) const;

 private:
  std::string role_;
  void* handle_;
};

// Throws a `Failure` that names the call, unless its status is success. Each library defines it for
// its own type of status.
template <class Status>
void check(Status status, const char* call);

template <class Signature>
class Import;

template <class Result, class... Parameters>
class Import<Result(Parameters...)> {
 public:
  Import(const Library& library, std::string name)
      : unchecked(reinterpret_cast<Result (*)(Parameters...)>(library.find(name.c_str()))),
        name_(std::move(name)) {}

  void operator()(Parameters... arguments) const {
    const Result status = unchecked(arguments...);
    if (status != Result()) check(status, name_.c_str());  // Each library's success is 0.
  }

  Result (*unchecked)(Parameters...);

 private:
  std::string name_;
};

// Declares `function`, found in the `library` that is in scope. The headers map many names to
// versioned symbols with macros, which are expanded before the name is quoted.
#define TENON_CUDA_QUOTE(name) #name
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a declarator.
#define TENON_CUDA_IMPORT(function) \
  Import<decltype(::function)> function { library, TENON_CUDA_QUOTE(function) }
// NOLINTEND(bugprone-macro-parentheses)

// Runs clean-up, whose failure can only be logged.
template <class Body>
void clean_up(const Body& body) noexcept {
  try {
    body();
  } catch (const std::exception& error) {
    plugin::host->log(TENON_LOG_INFO, error.what());
  }
}

// Owns a handle that `destroy`, a member of the table that `api` returns, releases.
template <auto api, auto destroy>
struct Destroy {
  template <class Object>
  void operator()(Object* object) const {
    clean_up([&] { (api().*destroy)(object); });
  }
};

template <class Handle, auto api, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<api, destroy>>;

// For the calls that give a new handle through their first argument.
template <class Owner, class Create, class... Arguments>
Owner create(const Create& function, Arguments... arguments) {
  typename Owner::pointer handle = nullptr;
  function(&handle, arguments...);
  return Owner(handle);
}

}  // namespace tenon::cuda
