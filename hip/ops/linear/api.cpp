#include "ops/linear/api.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "formats/four_bit_description.h"
#include "formats/lut_tables.h"
#include "ops/linear/operators.h"
#include "platform/copy.h"
#include "runtime/dispatch.h"

namespace isobit::linear {
namespace {

FloatRows floats_of(const void* start, isobit_dtype dtype, int64_t stride, int64_t inputs) {
  return {start, stride, dtype, static_cast<int32_t>(inputs),
          is_aligned(start, 16) && stride * numerics::float_bytes(dtype) % 16 == 0};
}

ShardSteps steps_of(const isobit_linear_shards& shards, int64_t rows) {
  return {shards.count == 0 ? nullptr : shards.steps, rows, static_cast<int32_t>(shards.count),
          static_cast<int32_t>(shards.chunks)};
}

template <class Args>
Routing routing_of(const Args& args) {
  return {args.expert_ids, static_cast<int32_t>(std::max<int64_t>(args.weight->experts, 1)),
          static_cast<int32_t>(args.top_k)};
}

template <class Args>
Product product_of(const Args& args) {
  const bool halves = args.y_dtype == ISOBIT_F16 || args.y_dtype == ISOBIT_BF16;
  return {.weight = weight_of(*args.weight),
          .packed = static_cast<const uint8_t*>(args.packed),
          .rows = static_cast<int32_t>(args.rows),
          .output = {args.y, args.bias, args.y_stride, args.y_dtype, args.bias_dtype,
                     halves && is_aligned(args.y, 4) && args.y_stride % 2 == 0 &&
                         args.y_stride <= INT32_MAX}};
}

lut::BuiltinTable table_of(isobit_linear_format format) {
  if (format <= ISOBIT_LINEAR_FP4) return lut::builtin_table(format);
  if (format == ISOBIT_LINEAR_MXFP4 || format == ISOBIT_LINEAR_GGML_MXFP4) return lut::kGgmlMxfp4;
  return format == ISOBIT_LINEAR_GGML_IQ4_NL ? lut::kGgmlIq4Nl : lut::kGgmlQ4;
}

// Checks any act-order, and writes it to the packed weight.
void place_order(const Device& device, const Packing& packing, isobit_stream stream) {
  const Weight& weight = packing.weight;
  const bool in_gptq = packing.format == ISOBIT_LINEAR_GPTQ;
  const int32_t* g_idx = in_gptq ? packing.gptq.g_idx : packing.args.g_idx;
  const char* name = in_gptq ? "gptq.g_idx" : "g_idx";
  std::vector<int32_t> order;
  if (g_idx != nullptr && weight.inputs > 0) {
    order = four_bit::order_by_group(device, g_idx, packing.args.source_inputs, packing.block_size,
                                     name, stream);
  }
  if (!std::ranges::is_sorted(order)) {
    require(weight.reordered, name, " has act-order, but weight.reordered is 0");
    require(weight.inputs == packing.args.source_inputs, name,
            " has act-order, so a range of inputs does not hold whole groups; shard by outputs");
  } else if (weight.reordered) {
    order.resize(weight.inputs);
    std::iota(order.begin(), order.end(), 0);
  }
  if (!weight.reordered || weight.inputs == 0) return;
  order.resize(int64_t{kChunk} * weight.chunks());
  copy_and_wait(device, packing.packed() + sizeof(Header), order.data(), 4 * std::ssize(order),
                stream);
}

}  // namespace

void check_pack(const isobit_context& /*context*/, const isobit_linear_pack_args& args) {
  four_bit::check_groups(args.gptq, args.weight->block_size);
}

void run_pack(const isobit_context& context, const isobit_linear_pack_args& args,
              isobit_stream stream) {
  Packing packing{weight_of(*args.weight), args.weight->format, args.weight->block_size, args};
  if (args.gptq != nullptr) packing.gptq = gptq::settled(*args.gptq, "gptq");
  if (packing.weight.coding == Coding::kTable) {
    std::ranges::copy(lut::kBuiltinTables.entries[table_of(packing.format)], packing.table);
  }
  if (packing.format == ISOBIT_LINEAR_DENSE && args.values != nullptr) {
    const int64_t first = args.first_output * args.source_inputs + args.first_input;
    packing.dense = floats_of(
        static_cast<const char*>(args.values) + first * numerics::float_bytes(args.values_dtype),
        args.values_dtype, args.source_inputs, packing.weight.inputs);
  }
  place_order(context.device, packing, stream);
  dispatch<op::linear_pack>(context, packing, stream);
}

void run_expand(const isobit_context& context, const isobit_linear_expand_args& args,
                isobit_stream stream) {
  dispatch<op::linear_expand>(context,
                              {weight_of(*args.weight),
                               static_cast<const uint8_t*>(args.packed),
                               {.y = args.out, .stride = args.weight->inputs, .dtype = args.dtype}},
                              stream);
}

void run_round(const isobit_context& context, const isobit_linear_round_args& args,
               isobit_stream stream) {
  const RoundedLayout layout(args.rows, args.inputs, args.precision, 0);
  dispatch<op::linear_round>(context,
                             {.x = floats_of(args.x, args.x_dtype, args.x_stride, args.inputs),
                              .rows = static_cast<int32_t>(args.rows),
                              .terms = args.precision == ISOBIT_PRECISION_HIGH ? 2 : 1,
                              .shards = steps_of(args.shards, args.rows),
                              .routing = {nullptr, 1, 1},
                              .own_steps = args.own_steps,
                              .rounded = args.rounded == nullptr ? Rounded{.slots = layout.slots}
                                                                 : layout.at(args.rounded)},
                             stream);
}

void run_product(const isobit_context& context, const isobit_linear_args& args,
                 isobit_stream stream) {
  Multiplication work{.product = product_of(args), .has_x = args.rounded == nullptr};
  const Weight& weight = work.product.weight;
  void* start = work.has_x ? static_cast<char*>(args.workspace) +
                                 -reinterpret_cast<uintptr_t>(args.workspace) % kLineBytes
                           : const_cast<void*>(args.rounded);
  work.product.rounded =
      RoundedLayout(args.rows, weight.inputs, args.weight->precision, args.weight->experts)
          .at(start);
  work.rounding = {.x = floats_of(args.x, args.x_dtype, args.x_stride, weight.inputs),
                   .rows = work.product.rows,
                   .terms = weight.terms,
                   .shards = steps_of(args.shards, args.rows / args.top_k),
                   .routing = routing_of(args),
                   .rounded = work.product.rounded};
  // Kernels that decode gain more from an earlier start than from early weights.
  work.product.weights_ready = work.has_x && weight.coding == Coding::kDense;
  work.rounding.x.order = weight.order(work.product.packed);
  dispatch_amended<op::linear>(context, work, stream, [&](int variant) {
    const bool in_floats =
        kVariants[variant].tile.threads == 0 || kVariants[variant].tile.in_floats;
    return context.integer_route && in_floats ? kGeneric : variant;
  });
}

void run_finish(const isobit_context& context, const isobit_linear_finish_args& args,
                isobit_stream stream) {
  dispatch<op::linear_finish>(context,
                              {product_of(args), args.totals,
                               steps_of(args.shards, args.rows / args.top_k), routing_of(args)},
                              stream);
}

}  // namespace isobit::linear

// By the rows that a matrix can expect. Few tiles fill a GPU better in batches of 64, and fewer
// still one to a block.
int isobit::op::linear::shape_class(const Problem& problem) {
  using namespace isobit::linear;
  const Weight& weight = problem.product.weight;
  if (weight.terms == 2) return 9;
  const int32_t rows = ceil_div(problem.product.rows, weight.matrices);
  const bool dense = weight.coding == Coding::kDense;
  const int64_t items = ceil_div(rows, 64) * weight.all_tiles();
  const int wide = items > 132 ? 1 : 0;
  if (rows <= 16) return dense ? 0 : 4 + wide;
  if (rows <= 64 || items <= 264) return (dense ? 1 : 6) + wide;
  return dense ? 3 : 8;
}
