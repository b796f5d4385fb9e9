add_mutant(unfinished_transpose ops/gptq/gptq_dequantize.hip ops/gptq/tile_kernel.h
           "__syncthreads()" "" "gptq_dequantize/*-nk-*-special")
add_mutant(carried_zero_point ops/gptq/gptq_dequantize.hip ops/gptq/tiles.h
           "tops = weight.zero_field_tops" "tops = 0" "gptq_dequantize/v1-4bit-*-special")
