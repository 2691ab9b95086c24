// Which of a primitive's kernels a launch needs. The general kernel takes any launch. The others
// are specialised for a kind of layout, with 32-bit indices, and each work-item takes `unroll`
// packets of `vector` neighbouring elements at a time.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

namespace tenon::plugin::source {

using Operands = uint64_t;  // A bit for each.

constexpr Operands bit_of(size_t operand) { return Operands{1} << operand; }

inline constexpr int kWarp = 32;  // Work-items whose accesses a GPU serves together.

enum class Kind : uint8_t {
  kGeneral,
  kPackets,    // A map or scatter.
  kTiles,      // A map that transposes some inputs in shared memory.
  kRows,       // A reduce or scan whose packets lie along a row.
  kColumns,    // A reduce whose packets lie across rows.
  kBlockSort,  // A sort of short rows in shared memory.
  kSelection   // A sort of which few keys are wanted.
};

struct Variant {
  Kind kind = Kind::kGeneral;
  bool is_held = false;    // A row stays in registers from stage to stage.
  bool is_narrow = false;  // As `IndexBounds::fit`.
  int group_size = 1;
  int rank = 0;
  int row_axis = 0;
  int vector = 1;
  int unroll = 1;
  int lanes = 1;
  Operands unit = 0;     // Their stride along a packet is 1,
  Operands uniform = 0;  // or 0.
  Operands staged = 0;   // They pass through a tile.

  int packet_axis() const { return kind == Kind::kColumns ? row_axis - 1 : rank - 1; }
  bool operator==(const Variant&) const = default;
};

// A plan's compiled kernels. Finding one takes no lock.
template <class Kernel>
class VariantKernels {
 public:
  template <class Make>
  Kernel find(const Variant& variant, const Make& make) {
    if (const Entry* entry = search(variant)) return entry->kernel;
    const std::scoped_lock lock(mutex_);
    if (const Entry* entry = search(variant)) return entry->kernel;
    const Kernel kernel = make();
    owner_ = std::make_unique<Entry>(variant, kernel, std::move(owner_));
    newest_.store(owner_.get(), std::memory_order_release);
    return kernel;
  }

 private:
  struct Entry {
    Variant variant;
    Kernel kernel;
    std::unique_ptr<Entry> older;
  };

  const Entry* search(const Variant& variant) const {
    const Entry* entry = newest_.load(std::memory_order_acquire);
    while (entry != nullptr && entry->variant != variant) entry = entry->older.get();
    return entry;
  }

  std::mutex mutex_;
  std::unique_ptr<Entry> owner_;
  std::atomic<const Entry*> newest_ = nullptr;
};

}  // namespace tenon::plugin::source
