add_mutant(truncated_remainder ops/ngram/ngram.hip ops/ngram/hashes.h
           "modulus - 1 - remainder" "-1 - remainder" "bigram_hash/wrapping")
