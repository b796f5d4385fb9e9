cp hip/runtime/tuning/measured/sm_90.tuning mine.tuning
