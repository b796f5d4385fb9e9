{"scale/f32", "dtype=f32 count=1000 factor=0.3"},
{"scale/f16", "dtype=f16 count=257 factor=-700"},
{"scale/bf16-misaligned", "dtype=bf16 count=999 factor=1e-38 misalign=1"},
