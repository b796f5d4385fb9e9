add_mutant(truncated_remainder ngram/ngram.hip ngram/hashes.h
           "modulus - 1 - remainder" "-1 - remainder" "bigram_hash/wrapping")
