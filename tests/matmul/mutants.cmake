# It changes only the order of an f32 sum.
add_mutant(segments_in_a_chain matmul/matmul_combine.hip matmul/output.h
           "pair + (term(2) + term(3))" "pair + term(2) + term(3)" "matmul_combine/*")
add_mutant(early_stage matmul/lut_matmul.hip matmul/strip.h
           "__syncthreads()" "" "lut_matmul/nf4-b64-m16-*")
