#include "archive.h"

#define MINIZ_NO_ZLIB_COMPATIBLE_NAMES
#include <miniz.h>

#include <algorithm>
#include <map>

#include "../files/context.h"
#include "../files/file_limits.h"
#include "../files/formats.h"

namespace tenon::pt2 {
namespace {

using files::little_endian;
using files::MappedFile;
using files::slice;

constexpr std::string_view kLocalHeader = "PK\x03\x04";
constexpr std::string_view kHowToExport =
    "export the module with torch.export.save(torch.export.export(module, example_inputs), "
    "\"model.pt2\")";

[[noreturn]] void refuse(std::string_view what_it_is) {
  fail<FileError>("it is {}, not an exported program; {}", what_it_is, kHowToExport);
}

void require_zip(std::string_view bytes) {
  if (bytes.starts_with("PK")) return;
  if (files::is_safetensors(bytes)) refuse("a safetensors file, which holds only tensors");
  if (files::is_npy(bytes)) refuse("a NumPy array");
  if (bytes.starts_with("\x80")) refuse("a pickle, such as an old torch.save checkpoint");
  require<FileError>(!bytes.starts_with("version https://git-lfs"),
                     "it is a Git LFS pointer; fetch the real file with `git lfs pull`");
  refuse("some other kind of file");
}

std::string_view as_text(const Storage& bytes) {
  return {static_cast<const char*>(bytes->buffer()), static_cast<size_t>(bytes->bytes())};
}

// A stored entry is read by its compressed size, which a damaged directory may give as another.
uint64_t expanded_size(const mz_zip_archive_file_stat& entry) {
  return entry.m_method == 0 ? entry.m_comp_size : entry.m_uncomp_size;
}

}  // namespace

class Archive::Zip {
 public:
  explicit Zip(const std::string& path) : file_(std::make_shared<MappedFile>(path)) {
    const std::string_view bytes = file_->bytes();
    require_zip(bytes);
    if (mz_zip_reader_init_mem(&reader_, bytes.data(), bytes.size(), 0) == MZ_FALSE) {
      fail<FileError>("the archive is truncated or damaged ({})", last_error());
    }
  }
  Zip(const Zip&) = delete;
  Zip& operator=(const Zip&) = delete;
  ~Zip() { mz_zip_reader_end(&reader_); }

  // Entries may overlap as well as inflate, so it is their sum that is limited.
  void list_entries() {
    const uint64_t file_size = file_->bytes().size();
    const uint64_t limit = files::kExpansionAllowance + files::kMaxExpansionRatio * file_size;
    uint64_t total = 0;
    for (mz_uint index = 0; index < mz_zip_reader_get_num_files(&reader_); ++index) {
      mz_zip_archive_file_stat entry;
      if (mz_zip_reader_file_stat(&reader_, index, &entry) == MZ_FALSE) continue;
      require<FileError>(expanded_size(entry) <= limit - total,
                         "its {} bytes expand to more than the limit of {}; if it is sound, zip it "
                         "again without compression",
                         file_size, limit);
      total += expanded_size(entry);
      entries.emplace(entry.m_filename, index);
    }
  }

  Storage read(mz_uint index, size_t most_bytes) {
    mz_zip_archive_file_stat entry;
    mz_zip_reader_file_stat(&reader_, index, &entry);
    files::require_within(expanded_size(entry), most_bytes, "its size in bytes");
    require<FileError>(entry.m_is_supported == MZ_TRUE,
                       "it is encrypted, or compressed with a method other than deflate");
    const std::string_view data = data_of(entry);
    return entry.m_method == 0 ? map(data) : inflate(entry);
  }

  const std::shared_ptr<MappedFile>& file() const { return file_; }

  std::map<std::string, mz_uint> entries;

 private:
  const char* last_error() {
    const mz_zip_error error = mz_zip_get_last_error(&reader_);
    if (error == MZ_ZIP_ALLOC_FAILED) throw std::bad_alloc();
    return mz_zip_get_error_string(error);
  }

  // The data follows the local header, whose name and padding needn't be those of the directory.
  std::string_view data_of(const mz_zip_archive_file_stat& entry) const {
    const uint64_t start = entry.m_local_header_ofs;
    const std::string_view header = slice(file_->bytes(), start, 30);
    require<FileError>(header.starts_with(kLocalHeader), "the archive is damaged");
    const uint64_t name_and_padding =
        little_endian(header.substr(26, 2)) + little_endian(header.substr(28, 2));
    return slice(file_->bytes(), start + header.size() + name_and_padding, entry.m_comp_size);
  }

