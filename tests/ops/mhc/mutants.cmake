add_mutant(mhc_transposed_comb ops/mhc/mhc.hip ops/mhc/generic_kernels.h
           "(token * n + i) * n + j" "(token * n + j) * n + i" "mhc_post/*-t5-*")
add_mutant(mhc_other_order ops/mhc/mhc.hip ops/mhc/slice_sums.h
           "const int k = link % kRunColumns" "const int k = 3 - link % kRunColumns" "mhc_pre/*-t5-*")
add_mutant(mhc_unawaited_copy ops/mhc/mhc.hip device/pipeline.h
           "wait<kAhead - 1>" "wait<kAhead>" "mhc_post_pre/*-t5-*")
