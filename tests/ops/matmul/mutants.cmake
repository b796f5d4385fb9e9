# It changes only the order of an f32 sum.
add_mutant(segments_in_a_chain ops/matmul/matmul_combine.hip device/trees.h
           "pair + (term(2) + term(3))" "pair + term(2) + term(3)" "matmul_combine/*")
add_mutant(early_stage ops/matmul/lut_matmul.hip ops/matmul/strip.h
           "__syncthreads()" "" "lut_matmul/nf4-b64-m16-*")
add_mutant(unawaited_product ops/matmul/lut_matmul.hip device/tiles.h
           "unit_.wait()" "" "lut_matmul/nf4-b64-m16-*" sim32)
