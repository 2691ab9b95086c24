// The basic instructions that keep their inputs' type, and comparisons.
#include <cmath>

#include "interpreter/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "interpreter/arithmetic.cpp"
#include <hwy/foreach_target.h>

#include "interpreter/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class T>
Operation for_floats(uint16_t op) {
  switch (op) {
    case TENON_OP_DIV:
      return on_vectors<T, T, T>([](auto a, auto b) HWY_ATTR { return hn::Div(a, b); });
    // Highway's own Min and Max treat NaN and zeros differently from target to target.
    case TENON_OP_MIN:
      return on_vectors<T, T, T>([](auto a, auto b) HWY_ATTR {
        return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b);
      });
    case TENON_OP_MAX:
      return on_vectors<T, T, T>([](auto a, auto b) HWY_ATTR {
        return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
      });
    case TENON_OP_FMA:
#if HWY_NATIVE_FMA
      return on_vectors<T, T, T, T>([](auto a, auto b, auto c)
                                        HWY_ATTR { return hn::MulAdd(a, b, c); });
#else
      return on_lanes<T, T, T, T>([](T a, T b, T c) { return std::fma(a, b, c); });
#endif
    case TENON_OP_SQRT: return on_vectors<T, T>([](auto a) HWY_ATTR { return hn::Sqrt(a); });
    // Where rounding is emulated, it can lose the sign of a zero.
    case TENON_OP_FLOOR:
      return on_vectors<T, T>([](auto a) HWY_ATTR { return hn::CopySign(hn::Floor(a), a); });
    case TENON_OP_CEIL:
      return on_vectors<T, T>([](auto a) HWY_ATTR { return hn::CopySign(hn::Ceil(a), a); });
    case TENON_OP_TRUNC:
      return on_vectors<T, T>([](auto a) HWY_ATTR { return hn::CopySign(hn::Trunc(a), a); });
    case TENON_OP_ROUND:
      return on_vectors<T, T>([](auto a) HWY_ATTR { return hn::CopySign(hn::Round(a), a); });
    default: return nullptr;
  }
}

// Below 2^52, a quotient of doubles truncates to the exact one, and vectors can divide those.
template <class T, bool kRemainder>
void division(std::byte* out, const Lanes& a, const Lanes& b, const Lanes& /*c*/, size_t count) {
  using U = hwy::MakeUnsigned<T>;
  constexpr hn::CappedTag<int64_t, kPack> d;
  constexpr hn::Rebind<double, decltype(d)> reals;
  for (size_t pack = 0; pack < count; pack += kPack) {
    int64_t x[kPack], y[kPack], quotients[kPack];
    std::copy_n(a.from<T>(pack), kPack, x);
    std::copy_n(b.from<T>(pack), kPack, y);
    for (size_t first = 0; first < kPack; first += hn::Lanes(d)) {
      const auto top = hn::LoadU(d, x + first);
      const auto bottom = hn::LoadU(d, y + first);
      if (hn::AllTrue(d, hn::Eq(hn::ShiftRight<52>(hn::Abs(top)), hn::Zero(d)))) {
        const auto real = hn::Div(hn::ConvertTo(reals, top), hn::ConvertTo(reals, bottom));
        hn::StoreU(hn::IfThenZeroElse(hn::Eq(bottom, hn::Zero(d)), hn::ConvertTo(d, real)), d,
                   quotients + first);
        continue;
      }
      for (size_t lane = first; lane < first + hn::Lanes(d); ++lane) {
        const bool is_trivial = y[lane] == 0 || y[lane] == -1;  // These would trap.
        quotients[lane] =
            is_trivial ? static_cast<int64_t>(uint64_t(x[lane]) * y[lane]) : x[lane] / y[lane];
      }
    }
    for (size_t lane = 0; lane < kPack; ++lane) {
      const auto quotient = static_cast<U>(quotients[lane]);
      reinterpret_cast<U*>(out)[pack + lane] =
          kRemainder ? static_cast<U>(x[lane]) - quotient * static_cast<U>(y[lane]) : quotient;
    }
  }
}

template <class T>
constexpr unsigned kLastBit = sizeof(T) * 8 - 1;

