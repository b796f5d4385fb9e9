add_mutant(mhc_transposed_comb mhc/mhc_post.hip mhc/generic_kernels.h
           "(token * n + i) * n + j" "(token * n + j) * n + i" "mhc_post/*-t5-*")
add_mutant(mhc_other_order mhc/mhc_pre.hip mhc/slice_sums.h
           "const int k = link % kRunColumns" "const int k = 3 - link % kRunColumns" "mhc_pre/*-t5-*")
add_mutant(mhc_unawaited_copy mhc/mhc_post_pre.hip mhc/project_kernel.h
           "copies_.wait()" "" "mhc_post_pre/*-t5-*")