  Storage map(std::string_view data) const {
    constexpr uintptr_t kAlignment = 64;
    void* address = const_cast<char*>(data.data());
    const auto size = static_cast<int64_t>(data.size());
    if (reinterpret_cast<uintptr_t>(address) % kAlignment == 0) {
      Storage mapped = StorageBody::borrow(address, size, Device::cpu(), file_);
      mapped->make_constant(MappedFile::drop_pages);
      return mapped;
    }
    Storage copy = StorageBody::allocate(size, Device::cpu());
    std::ranges::copy(data, static_cast<char*>(copy->buffer()));
    MappedFile::drop_pages(address, size);
    copy->make_constant();
    return copy;
  }

  Storage inflate(const mz_zip_archive_file_stat& entry) {
    constexpr uint64_t kBestRatio = 1032;  // Of any deflate stream.
    require<FileError>(entry.m_uncomp_size / kBestRatio <= entry.m_comp_size,
                       "the archive is damaged: {} bytes can't inflate to {}", entry.m_comp_size,
                       entry.m_uncomp_size);
    Storage copy = StorageBody::allocate(static_cast<int64_t>(entry.m_uncomp_size), Device::cpu());
    if (mz_zip_reader_extract_to_mem(&reader_, entry.m_file_index, copy->buffer(),
                                     entry.m_uncomp_size, 0) == MZ_FALSE) {
      fail<FileError>("the archive is damaged ({})", last_error());
    }
    copy->make_constant();
    return copy;
  }

  std::shared_ptr<MappedFile> file_;
  mz_zip_archive reader_{};
};

Archive::Archive(const std::string& path) : zip_(std::make_unique<Zip>(path)) {
  zip_->list_entries();
  find_root();
  require<FileError>(text("archive_format") == "pt2", "its archive_format is not 'pt2'");
  const std::string version = text("archive_version");
  require<NotImplementedError>(version == "0", "archive version {} is not supported", version);
  require<NotImplementedError>(!has("byteorder") || text("byteorder") == "little",
                               "an archive from a big-endian machine is not supported");
}

Archive::~Archive() = default;

void Archive::find_root() {
  // The folder that holds an entry of this name.
  const auto folder_of = [&](const std::string& wanted) -> std::optional<std::string> {
    for (const auto& [name, index] : zip_->entries) {
      if (("/" + name).ends_with("/" + wanted)) return name.substr(0, name.size() - wanted.size());
    }
    return std::nullopt;
  };
  if (const auto root = folder_of("archive_format")) {
    root_ = *root;
    return;
  }
  if (folder_of("constants.pkl")) refuse("a TorchScript module");
  if (folder_of("data.pkl")) refuse("a torch.save checkpoint");
  require<NotImplementedError>(!folder_of("serialized_exported_program.json"),
                               "it is in the layout of an old PyTorch, whose weights are pickled; "
                               "export it again with PyTorch 2.11 or later");
  refuse("a zip archive of something else");
}

std::vector<std::string> Archive::models() const {
  const std::string folder = root_ + "models/";
  constexpr std::string_view kSuffix = ".json";
  std::vector<std::string> names;
  for (const auto& [name, index] : zip_->entries) {
    if (name.starts_with(folder) && name.ends_with(kSuffix)) {
      names.push_back(name.substr(folder.size(), name.size() - folder.size() - kSuffix.size()));
    }
  }
  return names;
}

std::weak_ptr<const MappedFile> Archive::mapping() const { return zip_->file(); }

bool Archive::has(const std::string& name) const { return zip_->entries.contains(root_ + name); }

Storage Archive::storage(const std::string& name, size_t most_bytes) const {
  require<FileError>(has(name), "the archive has no entry '{}'", name);
  return in_context(name, [&] { return zip_->read(zip_->entries.at(root_ + name), most_bytes); });
}

std::string Archive::text(const std::string& name) const {
  constexpr size_t kLongest = 256;
  return std::string(as_text(storage(name, kLongest)));
}

Json Archive::json(const std::string& name) const {
  const Storage content = storage(name, files::kMaxJsonBytes);
  return in_context(name, [&] { return Json::parse(as_text(content)); });
}

}  // namespace tenon::pt2
