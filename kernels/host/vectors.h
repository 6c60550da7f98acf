// Adds a vector of elements, of any of the three types, to a vector of floats.
// Converting halves one by one is many times slower than reading them.

#ifndef HEADROOM_KERNELS_HOST_VECTORS_H_
#define HEADROOM_KERNELS_HOST_VECTORS_H_

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "kernels/half.h"

namespace headroom::kernels {

struct PortableVectors {
  static constexpr int kLanes = 4;
  using Floats = float __attribute__((vector_size(16)));

  template <typename T>
  static void Add(const T* from, Floats& sum) {
    for (int i = 0; i < kLanes; ++i) sum[i] += static_cast<float>(from[i]);
  }
};

#ifdef __x86_64__
struct Avx2Vectors {
  static constexpr int kLanes = 8;
  using Floats = float __attribute__((vector_size(32)));

  [[gnu::target("avx2")]] static void Add(const float* from, Floats& sum) {
    sum += _mm256_loadu_ps(from);
  }
  [[gnu::target("avx2,f16c")]] static void Add(const Float16* from,
                                               Floats& sum) {
    sum += _mm256_cvtph_ps(_mm_loadu_si128(AsBits(from)));
  }
  [[gnu::target("avx2")]] static void Add(const Bfloat16* from, Floats& sum) {
    sum += _mm256_castsi256_ps(_mm256_slli_epi32(
        _mm256_cvtepu16_epi32(_mm_loadu_si128(AsBits(from))), 16));
  }
  template <typename Body>
  [[gnu::target("avx2,f16c"), gnu::flatten]] static void Run(Body body) {
    body(Avx2Vectors());
  }
  static const __m128i* AsBits(const void* from) {
    return static_cast<const __m128i*>(from);
  }
};

struct Avx512Vectors {
  static constexpr int kLanes = 16;
  using Floats = float __attribute__((vector_size(64)));

  [[gnu::target("avx512f")]] static void Add(const float* from, Floats& sum) {
    sum += _mm512_loadu_ps(from);
  }
  [[gnu::target("avx512f")]] static void Add(const Float16* from, Floats& sum) {
    sum += _mm512_cvtph_ps(_mm256_loadu_si256(AsBits(from)));
  }
  [[gnu::target("avx512f")]] static void Add(const Bfloat16* from,
                                             Floats& sum) {
    sum += _mm512_castsi512_ps(_mm512_slli_epi32(
        _mm512_cvtepu16_epi32(_mm256_loadu_si256(AsBits(from))), 16));
  }
  template <typename Body>
  [[gnu::target("avx512f"), gnu::flatten]] static void Run(Body body) {
    body(Avx512Vectors());
  }
  static const __m256i* AsBits(const void* from) {
    return static_cast<const __m256i*>(from);
  }
};
#endif

// Calls body(Vectors()), compiled for the widest that this processor has.
template <typename Body>
void WithWidestVectors(Body body) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return Avx512Vectors::Run(body);
  if (__builtin_cpu_supports("avx2")) return Avx2Vectors::Run(body);
#endif
  body(PortableVectors());
}

}  // namespace headroom::kernels

#endif  // HEADROOM_KERNELS_HOST_VECTORS_H_
