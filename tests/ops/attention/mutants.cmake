add_mutant(masked_key_with_mass ops/attention/attention.hip ops/attention/softmax.h
           "if (!sees_all_) mask_with(0);" "" "attention/special-d24")
