cp tests/build/consumer/exact_bits.c main.c
