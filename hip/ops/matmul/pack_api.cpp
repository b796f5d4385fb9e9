// Argument checks of matmul_pack, and the parts of a packed weight that the host works out: the
// built-in tables and the order of inputs.
#include <algorithm>
#include <numeric>
#include <vector>

#include "base/float_mode.h"
#include "formats/lut_checks.h"
#include "formats/lut_tables.h"
#include "ops/matmul/operators.h"
#include "ops/matmul/rounding.h"
#include "ops/matmul/weight.h"
#include "platform/copy.h"
#include "runtime/dispatch.h"

namespace isobit::matmul {
namespace {

using Args = isobit_matmul_pack_args;

// Whole numbers, shifted as far left as a signed byte allows.
Header narrow_header(lut::BuiltinTable table, int shift) {
  Header header{.unit = static_cast<float>(128 >> shift)};
  for (int code = 0; code < 16; ++code) {
    header.high[code] = static_cast<int8_t>(
        static_cast<int>(lut::kBuiltinTables.entries[table][code]) * (1 << shift));
  }
  return header;
}

Header builtin_header(isobit_matmul_format format) {
  const DefaultFloatMode mode;
  switch (format) {
    case ISOBIT_MATMUL_NF4:
    case ISOBIT_MATMUL_FP4:
      return round_table(lut::kBuiltinTables.entries[lut::builtin_table(format)]);
    case ISOBIT_MATMUL_GPTQ:
      return {.unit = 16};
    case ISOBIT_MATMUL_MXFP4:
    case ISOBIT_MATMUL_GGML_MXFP4:
      return narrow_header(lut::kGgmlMxfp4, 3);
    case ISOBIT_MATMUL_GGML_Q4_0:
      return narrow_header(lut::kGgmlQ4, 4);
    case ISOBIT_MATMUL_GGML_IQ4_NL:
      return narrow_header(lut::kGgmlIq4Nl, 0);
    default:
      return {};
  }
}

void check_unused_pointers(const Weight& weight, const Args& args) {
  const auto only_if = [](bool used, const void* pointer, const char* name) {
    require(used || pointer == nullptr, name, " is set, but weight.format does not use it");
  };
  const bool wide = weight.coding == Coding::kWideTable;
  only_if(wide, args.table, "table");
  only_if(wide, args.absmax, "absmax");
  only_if(wide, args.absmax_codes, "absmax_codes");
  only_if(weight.format == ISOBIT_MATMUL_MXFP4, args.scales, "scales");
  only_if(weight.format != ISOBIT_MATMUL_GPTQ, args.codes, "codes");
  only_if(weight.format == ISOBIT_MATMUL_GPTQ, args.gptq, "gptq");
}

void check_slice(const Weight& weight, const Args& args) {
  require_size(args.first_output, "first_output");
  require_size(args.first_input, "first_input");
  require_size(args.source_inputs, "source_inputs");
  require_product(args.first_output + weight.outputs, args.source_inputs, "the source's size");
  require(args.first_input + weight.inputs() <= args.source_inputs,
          "first_input + weight.inputs is ", args.first_input + weight.inputs(),
          ", but the source has ", args.source_inputs, " inputs");
  const int64_t step = weight.block_size == -1 ? weight.chunk : weight.block_size;
  require(args.first_input % step == 0, "first_input is ", args.first_input,
          ", which is not a multiple of the block size (", step, ")");
  require(args.source_inputs % step == 0, "the source has ", args.source_inputs,
          " inputs, which is not a multiple of the block size (", step, ")");
}

gptq::Weight read_gptq(const Weight& weight, Args& args) {
  require_pointer(args.gptq, "gptq");
  const gptq::Weight source = gptq::read_weight(args.gptq);
  require(source.bits == 4, "gptq.bits is ", source.bits, "; the product takes 4 bits only");
  require(args.source_inputs == 0 || args.source_inputs == source.rows, "source_inputs is ",
          args.source_inputs, ", but gptq has ", source.rows, " rows");
  args.source_inputs = source.rows;
  check_slice(weight, args);
  require(args.first_output + weight.outputs <= source.columns, "first_output + weight.outputs is ",
          args.first_output + weight.outputs, ", but gptq has ", source.columns, " columns");
  if (source.rows == 0) return source;
  const int64_t size = weight.block_size == -1 ? source.rows : weight.block_size;
  require(source.g_idx != nullptr || source.group_size == size, "weight.block_size is ",
          weight.block_size, ", but gptq has groups of ", source.group_size);
  require(source.groups >= source.rows / size, "weight.block_size is ", weight.block_size,
          ", but gptq has ", source.rows, " rows in ", source.groups, " groups");
  return source;
}

void check_tensors(const Packing& packing) {
  const Weight& weight = packing.weight;
  if (weight.format == ISOBIT_MATMUL_TABLE_16) require_pointer(packing.args.table, "table");
  if (weight.outputs == 0 || weight.chunks == 0) return;
  if (weight.format == ISOBIT_MATMUL_GPTQ) return gptq::require_tensors(packing.gptq);
  require_pointer(packing.args.codes, "codes");
  if (weight.format == ISOBIT_MATMUL_MXFP4) require_pointer(packing.args.scales, "scales");
  if (weight.coding == Coding::kWideTable) {
    lut::require_table_and_scales(packing.args, weight.format == ISOBIT_MATMUL_TABLE_16);
  }
}

// The inputs by group, and within a group in their own order.
std::vector<int32_t> order_by_group(const std::vector<int32_t>& g_idx, int64_t group_size) {
  const int64_t groups = std::ssize(g_idx) / group_size;
  std::vector<int32_t> order(g_idx.size());
  std::vector<int64_t> counts(groups);
  for (int32_t k = 0; k < std::ssize(g_idx); ++k) {
    const int32_t group = g_idx[k];
    require(group >= 0 && group < groups, "gptq.g_idx[", k, "] is ", group,
            "; the groups are 0 to ", groups - 1);
    require(counts[group] < group_size, "gptq.g_idx puts more than ", group_size, " rows in group ",
            group, "; the product needs groups of equal size");
    order[group * group_size + counts[group]++] = k;
  }
  return order;
}

// Says whether the inputs need an order of their own, and if so writes it to the packed weight.
bool place_order(const Device& device, const Packing& packing, isobit_stream stream) {
  const gptq::Weight& source = packing.gptq;
  if (source.g_idx == nullptr || source.rows == 0) return false;
  require_extent(source.rows, "gptq.rows");
  std::vector<int32_t> g_idx(source.rows);
  copy_and_wait(device, g_idx.data(), source.g_idx, 4 * source.rows, stream);
  const int64_t size = packing.weight.block_size;
  const std::vector<int32_t> order = order_by_group(g_idx, size == -1 ? source.rows : size);
  if (std::ranges::is_sorted(order)) return false;
  require(packing.weight.inputs() == source.rows,
          "gptq has act-order, so a range of its inputs does not hold whole groups; shard it by "
          "outputs");
  copy_and_wait(device, static_cast<uint8_t*>(packing.args.packed) + sizeof(Header), order.data(),
                4 * source.rows, stream);
  return true;
}

void pack(const isobit_context& context, const Args& args, isobit_stream stream) {
  Packing packing{read_weight(args.weight), args};
  const Weight& weight = packing.weight;
  require(args.reserved == 0, "reserved must be zero");
  check_unused_pointers(weight, args);
  if (weight.format == ISOBIT_MATMUL_GPTQ) {
    packing.gptq = read_gptq(weight, packing.args);
  } else {
    if (args.source_inputs == 0) packing.args.source_inputs = weight.inputs();
    check_slice(weight, packing.args);
  }
  check_tensors(packing);
  require_packed(args.packed);
  require(args.packed_bytes >= weight.packed_bytes(), "packed_bytes is ", args.packed_bytes,
          "; this weight needs ", weight.packed_bytes());
  packing.header = builtin_header(weight.format);
  packing.header.permuted = place_order(context.device, packing, stream) ? 1 : 0;
  dispatch<op::matmul_pack>(context, packing, stream);
}

}  // namespace
}  // namespace isobit::matmul

isobit_status isobit_matmul_pack(const isobit_context* context, const isobit_matmul_pack_args* args,
                                 isobit_stream stream) {
  using namespace isobit;
  return entry_point(__func__, context, args, [&](const isobit_context& on, const auto& given) {
    matmul::pack(on, given, stream);
  });
}
