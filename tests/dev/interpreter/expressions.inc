/* Follows launcher.py's prologue, and a macro EXPRESSIONS that wraps each one in KEEP. */
typedef unsigned short u16;
typedef unsigned long u64;
typedef long i64;
typedef short Shorts __attribute__((ext_vector_type(2)));
typedef _Float16 Halves __attribute__((ext_vector_type(2)));
typedef float Floats __attribute__((ext_vector_type(2)));

#define MIN __builtin_elementwise_min
#define MAX __builtin_elementwise_max
#define BITS(Type, value)    \
  (((union {                 \
     __typeof__(value) from; \
     Type to;                \
   }){value})                \
       .to)
#define INLINE static inline __attribute__((always_inline, overloadable, unused))

/* All NaNs count as one. */
INLINE u64 bits(float x) { return x != x ? 1 : BITS(u32, x); }
INLINE u64 bits(double x) { return x != x ? 1 : BITS(u64, x); }
INLINE u64 bits(_Float16 x) { return x != x ? 1 : BITS(u16, x); }
INLINE u64 bits(__bf16 x) { return x != x ? 1 : BITS(u16, x); }
INLINE u64 bits(Halves x) { return bits(x.x) | bits(x.y) << 16; }
INLINE u64 bits(Floats x) { return bits(x.x) | bits(x.y) << 32; }
INLINE u64 bits(Shorts x) { return BITS(u32, x); }
INLINE u64 bits(u16 x) { return x; }
INLINE u64 bits(int x) { return x; }
INLINE u64 bits(u32 x) { return x; }
INLINE u64 bits(i64 x) { return x; }
INLINE u64 bits(u64 x) { return x; }

/* The barrier keeps few results alive at once. */
#define KEEP(...)             \
  *out++ = bits(__VA_ARGS__); \
  __asm__ volatile("" ::: "memory");

INLINE void evaluate(const u32* in, u64* out) {
  const u32 a = in[0], b = in[1], c = in[2];
  const int i = a, j = b, k = c;
  const u64 p = a | (u64)b << 32, q = c | (u64)in[3] << 32;
  const i64 m = p, n = q;
  const u16 s = a, t = b >> 16;
  const short d = s, e = t;
  const float x = BITS(float, a), y = BITS(float, b), z = BITS(float, c);
  const _Float16 g = BITS(_Float16, s), h = BITS(_Float16, t);
  EXPRESSIONS
}

#ifdef __AMDGPU__
KERNEL in_lanes(Words in, Words out) {
  const u32 row = BLOCK * 64 + THREAD;
  evaluate((const u32*)in + 4 * row, (u64*)out + COUNT * row);
}

/* Values that a whole wave shares go to the scalar unit. */
KERNEL in_scalars(Words in, Words out) {
  evaluate((const u32*)in + 4 * BLOCK, (u64*)out + COUNT * BLOCK);
}
#else
void on_host(const u32* in, u64* out, int rows) {
  for (int row = 0; row < rows; ++row) evaluate(in + 4 * row, out + COUNT * row);
}
#endif
