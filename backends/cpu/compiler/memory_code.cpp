#include "compiler/memory_code.hpp"

#include <bit>

namespace tenon::cpu {

Virtual MemoryCode::or_all(Virtual mask) { return mask ? mask : as_.constant(Bank::mask, -1); }

Pack MemoryCode::to_bytes(Pack counts) {
  const Pack shift(as_.splat(std::countr_zero<unsigned>(size_), true));
  return packs_.compute(TENON_OP_SHL, TENON_INT64, counts, shift);
}

Virtual MemoryCode::address_of(const Place& place) {
  const Virtual address = as_.fresh(Bank::general);
  as_.lea(as_.out<Reg64>(address), as_.ptr[as_.at(place)]);
  return address;
}

Virtual MemoryCode::load_register(const Place& place, Virtual mask, bool upper) {
  if (mask)
    return registers_.load_masked(size_, place, size_ == 8 ? packs_.wide_mask(mask, upper) : mask);
  const int bytes = size_ * as_.lanes();
  const Virtual result = as_.fresh(Bank::vector);
  const Xbyak::Address from = as_.ptr[as_.at(place)];
  const Xmm d = as_.part(as_.out<Whole>(result), bytes);
  bytes == 8 ? as_.vmovq(d, from) : as_.vmovups(d, from);
  return result;
}

void MemoryCode::store_register(const Place& place, Virtual elements, Virtual mask, bool upper) {
  if (mask) {
    return registers_.store_masked(size_, place, elements,
                                   size_ == 8 ? packs_.wide_mask(mask, upper) : mask);
  }
  const int bytes = size_ * as_.lanes();
  const Xbyak::Address to = as_.ptr[as_.at(place)];
  const Xmm x = as_.part(as_.in<Whole>(elements), bytes);
  bytes == 8 ? as_.vmovq(to, x) : as_.vmovups(to, x);
}

Pack MemoryCode::load(const Place& place, Virtual mask) {
  if (mask && !registers_.can_mask(size_)) {
    const Virtual base = address_of(place);
    return gather(base, to_bytes(packs_.lane_numbers()), mask);
  }
  const Virtual low = load_register(place, mask, false);
  return {low,
          takes_two_registers(place) ? load_register(place + as_.vector_bytes(), mask, true) : low};
}

void MemoryCode::store(const Place& place, Pack elements, Virtual mask) {
  if (mask && !registers_.can_mask(size_)) {
    const Virtual base = address_of(place);
    stage(0, to_bytes(packs_.lane_numbers()), elements, size_);
    return scatter(0, base, mask);
  }
  store_register(place, elements.low, mask, false);
  if (takes_two_registers(place))
    store_register(place + as_.vector_bytes(), elements.high, mask, true);
}

Pack MemoryCode::load_uniform(const Place& place) {
  const Virtual result = as_.fresh(Bank::vector);
  const Xbyak::Address from = as_.ptr[as_.at(place)];
  const Ymm d = as_.out<Whole>(result);
  switch (size_) {
    case 1: as_.vpbroadcastb(d, from); break;
    case 2: as_.vpbroadcastw(d, from); break;
    case 4: as_.vbroadcastss(d, from); break;
    default: as_.vbroadcastsd(d, from);
  }
  return Pack(result);
}

void MemoryCode::store_first(const Place& place, Pack elements) {
  const Xbyak::Address to = as_.ptr[as_.at(place)];
  const Xmm x = as_.in<Xmm>(elements.low);
  switch (size_) {
    case 1: return as_.vpextrb(to, x, 0);
    case 2: return as_.vpextrw(to, x, 0);
    case 4: return as_.vmovss(to, x);
    default: return as_.vmovsd(to, x);
  }
}

// Alternate elements are the low halves of 64-bit ones. This covers those of one register.
Virtual MemoryCode::alternate_mask(Virtual mask, bool upper) {
  const Virtual zero = as_.splat(0, true);
  Virtual low_halves = as_.splat(UINT32_MAX, true);
  if (mask) low_halves = registers_.blend(true, packs_.wide_mask(mask, upper), low_halves, zero);
  return registers_.compare(TENON_OP_LT, TENON_INT32, low_halves, zero);
}

Pack MemoryCode::load_alternate(const Place& place, Virtual mask) {
  const Virtual low = registers_.load_masked(size_, place, alternate_mask(mask, false));
  const Virtual high =
      registers_.load_masked(size_, place + as_.vector_bytes(), alternate_mask(mask, true));
  return packs_.cast(TENON_INT64, TENON_INT32, {low, high});
}

void MemoryCode::store_alternate(const Place& place, Pack elements, Virtual mask) {
  // AVX2's masked store is microcoded on many of AMD's processors.
  if (as_.lanes() < kPack) {
    const Virtual address = address_of(place);
    return store_spaced(address, as_.constant(Bank::general, int64_t{2} * size_), elements, mask);
  }
  const Pack spaced = packs_.cast(TENON_INT32, TENON_INT64, elements);
  registers_.store_masked(size_, place, spaced.low, alternate_mask(mask, false));
  registers_.store_masked(size_, place + as_.vector_bytes(), spaced.high,
                          alternate_mask(mask, true));
}

}  // namespace tenon::cpu