template <class T>
Operation for_integers(uint16_t op) {
  using U = hwy::MakeUnsigned<T>;
  switch (op) {
    case TENON_OP_DIV: return division<T, false>;
    case TENON_OP_REM: return division<T, true>;
    case TENON_OP_MIN:
      return on_vectors<T, T, T>([](auto a, auto b) HWY_ATTR { return hn::Min(a, b); });
    case TENON_OP_MAX:
      return on_vectors<T, T, T>([](auto a, auto b) HWY_ATTR { return hn::Max(a, b); });
    case TENON_OP_AND:
      return on_vectors<T, T, T>([](auto a, auto b) HWY_ATTR { return hn::And(a, b); });
    case TENON_OP_OR:
      return on_vectors<T, T, T>([](auto a, auto b) HWY_ATTR { return hn::Or(a, b); });
    case TENON_OP_XOR:
      return on_vectors<T, T, T>([](auto a, auto b) HWY_ATTR { return hn::Xor(a, b); });
    case TENON_OP_NOT: return on_vectors<T, T>([](auto a) HWY_ATTR { return hn::Not(a); });
    case TENON_OP_SHL:
      return on_vectors<U, U, U>([](auto a, auto b) HWY_ATTR {
        const auto last = hn::Set(Like<U, decltype(a)>(), kLastBit<T>);
        return hn::IfThenZeroElse(hn::Gt(b, last), hn::Shl(a, hn::And(b, last)));
      });
    case TENON_OP_SHRU:
      return on_vectors<U, U, U>([](auto a, auto b) HWY_ATTR {
        const auto last = hn::Set(Like<U, decltype(a)>(), kLastBit<T>);
        return hn::IfThenZeroElse(hn::Gt(b, last), hn::Shr(a, hn::And(b, last)));
      });
    case TENON_OP_SHR:
      return on_vectors<T, T, U>([](auto a, auto b) HWY_ATTR {
        const auto count = hn::Min(b, hn::Set(Like<U, decltype(a)>(), kLastBit<T>));
        return hn::Shr(a, hn::BitCast(Like<T, decltype(a)>(), count));
      });
    default: return nullptr;
  }
}

template <class T, class Compare>
Operation comparison(Compare) {
  return on_vectors<Bool, T, T>(
      [](auto a, auto b) HWY_ATTR { return to_bool(Like<T, decltype(a)>(), Compare()(a, b)); });
}

template <class T>
Operation for_type(uint16_t op) {
  switch (op) {
    case TENON_OP_CARRY:
    case TENON_OP_BITCAST: return on_vectors<T, T>([](auto a) HWY_ATTR { return a; });
    case TENON_OP_ADD:
      return on_vectors<T, T, T>([](auto a, auto b) HWY_ATTR { return hn::Add(a, b); });
    case TENON_OP_SUB:
      return on_vectors<T, T, T>([](auto a, auto b) HWY_ATTR { return hn::Sub(a, b); });
    case TENON_OP_MUL:
      return on_vectors<T, T, T>([](auto a, auto b) HWY_ATTR { return hn::Mul(a, b); });
    case TENON_OP_NEG: return on_vectors<T, T>([](auto a) HWY_ATTR { return hn::Neg(a); });
    case TENON_OP_ABS: return on_vectors<T, T>([](auto a) HWY_ATTR { return hn::Abs(a); });
    case TENON_OP_EQ: return comparison<T>([](auto a, auto b) HWY_ATTR { return hn::Eq(a, b); });
    case TENON_OP_NE:
      return comparison<T>([](auto a, auto b) HWY_ATTR { return hn::Not(hn::Eq(a, b)); });
    case TENON_OP_LT: return comparison<T>([](auto a, auto b) HWY_ATTR { return hn::Lt(a, b); });
    case TENON_OP_LE: return comparison<T>([](auto a, auto b) HWY_ATTR { return hn::Le(a, b); });
    case TENON_OP_SELECT:
      return on_vectors<T, Bool, T, T>([](auto a, auto b, auto c) HWY_ATTR {
        return hn::IfThenElse(to_mask(Like<T, decltype(b)>(), a), b, c);
      });
    default:
      if constexpr (std::is_floating_point_v<T>) {
        return for_floats<T>(op);
      } else {
        return for_integers<T>(op);
      }
  }
}

}  // namespace

Operation arithmetic(uint16_t op, tenon_dtype type) {
  switch (type) {
    case TENON_FLOAT32: return for_type<float>(op);
    case TENON_FLOAT64: return for_type<double>(op);
    case TENON_INT64: return for_type<int64_t>(op);
    default: return for_type<int32_t>(op);
  }
}

InstructionSet instruction_set() {
  if (HWY_TARGET == HWY_AVX3) return InstructionSet::avx512;
  return HWY_TARGET == HWY_AVX2 ? InstructionSet::avx2 : InstructionSet::other;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(arithmetic);
HWY_EXPORT(instruction_set);

Operation find_arithmetic(uint16_t op, tenon_dtype type) {
  return HWY_DYNAMIC_DISPATCH(arithmetic)(op, type);
}

InstructionSet host_instruction_set() { return HWY_DYNAMIC_DISPATCH(instruction_set)(); }

}  // namespace tenon::cpu
#endif
