// The zip archive that torch.export.save writes.
#pragma once

#include <tenon/storage.h>

#include <vector>

#include "../files/json.h"
#include "../files/mapped_file.h"

namespace tenon::pt2 {

using files::Json;

// Entries are named without the root folder. Their names are only keys, and never used as paths.
class Archive {
 public:
  // Any other kind of file is an error that says what it is.
  explicit Archive(const std::string& path);
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive();

  // The <name> of each models/<name>.json.
  std::vector<std::string> models() const;
  // A constant on `cpu`. It borrows the mapped file if the entry is stored and aligned.
  Storage storage(const std::string& name, size_t most_bytes = SIZE_MAX) const;
  Json json(const std::string& name) const;
  // It lasts as long as the archive, or any storage that borrows from it.
  std::weak_ptr<const files::MappedFile> mapping() const;

 private:
  class Zip;

  void find_root();
  bool has(const std::string& name) const;
  // An entry of no more than a few words.
  std::string text(const std::string& name) const;

  std::unique_ptr<Zip> zip_;
  std::string root_;
};

}  // namespace tenon::pt2
