add_mutant(unfused_rotation ops/rope/rope.hip ops/rope/kernel.h
           "numerics::rotated_second(first, second, rotation)"
           "second * rotation.cos + first * rotation.sin" "rope/half-f32-partial")
