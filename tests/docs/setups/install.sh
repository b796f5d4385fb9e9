cp tests/package/consumer/exact_bits.c main.c
