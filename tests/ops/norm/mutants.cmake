add_mutant(unfused_squares ops/norm/norm.hip ops/norm/kernel.h "numerics::squares_of_run(run.at)"
           "[&] { float sum = 0; for (float x : run.at) sum += x * x; return sum; }()"
           "rms_norm/f32-heads-h8")
