add_mutant(unfused_squares ops/norm/norm.hip numerics/norm.h
           "__builtin_fmaf(run[k], run[k], sum)" "run[k] * run[k] + sum" "rms_norm/f32-h576-large-mean")
