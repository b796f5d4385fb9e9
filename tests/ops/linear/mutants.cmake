add_mutant(ratio_that_can_tie ops/linear/linear.hip numerics/grid.h
           "0x1p48F) | 1)" "0x1p48F))" "linear/on-bound-f32-k384")
add_mutant(unawaited_gate ops/linear/linear.hip ops/linear/ring_group.h
           "platform::await(storage_.all_groups, meetings_++ & 1);" "" "linear/on-bound-f32-k384" sim32)
