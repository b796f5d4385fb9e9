add_mutant(argsort_ties_to_the_later_group ops/tensor/tensor.hip ops/tensor/argsort_kernel.h
           "group < own_group" "group > own_group" "argsort/bf16-ties")
