add_mutant(contracted_nested_scale ops/lut/lut_dequantize.hip ops/lut/layouts.h
           "entry * scale + nested_offset" "__builtin_fmaf(entry, scale, nested_offset)"
           "lut_dequantize/*-nested256")
add_mutant(positive_zero_in_fp4 ops/lut/lut_dequantize.hip formats/lut_tables.h
           "-0.F" "0.F" "lut_dequantize/fp4-*")
add_mutant(dropped_barrier ops/lut/lut_dequantize.hip ops/lut/lookups.h
           "__syncthreads()" "" "lut_dequantize/table256-*")
