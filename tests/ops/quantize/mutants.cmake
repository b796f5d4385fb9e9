add_mutant(rounded_midpoint ops/quantize/lut_quantize.hip numerics/midpoint.h
           "is_finite && error < 0" "false" "lut_quantize/nf4-*-borders")
add_mutant(division_for_reciprocal ops/quantize/lut_quantize.hip ops/quantize/block_kernel.h
           "elements.value(k) * reciprocal" "elements.value(k) / (invertible ? absmax : 1.F)"
           "lut_quantize/fp4-bf16-*")
add_mutant(mean_in_another_order ops/quantize/lut_quantize.hip ops/quantize/mean_kernel.h
           "quad = q * kThreads + threadIdx.x" "quad = q + kQuads * threadIdx.x"
           "lut_quantize/scales-*-cancelling")
