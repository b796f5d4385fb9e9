add_mutant(angle_short_of_pi ops/rope/rope.hip numerics/trigonometry.h
           "kThird = 0x1.ee59dap-50F" "kThird = 0" "rope/half-f32-partial")
