/* The public headers are C, and need no GPU header. */
#include "isobit/isobit.h"

int isobit_use_from_c(float* out) {
  const uint8_t codes[] = {0xf0};
  const float absmax[] = {0.5F};
  const isobit_context_options options = {.struct_size = sizeof options,
                                          .backend = ISOBIT_BACKEND_CPU};
  const isobit_lut_dequantize_args args = {.struct_size = sizeof args,
                                           .format = ISOBIT_LUT_NF4,
                                           .dtype = ISOBIT_F32,
                                           .codes = codes,
                                           .block_size = 64,
                                           .absmax = absmax,
                                           .count = 2,
                                           .out = out};
  isobit_context* context = NULL;
  isobit_status status = isobit_context_create(&options, &context);
  if (status == ISOBIT_OK) status = isobit_lut_dequantize(context, &args, NULL);
  isobit_context_destroy(context);
  return status;
}
