// The parts of a packed weight that the host works out: the built-in tables and the order of
// inputs.
#include <algorithm>
#include <numeric>
#include <vector>

#include "base/float_mode.h"
#include "formats/four_bit_description.h"
#include "formats/lut_tables.h"
#include "ops/matmul/api.h"
#include "ops/matmul/operators.h"
#include "ops/matmul/rounding.h"
#include "ops/matmul/weight.h"
#include "platform/copy.h"
#include "runtime/dispatch.h"

namespace isobit::matmul {
namespace {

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

// Says whether the inputs need an order of their own, and if so writes it to the packed weight.
bool place_order(const Device& device, const Packing& packing, isobit_stream stream) {
  const gptq::Weight& source = packing.gptq;
  if (source.g_idx == nullptr || source.rows == 0) return false;
  require_within(source.rows, 0, kMostRows, "gptq.rows");
  const std::vector<int32_t> order = four_bit::order_by_group(
      device, source.g_idx, source.rows, packing.weight.block_size, "gptq.g_idx", stream);
  if (std::ranges::is_sorted(order)) return false;
  require(packing.weight.inputs() == source.rows,
          "gptq has act-order, so a range of its inputs does not hold whole groups; shard it by "
          "outputs");
  copy_and_wait(device, static_cast<uint8_t*>(packing.args.packed) + sizeof(Header), order.data(),
                4 * source.rows, stream);
  return true;
}

}  // namespace

void check_pack(const isobit_context& /*context*/, const isobit_matmul_pack_args& args) {
  four_bit::check_groups(args.gptq, args.weight->block_size);
}

void run_pack(const isobit_context& context, const isobit_matmul_pack_args& args,
              isobit_stream stream) {
  Packing packing{weight_of(*args.weight), args};
  if (args.gptq != nullptr) packing.gptq = gptq::settled(*args.gptq, "gptq");
  packing.header = builtin_header(packing.weight.format);
  packing.header.permuted = place_order(context.device, packing, stream) ? 1 : 0;
  dispatch<op::matmul_pack>(context, packing, stream);
}

}  // namespace isobit::matmul
