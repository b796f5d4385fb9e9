add_mutant(routing_tie_to_higher_id ops/routing/routing.hip ops/routing/route_kernel.h
           "own.keys[e] > key" "own.keys[e] >= key" "route/*-tied")
