// What the stand-in for cuDNN notes of each descriptor, so that it can compute with it.
#pragma once

#include <cudnn_graph.h>

#include <cstring>
#include <map>
#include <memory>
#include <vector>

namespace fake_cuda {

struct Described {
  using Name = cudnnBackendAttributeName_t;

  template <class Value>
  std::vector<Value> list(Name name) const {
    const std::vector<char>& bytes = values.at(name);
    std::vector<Value> list(bytes.size() / sizeof(Value));
    std::memcpy(static_cast<void*>(list.data()), bytes.data(), bytes.size());
    return list;
  }
  template <class Value>
  Value one(Name name) const {
    return list<Value>(name).at(0);
  }
  const Described& part(Name name) const { return *parts.at(name).at(0); }

  cudnnBackendDescriptorType_t type;
  std::map<Name, std::vector<char>> values;
  std::map<Name, std::vector<std::shared_ptr<Described>>> parts;
};

// Runs an operation graph, whose operations are in order, on the arrays with these ids.
void evaluate(const Described& graph, const std::map<int64_t, void*>& addresses);

}  // namespace fake_cuda
