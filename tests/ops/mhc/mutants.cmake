add_mutant(mhc_transposed_comb ops/mhc/mhc_post.hip ops/mhc/generic_kernels.h
           "(token * n + i) * n + j" "(token * n + j) * n + i" "mhc_post/*-t5-*")
add_mutant(mhc_other_order ops/mhc/mhc_pre.hip ops/mhc/slice_sums.h
           "const int k = link % kRunColumns" "const int k = 3 - link % kRunColumns" "mhc_pre/*-t5-*")
add_mutant(mhc_unawaited_copy ops/mhc/mhc_post_pre.hip ops/mhc/project_kernel.h
           "copies_.wait()" "" "mhc_post_pre/*-t5-*")
