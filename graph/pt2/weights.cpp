#include "weights.h"

#include "../files/context.h"
#include "../files/file_limits.h"
#include "enums.h"

namespace tenon::pt2 {
namespace {

Shape read_sizes(const Json& list) {
  files::require_rank(list.array().size());
  Shape sizes;
  for (const Json& size : list.array()) sizes.push_back(size["as_int"].integer());
  return sizes;
}

}  // namespace

WeightFolder::WeightFolder(const Archive& archive, const std::string& model,
                           const std::string& kind)
    : archive_(archive),
      folder_("data/" + kind + "/"),
      index_(archive.json(folder_ + model + "_" + kind + "_config.json")) {}

Tensor WeightFolder::tensor(const std::string& name) {
  const Json* entry = index_["config"].find(name);
  require<FileError>(entry != nullptr, "weight '{}' is not listed in {}", name, folder_);
  return in_context("weight '" + name + "'", [&] { return read(*entry); });
}

Tensor WeightFolder::read(const Json& entry) {
  require<NotImplementedError>(
      !entry["use_pickle"].boolean(),
      "it is pickled (use_pickle), as tensor subclasses are, and nothing is "
      "ever unpickled; export the module with plain tensors");
  const Json& meta = entry["tensor_meta"];
  require_strided(meta);
  const std::string& path = entry["path_name"].string();
  Storage& storage = storages_[path];
  if (!storage) storage = archive_.storage(folder_ + path);

  const DType dtype = read_dtype(meta["dtype"]);
  const Shape sizes = read_sizes(meta["sizes"]);
  require<FileError>(storage->bytes() > 0 || element_count(sizes) == 0,
                     "it is {}{} but has no data, as after an export with fake or meta tensors; "
                     "export the module with its real weights",
                     dtype, sizes);
  return Tensor::on_storage(storage, dtype, sizes, read_sizes(meta["strides"]),
                            meta["storage_offset"]["as_int"].integer());
}

}  // namespace tenon::pt2
