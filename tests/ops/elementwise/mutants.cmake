add_mutant(rounded_from_unrounded_y ops/elementwise/elementwise.hip ops/elementwise/kernel.h
           "device::as_stored(y, work.y.dtype)" "y" "activation/rounded-odd")
