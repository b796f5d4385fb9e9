#include "ops/matmul/api.h"

#include "base/description/overlap.h"
#include "numerics/formats.h"
#include "ops/matmul/schedule.h"
#include "ops/matmul/weight.h"
#include "runtime/dispatch.h"

namespace isobit::matmul {
namespace {

using Args = isobit_lut_matmul_args;

template <class Given>
Output output_of(const Given& args, int64_t outputs) {
  return {args.y,
          args.bias,
          args.y_stride,
          outputs,
          args.y_dtype,
          args.bias_dtype,
          is_aligned(args.y, numerics::float_bytes(args.y_dtype)) &&
              is_aligned(args.bias, numerics::float_bytes(args.bias_dtype))};
}

template <class Given>
Routing routing_of(const Given& args) {
  return {args.expert_ids, static_cast<int32_t>(args.experts)};
}

void place_workspace(const Args& args, Product& product) {
  const WorkspaceLayout layout = workspace_layout(product.weight, args.rows, args.experts);
  product.slabs = static_cast<uint8_t*>(args.workspace) +
                  -reinterpret_cast<uintptr_t>(args.workspace) % kLineBytes;
  product.batches = reinterpret_cast<Batch*>(product.slabs + layout.batches);
  product.row_of_slot = reinterpret_cast<int32_t*>(product.slabs + layout.row_of_slot);
  product.slot_of_row = reinterpret_cast<int32_t*>(product.slabs + layout.slot_of_row);
}

bool overwrites_x(const Args& args) {
  const auto rows = [&](const void* start, isobit_dtype dtype, int64_t width, int64_t stride) {
    const int64_t bytes = numerics::float_bytes(dtype);
    return region_at(start, width * bytes, args.rows, stride * bytes);
  };
  return args.experts == 0 && args.weight->inputs > 0 &&
         overlap(rows(args.y, args.y_dtype, args.weight->outputs, args.y_stride),
                 rows(args.x, args.x_dtype, args.weight->inputs, args.x_stride));
}

}  // namespace

void run_product(const isobit_context& context, const Args& args, isobit_stream stream) {
  Product product{.weight = weight_of(*args.weight)};
  product.routing = routing_of(args);
  product.output = output_of(args, product.weight.outputs);
  product.shards = args.shards;
  product.packed = static_cast<const uint8_t*>(args.packed);
  product.x = args.x;
  product.x_stride = args.x_stride;
  product.x_dtype = args.x_dtype;
  product.x_aligned =
      is_aligned(args.x, 16) && args.x_stride * numerics::float_bytes(args.x_dtype) % 16 == 0;
  product.rows = static_cast<int32_t>(args.rows);
  product.top_k = static_cast<int32_t>(args.top_k);
  place_workspace(args, product);
  (overwrites_x(args) ? schedule_in_place : schedule)(context, product, stream);
}

void run_combine(const isobit_context& context, const isobit_matmul_combine_args& args,
                 isobit_stream stream) {
  dispatch<op::matmul_combine>(context,
                               {args.partials, args.rows, static_cast<int32_t>(args.shards),
                                routing_of(args), output_of(args, args.outputs)},
                               stream);
}

}  // namespace isobit::matmul

isobit_status isobit_lut_matmul_workspace_bytes(const isobit_lut_matmul_args* args,
                                                int64_t* bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(bytes, "bytes");
    const isobit_lut_matmul_args given = read_struct(args);
    require_within(given.rows, 0, matmul::kMostRows, "rows");
    require_within(given.experts, 0, matmul::kMostExperts, "experts");
    *bytes = workspace_layout(matmul::read_weight(given.weight), given.rows, given.experts).bytes;
  });
}
