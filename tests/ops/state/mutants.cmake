add_mutant(unordered_moves ops/state/state.hip ops/state/plan.h
           "rows_[move.to].waiting_readers > 0" "false" "state_plan/ring-in-place")
