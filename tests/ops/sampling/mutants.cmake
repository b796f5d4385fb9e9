add_mutant(sampling_lost_carry ops/sampling/sampling.hip ops/sampling/summary.h
           "(mass + before) >> 32" "mass >> 32" "log_softmax/*-v66000-*")
add_mutant(sampling_reversed_queue ops/sampling/sampling.hip ops/sampling/search.h
           "few_ranks[i] < rank" "few_ranks[i] > rank" "sample/*-tied-top-k")
