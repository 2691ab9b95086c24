// Moves packs of elements between memory and registers, unconverted. A `mask` is optional; lanes
// outside it touch no memory, and load as zero.
#pragma once

#include <functional>

#include "compiler/pack_code.hpp"

namespace tenon::cpu {

class MemoryCode {
 public:
  // For elements of `size` bytes.
  MemoryCode(RegisterCode& registers, int size)
      : as_(registers.assembler()), registers_(registers), packs_(registers), size_(size) {}

  Pack load(const Place& place, Virtual mask = {});
  void store(const Place& place, Pack elements, Virtual mask = {});
  // One element in every lane.
  Pack load_uniform(const Place& place);
  void store_first(const Place& place, Pack elements);

  // Every other element, of 4 bytes. Those between are left alone.
  Pack load_alternate(const Place& place, Virtual mask);
  void store_alternate(const Place& place, Pack elements, Virtual mask);

  // Each lane is its INT64 `offsets` bytes from the address in `base`.
  Pack gather(Virtual base, Pack offsets, Virtual mask);
  // Writes go lane by lane, from one of a few slots in the frame. They are faster if it was filled
  // a while before. Its `elements` have `size` bytes. A mask isn't empty.
  void stage(int slot, Pack offsets, Pack elements, int size);
  void scatter(int slot, Virtual base, Virtual mask);
  // Replaces each in turn by `change(element, value)`, whose first lanes alone matter.
  void update(int slot, Virtual base, tenon_dtype type, Virtual mask,
              const std::function<Pack(Pack, Pack)>& change);
  // The place of lane 0, if the elements are consecutive. Otherwise it jumps.
  Place find_run(Virtual base, Pack offsets, Virtual mask, Label& scattered);
  // Like `gather`, but fast when the elements turn out to be close together, as in a pad. The mask
  // isn't empty.
  Pack gather_or_load(Virtual base, Pack offsets, Virtual mask, bool runs_are_likely);
  // Elements that are `step` bytes apart. The mask isn't empty. The first suits any step, and the
  // second one that is known not to be simple. `ramp` is optional, and has each lane's distance.
  Pack load_any_step(Virtual address, Virtual step, Virtual mask);
  Pack load_spaced(Virtual address, Virtual step, Virtual mask, Pack ramp = {});
  // The mask is a row's ragged end.
  void store_spaced(Virtual address, Virtual step, Pack elements, Virtual mask);

  // From INT64 counts of elements.
  Pack to_bytes(Pack counts);
  Virtual address_of(const Place& place);

 private:
  Virtual load_register(const Place& place, Virtual mask, bool upper);
  void store_register(const Place& place, Virtual elements, Virtual mask, bool upper);
  bool takes_two_registers(const Place& place) const {
    return size_ == 8 && place.extent > as_.vector_bytes();
  }
  Pack gather_from_words(Virtual base, Pack offsets, Virtual mask);
  bool can_pick() const { return registers_.can_pick(size_); }
  Pack pick_or_gather(Virtual base, Pack offsets, Virtual mask, bool are_even);
  Virtual pick_from_window(Virtual base, Pack offsets, Virtual centre, Virtual mask, Label& far);
  Pack load_reversed(Virtual address, Virtual mask);
  Pack pick_from_run(Virtual address, Virtual step, Virtual mask);
  void move_element(const Place& to, const Place& from);
  void for_each_lane(int slot, Virtual mask, int size,
                     const std::function<void(const Place&, Virtual)>& body);
  Pack in_lanes(Virtual scalar, tenon_dtype type = TENON_INT64);
  Virtual or_all(Virtual mask);
  Virtual alternate_mask(Virtual mask, bool upper);

  Assembler& as_;
  RegisterCode& registers_;
  PackCode packs_;
  int size_;
};

}  // namespace tenon::cpu
