// Maps MXFP4, NVFP4 and ggml's types to layouts of the LUT kernel.
#include "ops/lut/block_layouts.h"
#include "ops/lut/ggml_kernel.h"
#include "ops/lut/kernels.h"
#include "ops/lut/operators.h"
#include "ops/lut/transposed.h"

namespace isobit {
namespace {

void launch_ggml(const Call& call, const op::ggml_dequantize::Problem& problem) {
  if (ggml::has_integers(problem.type)) return lut::launch_integers(call, problem);
  const lut::GgmlBlocks layout{{lut::ggml_table(problem.type)},
                               static_cast<const uint8_t*>(problem.blocks),
                               problem.type == ISOBIT_GGML_MXFP4 ? 1 : 2};
  lut::launch_layout<op::ggml_dequantize>(call, layout, problem.first, problem.count, problem);
}

void launch_mxfp4(const Call& call, const op::mxfp4_dequantize::Problem& problem) {
  using Op = op::mxfp4_dequantize;
  const lut::Mxfp4 layout{
      {static_cast<const uint8_t*>(problem.codes)}, {lut::kTwiceE2m1}, problem.scales};
  if (problem.transpose == 0) {
    const int64_t count = problem.matrices * problem.rows * problem.columns;
    lut::launch_layout<Op>(call, layout, 0, count, problem);
    return;
  }
  const lut::Transposed<lut::Mxfp4> matrices{layout, problem.rows, problem.columns};
  numerics::with_float_format(problem.dtype, [&](auto out) {
    lut::launch_transposed<Op, decltype(out)>(call, matrices, problem.matrices, problem.out);
  });
}

void launch_nvfp4(const Call& call, const op::nvfp4_dequantize::Problem& problem) {
  const lut::Nvfp4 layout{{static_cast<const uint8_t*>(problem.codes)},
                          {lut::kE2m1},
                          problem.scales,
                          problem.tensor_scale,
                          problem.scaling == ISOBIT_NVFP4_DIVIDE};
  lut::launch_layout<op::nvfp4_dequantize>(call, layout, problem.first, problem.count, problem);
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(ggml_dequantize, launch_ggml);
ISOBIT_DEFINE_LAUNCHER(mxfp4_dequantize, launch_mxfp4);
ISOBIT_DEFINE_LAUNCHER(nvfp4_dequantize, launch_nvfp4);

}  // namespace isobit
