// The usual combinations of a norm's options. A kernel that is built for one has a third fewer
// instructions and registers than one that branches on them all.
#pragma once

#include <algorithm>
#include <array>

#include "ops/norm/operators.h"

namespace isobit::norm {

enum class Form {
  kAny,
  // Every tensor in one 16-bit type, and no rounded form.
  kRmsBf16,
  kRmsF16,
  kLayerBf16,
  kLayerF16,
  // rms_norm of an f32 stream, to the standard rounded form alone. The weight may have any type.
  kStream,
};

inline Form form_of(const Norm& work) {
  const isobit_dtype type = work.y.dtype;
  const auto has_type = [&](const numerics::Rows& tensor) { return tensor.is_absent_or(type); };
  if (!std::ranges::all_of(std::array{work.x, work.residual, work.sum}, has_type))
    return Form::kAny;
  if (type == ISOBIT_F32) {
    const bool fits = !work.centred && !work.y.is_present() && work.rounded.terms == 1;
    return fits ? Form::kStream : Form::kAny;
  }
  if (work.rounded.is_wanted() || !has_type(work.weight) || !has_type(work.bias)) return Form::kAny;
  if (work.centred) return type == ISOBIT_BF16 ? Form::kLayerBf16 : Form::kLayerF16;
  return type == ISOBIT_BF16 ? Form::kRmsBf16 : Form::kRmsF16;
}

// The same call, with what its form implies as constants for the compiler to see.
template <Form kForm>
ISOBIT_HOST_DEVICE Norm as_built_for(Norm work) {
  if (kForm == Form::kAny) return work;
  static_assert(kForm != Form::kLayerBf16 && kForm != Form::kLayerF16, "see layer_kernel.h");
  constexpr isobit_dtype kType = kForm == Form::kStream    ? ISOBIT_F32
                                 : kForm == Form::kRmsBf16 ? ISOBIT_BF16
                                                           : ISOBIT_F16;
  work.x.dtype = work.residual.dtype = work.sum.dtype = work.y.dtype = kType;
  work.centred = false;
  work.bias.start = nullptr;
  if (kForm == Form::kStream) {
    work.y.start = nullptr;
    work.heads = work.rounded.terms = 1;
  } else {
    work.weight.dtype = work.bias.dtype = kType;
    work.rounded.slabs = nullptr;
  }
  return work;
}

}  // namespace isobit::norm
