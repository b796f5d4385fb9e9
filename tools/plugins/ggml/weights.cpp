#include "weights.h"

#include <array>
#include <map>
#include <mutex>

#include "settings.h"

namespace isobit::ggml {
namespace {

isobit_linear_format format_of(ggml_type type) {
  switch (type) {
    case GGML_TYPE_F32:
    case GGML_TYPE_F16:
    case GGML_TYPE_BF16:
      return ISOBIT_LINEAR_DENSE;
    case GGML_TYPE_Q4_0:
      return ISOBIT_LINEAR_GGML_Q4_0;
    case GGML_TYPE_Q4_1:
      return ISOBIT_LINEAR_GGML_Q4_1;
    case GGML_TYPE_Q5_0:
      return ISOBIT_LINEAR_GGML_Q5_0;
    case GGML_TYPE_Q5_1:
      return ISOBIT_LINEAR_GGML_Q5_1;
    case GGML_TYPE_Q8_0:
      return ISOBIT_LINEAR_GGML_Q8_0;
    case GGML_TYPE_Q4_K:
      return ISOBIT_LINEAR_GGML_Q4_K;
    case GGML_TYPE_Q5_K:
      return ISOBIT_LINEAR_GGML_Q5_K;
    case GGML_TYPE_Q6_K:
      return ISOBIT_LINEAR_GGML_Q6_K;
    case GGML_TYPE_IQ4_NL:
      return ISOBIT_LINEAR_GGML_IQ4_NL;
    case GGML_TYPE_MXFP4:
      return ISOBIT_LINEAR_GGML_MXFP4;
    default:
      return 0;
  }
}

std::optional<isobit_linear_weight> make_description(const ggml_tensor* tensor) {
  // GGUF files keep routers in f32, since a small error there changes the experts.
  const bool is_f32 = tensor->type == GGML_TYPE_F32;
  const isobit_linear_weight weight{
      .struct_size = sizeof weight,
      .format = format_of(tensor->type),
      .precision = is_f32 ? ISOBIT_PRECISION_HIGH : settings().precision,
      .outputs = tensor->ne[1],
      .inputs = tensor->ne[0],
      .experts = tensor->ne[2] > 1 ? tensor->ne[2] : 0};
  int64_t bytes = 0;
  if (isobit_linear_packed_bytes(&weight, &bytes) != ISOBIT_OK) return std::nullopt;
  return weight;
}

}  // namespace

bool has_format(ggml_type type) { return format_of(type) != 0; }

const isobit_linear_weight* describe_weight(const ggml_tensor* tensor) {
  if (!has_format(tensor->type) || tensor->ne[3] != 1 || !ggml_is_contiguous(tensor))
    return nullptr;
  static std::mutex mutex;
  static std::map<std::array<int64_t, 4>, std::optional<isobit_linear_weight>> known;
  const std::scoped_lock lock(mutex);
  const auto [found, is_new] =
      known.try_emplace({tensor->type, tensor->ne[0], tensor->ne[1], tensor->ne[2]});
  if (is_new) found->second = make_description(tensor);
  return found->second ? &*found->second : nullptr;
}

void pack(const Context& context, const ggml_tensor* tensor, const void* source, void* packed,
          isobit_stream stream) {
  const isobit_linear_weight& weight = *describe_weight(tensor);
  isobit_linear_pack_args args{.values_dtype = dtype_of(tensor),
                               .packed = packed,
                               .packed_bytes = linear_packed_bytes(weight)};
  for (; args.expert < tensor->ne[2]; ++args.expert) {
    (weight.format == ISOBIT_LINEAR_DENSE ? args.values : args.codes) =
        static_cast<const char*>(source) + args.expert * tensor->nb[2];
    linear_pack(context, weight, args, stream);
  }
}

}  // namespace isobit::ggml
