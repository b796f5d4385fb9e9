// C++ wrappers over ngram.h.
#pragma once

#include "isobit/core.hpp"
#include "isobit/ngram.h"

namespace isobit {

inline void bigram_hash(const Context& context, const isobit_bigram_hash_args& args,
                        isobit_stream stream = nullptr) {
  call(isobit_bigram_hash, context, args, stream);
}

inline void ngram_hash(const Context& context, const isobit_ngram_hash_args& args,
                       isobit_stream stream = nullptr) {
  call(isobit_ngram_hash, context, args, stream);
}

inline void bigram_embed(const Context& context, const isobit_bigram_embed_args& args,
                         isobit_stream stream = nullptr) {
  call(isobit_bigram_embed, context, args, stream);
}

inline void ngram_embed(const Context& context, const isobit_ngram_embed_args& args,
                        isobit_stream stream = nullptr) {
  call(isobit_ngram_embed, context, args, stream);
}

inline void ngram_commit(const Context& context, const isobit_ngram_commit_args& args,
                         isobit_stream stream = nullptr) {
  call(isobit_ngram_commit, context, args, stream);
}

inline void engram_moduli(isobit_engram_moduli_args args) {
  args.struct_size = sizeof args;
  check(isobit_engram_moduli(&args));
}

}  // namespace isobit
