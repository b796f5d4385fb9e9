// Argument checks of lut_matmul and matmul_combine.
#include "numerics/formats.h"
#include "ops/matmul/schedule.h"
#include "ops/matmul/weight.h"
#include "runtime/dispatch.h"

namespace isobit::matmul {
namespace {

using Args = isobit_lut_matmul_args;

void check_rows(int64_t rows, int64_t experts) {
  require_extent(rows, "rows");
  require(experts >= 0 && experts <= kMostExperts, "experts is ", experts,
          "; it must be from 0 to ", kMostExperts);
}

int32_t checked_shards(int64_t shards) {
  require(shards == 1 || shards == 2 || shards == 4 || shards == 8, "shards is ", shards,
          "; it must be 1, 2, 4 or 8");
  return static_cast<int32_t>(shards);
}

int64_t checked_stride(int64_t stride, int64_t rows, int64_t width, const char* name) {
  if (stride == 0) stride = width;
  require(stride >= width, name, " is ", stride, ", less than a row of ", width);
  require_product(rows, stride, name);
  return stride;
}

template <class Given>
Output read_output(const Given& args, int64_t outputs) {
  require_float_type(args.y_dtype, "y_dtype");
  if (args.bias != nullptr) require_float_type(args.bias_dtype, "bias_dtype");
  return {args.y,
          args.bias,
          checked_stride(args.y_stride, args.rows, outputs, "y_stride"),
          outputs,
          args.y_dtype,
          args.bias_dtype,
          is_aligned(args.y, numerics::float_bytes(args.y_dtype)) &&
              is_aligned(args.bias, numerics::float_bytes(args.bias_dtype))};
}

template <class Given>
Routing read_routing(const Given& args) {
  check_rows(args.rows, args.experts);
  if (args.experts == 0) {
    require(args.expert_ids == nullptr, "expert_ids is set, but experts is 0");
  } else if (args.rows > 0) {
    require_pointer(args.expert_ids, "expert_ids");
  }
  return {args.expert_ids, static_cast<int32_t>(args.experts)};
}

Product read_product(const Args& args) {
  Product product{.weight = read_weight(args.weight)};
  product.routing = read_routing(args);
  product.output = read_output(args, product.weight.outputs);
  require_product(args.experts, product.weight.packed_bytes(), "experts x the packed size");
  require_float_type(args.x_dtype, "x_dtype");
  product.shards = checked_shards(args.shards == 0 ? 1 : args.shards);
  if (product.shards > 1) {
    require(args.y_dtype == ISOBIT_F32, "y_dtype must be ISOBIT_F32 for a shard's partial");
    require(args.bias == nullptr, "bias is set for a shard; give it to isobit_matmul_combine");
  }
  const int64_t top_k = args.top_k == 0 ? 1 : args.top_k;
  require(top_k == 1 || args.experts > 0, "top_k is ", top_k, ", but experts is 0");
  require(top_k > 0 && top_k <= 1 << kExtentBits && args.rows % top_k == 0, "top_k is ", top_k,
          "; it must divide rows (", args.rows, ")");
  product.packed = static_cast<const uint8_t*>(args.packed);
  product.x = args.x;
  product.x_stride = checked_stride(args.x_stride, args.rows, product.weight.inputs(), "x_stride");
  product.x_dtype = args.x_dtype;
  product.x_aligned =
      is_aligned(args.x, 16) && product.x_stride * numerics::float_bytes(args.x_dtype) % 16 == 0;
  product.rows = static_cast<int32_t>(args.rows);
  product.top_k = static_cast<int32_t>(top_k);
  return product;
}

void place_workspace(const Args& args, Product& product) {
  const WorkspaceLayout layout = workspace_layout(product.weight, args.rows, args.experts);
  require(args.workspace_bytes >= layout.bytes, "workspace_bytes is ", args.workspace_bytes,
          "; these sizes need ", layout.bytes);
  require_pointer(args.workspace, "workspace");
  product.slabs = static_cast<uint8_t*>(args.workspace) +
                  -reinterpret_cast<uintptr_t>(args.workspace) % kLineBytes;
  product.batches = reinterpret_cast<Batch*>(product.slabs + layout.batches);
  product.row_of_slot = reinterpret_cast<int32_t*>(product.slabs + layout.row_of_slot);
  product.slot_of_row = reinterpret_cast<int32_t*>(product.slabs + layout.slot_of_row);
}

}  // namespace
}  // namespace isobit::matmul

isobit_status isobit_lut_matmul_workspace_bytes(const isobit_lut_matmul_args* args,
                                                int64_t* bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(bytes, "bytes");
    const isobit_lut_matmul_args given = read_struct(args);
    matmul::check_rows(given.rows, given.experts);
    *bytes = workspace_layout(matmul::read_weight(given.weight), given.rows, given.experts).bytes;
  });
}

isobit_status isobit_lut_matmul(const isobit_context* context, const isobit_lut_matmul_args* args,
                                isobit_stream stream) {
  using namespace isobit;
  return entry_point(__func__, context, args, [&](const isobit_context& on, const auto& given) {
    matmul::Product product = matmul::read_product(given);
    if (product.rows == 0 || product.weight.outputs == 0) return;
    matmul::require_packed(given.packed);
    if (product.weight.chunks > 0) require_pointer(given.x, "x");
    require_pointer(given.y, "y");
    matmul::place_workspace(given, product);
    matmul::schedule(on, product, stream);
  });
}

isobit_status isobit_matmul_combine(const isobit_context* context,
                                    const isobit_matmul_combine_args* args, isobit_stream stream) {
  using namespace isobit;
  return entry_point(__func__, context, args, [&](const isobit_context& on, const auto& given) {
    matmul::require_extent(given.outputs, "outputs");
    const matmul::Combination combination{
        given.partials, given.rows, matmul::checked_shards(given.shards),
        matmul::read_routing(given), matmul::read_output(given, given.outputs)};
    if (given.rows == 0 || given.outputs == 0) return;
    require_pointer(given.partials, "partials");
    require_pointer(given.y, "y");
    dispatch<op::matmul_combine>(on, combination, stream);
  });
}
