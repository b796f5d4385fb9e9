// Argument checks of ggml_dequantize, mxfp4_dequantize and nvfp4_dequantize.
#include "ops/lut/operators.h"
#include "runtime/dispatch.h"

namespace isobit {
namespace {

void ggml(const isobit_context& context, const isobit_ggml_dequantize_args& args,
          isobit_stream stream) {
  require(args.type == ISOBIT_GGML_Q4_0 || args.type == ISOBIT_GGML_IQ4_NL ||
              args.type == ISOBIT_GGML_MXFP4,
          "type is ", args.type, ", which is not an isobit_ggml_type");
  require_float_type(args.dtype, "dtype");
  require_size(args.first, "first");
  require_size(args.count, "count");
  if (args.count == 0) return;
  require_pointer(args.blocks, "blocks");
  require_pointer(args.out, "out");
  dispatch<op::ggml_dequantize>(context, args, stream);
}

void mxfp4(const isobit_context& context, const isobit_mxfp4_dequantize_args& args,
           isobit_stream stream) {
  require_float_type(args.dtype, "dtype");
  require(args.transpose == 0 || args.transpose == 1, "transpose is ", args.transpose,
          "; it must be 0 or 1");
  require_size(args.matrices, "matrices");
  require_size(args.rows, "rows");
  require_size(args.columns, "columns");
  require(args.columns % 32 == 0, "columns is ", args.columns, "; it must be a multiple of 32");
  const int64_t each = require_product(args.rows, args.columns, "rows x columns");
  if (require_product(args.matrices, each, "matrices x rows x columns") == 0) return;
  require_pointer(args.codes, "codes");
  require_pointer(args.scales, "scales");
  require_pointer(args.out, "out");
  dispatch<op::mxfp4_dequantize>(context, args, stream);
}

void nvfp4(const isobit_context& context, const isobit_nvfp4_dequantize_args& args,
           isobit_stream stream) {
  require(args.scaling == ISOBIT_NVFP4_MULTIPLY || args.scaling == ISOBIT_NVFP4_DIVIDE,
          "scaling is ", args.scaling, ", which is not an isobit_nvfp4_scaling");
  require_float_type(args.dtype, "dtype");
  require_size(args.first, "first");
  require_size(args.count, "count");
  if (args.count == 0) return;
  require_pointer(args.codes, "codes");
  require_pointer(args.scales, "scales");
  require_pointer(args.tensor_scale, "tensor_scale");
  require_pointer(args.out, "out");
  dispatch<op::nvfp4_dequantize>(context, args, stream);
}

}  // namespace
}  // namespace isobit

isobit_status isobit_ggml_dequantize(const isobit_context* context,
                                     const isobit_ggml_dequantize_args* args,
                                     isobit_stream stream) {
  return isobit::entry_point(__func__, context, args, [&](const auto& on, const auto& given) {
    isobit::ggml(on, given, stream);
  });
}

isobit_status isobit_mxfp4_dequantize(const isobit_context* context,
                                      const isobit_mxfp4_dequantize_args* args,
                                      isobit_stream stream) {
  return isobit::entry_point(__func__, context, args, [&](const auto& on, const auto& given) {
    isobit::mxfp4(on, given, stream);
  });
}

isobit_status isobit_nvfp4_dequantize(const isobit_context* context,
                                      const isobit_nvfp4_dequantize_args* args,
                                      isobit_stream stream) {
  return isobit::entry_point(__func__, context, args, [&](const auto& on, const auto& given) {
    isobit::nvfp4(on, given, stream);
  });
}
