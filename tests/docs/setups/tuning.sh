cp hip/tuning/measured/sm_90.tuning mine.tuning
