/// A kernel's view of a tensor that may hold float32 or bfloat16. Arithmetic is float32 either way.
/// Include cuda/kernel.h for it.
///
///     KnFloats x = kn_floats(tensor);       // on the host, and passed to the kernel by value
///     kn_put(x, i, kn_get(x, i) + 1);       // in the kernel; i counts elements, not bytes
#pragma once

typedef struct {
    void *data; ///< the element whose indices are all 0
    bool bf16;
} KnFloats;

/// Eight neighbouring elements.
typedef struct {
    float at[8];
} KnEight;

/// `data` is NULL if t is. Fails for a dtype other than those two.
static inline KnFloats kn_floats(const KnTensor *t) {
    KnFloats view = {NULL, t && t->dtype == KN_BFLOAT16};
    if (t && !view.bf16)
        kn_require_dtype("floats", "the tensor", t->dtype, KN_FLOAT32);
    if (t)
        view.data = (char *)t->storage->data + t->offset * (view.bf16 ? 2 : 4);
    return view;
}

/// The two bfloat16 in a word. The low one comes first in memory.
static __device__ __forceinline__ float kn_low_bf16(uint32_t pair) {
    return __uint_as_float(pair << 16);
}

static __device__ __forceinline__ float kn_high_bf16(uint32_t pair) {
    return __uint_as_float(pair & 0xffff0000U);
}

/// The bits of the nearest bfloat16, and at a tie of the even one.
static __device__ __forceinline__ uint32_t kn_round_bf16(float x) {
    uint32_t bits = __float_as_uint(x);
    return x != x ? 0x7fffU : (bits + 0x7fffU + (bits >> 16 & 1)) >> 16;
}

/// Two floats, rounded likewise, in one word.
static __device__ __forceinline__ uint32_t kn_pack_bf16(float low, float high) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    uint32_t pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
#else
    return kn_round_bf16(low) | kn_round_bf16(high) << 16;
#endif
}

static __device__ __forceinline__ float kn_get(KnFloats x, int64_t i) {
    return x.bf16 ? kn_low_bf16(((const uint16_t *)x.data)[i]) : ((const float *)x.data)[i];
}

static __device__ __forceinline__ void kn_put(KnFloats x, int64_t i, float value) {
    if (x.bf16)
        ((uint16_t *)x.data)[i] = (uint16_t)kn_pack_bf16(value, 0);
    else
        ((float *)x.data)[i] = value;
}

/// Elements i to i + 7, in accesses of 16 bytes. Element i's address must be a multiple of 16.
static __device__ __forceinline__ KnEight kn_get8(KnFloats x, int64_t i) {
    if (x.bf16) {
        uint4 v = *(const uint4 *)((const uint16_t *)x.data + i);
        KnEight wide = {{kn_low_bf16(v.x), kn_high_bf16(v.x), kn_low_bf16(v.y), kn_high_bf16(v.y),
                         kn_low_bf16(v.z), kn_high_bf16(v.z), kn_low_bf16(v.w), kn_high_bf16(v.w)}};
        return wide;
    }
    const float4 *from = (const float4 *)((const float *)x.data + i);
    float4 a = from[0], b = from[1];
    KnEight both = {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
    return both;
}

static __device__ __forceinline__ void kn_put8(KnFloats x, int64_t i, KnEight v) {
    if (x.bf16) {
        *(uint4 *)((uint16_t *)x.data + i) =
            make_uint4(kn_pack_bf16(v.at[0], v.at[1]), kn_pack_bf16(v.at[2], v.at[3]),
                       kn_pack_bf16(v.at[4], v.at[5]), kn_pack_bf16(v.at[6], v.at[7]));
        return;
    }
    float4 *to = (float4 *)((float *)x.data + i);
    to[0] = make_float4(v.at[0], v.at[1], v.at[2], v.at[3]);
    to[1] = make_float4(v.at[4], v.at[5], v.at[6], v.at[7]);
}
