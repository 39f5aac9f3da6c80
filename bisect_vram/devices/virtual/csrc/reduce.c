/* The arithmetic of NCCL's reductions. A long double holds every 64-bit integer exactly. */
#include "nccl.h"

size_t width_of(DataType type) {
    static const size_t widths[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2};
    return type <= BF16 ? widths[type] : 1;
}

typedef union {
    float number;
    uint32_t bits;
} Float;

/* Scaling by 2^112 turns a half's exponent into a float's, subnormal numbers included. */
static float from_half(uint16_t half) {
    Float value = {.bits = (half & 0x7fffu) << 13};
    if ((half & 0x7c00) == 0x7c00) value.bits |= 0x7f800000;
    else value.number *= 0x1p112f;
    return half & 0x8000 ? -value.number : value.number;
}

static uint16_t round_off(uint32_t bits, int dropped) {
    return (bits + (1u << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

static uint16_t to_half(float number) {
    uint16_t sign = (Float){number}.bits >> 16 & 0x8000;
    float magnitude = sign ? -number : number;
    if (number != number) return 0x7e00;
    return sign | (magnitude >= 65520 ? 0x7c00 : round_off((Float){magnitude * 0x1p-112f}.bits, 13));
}

static long double load(const void *data, size_t i, DataType type) {
    switch (type) {
    case I8: return ((const int8_t *)data)[i];
    case I32: return ((const int32_t *)data)[i];
    case U32: return ((const uint32_t *)data)[i];
    case I64: return ((const int64_t *)data)[i];
    case U64: return ((const uint64_t *)data)[i];
    case F16: return from_half(((const uint16_t *)data)[i]);
    case BF16: return (Float){.bits = (uint32_t)((const uint16_t *)data)[i] << 16}.number;
    case F32: return ((const float *)data)[i];
    case F64: return ((const double *)data)[i];
    default: return ((const uint8_t *)data)[i];
    }
}

static void store(void *data, size_t i, DataType type, long double value) {
    switch (type) {
    case I32:
    case U32: ((uint32_t *)data)[i] = (int64_t)value; break;
    case I64: ((int64_t *)data)[i] = value; break;
    case U64: ((uint64_t *)data)[i] = value; break;
    case F16: ((uint16_t *)data)[i] = to_half(value); break;
    case BF16: ((uint16_t *)data)[i] = round_off((Float){value}.bits, 16); break;
    case F32: ((float *)data)[i] = value; break;
    case F64: ((double *)data)[i] = value; break;
    default: ((uint8_t *)data)[i] = (int64_t)value;
    }
}

static long double combine(long double a, long double b, Reduction reduction) {
    switch (reduction) {
    case PRODUCT: return a * b;
    case MAXIMUM: return a > b ? a : b;
    case MINIMUM: return a < b ? a : b;
    default: return a + b;
    }
}

/* `parts` holds `part_count` arrays of `count` elements, one after another. */
void reduce(void *result, const void *parts, int part_count, size_t count, DataType type, Reduction reduction) {
    for (size_t i = 0; i < count; i++) {
        long double value = load(parts, i, type);
        for (int part = 1; part < part_count; part++)
            value = combine(value, load(parts, part * count + i, type), reduction);
        store(result, i, type, reduction == AVERAGE ? value / part_count : value);
    }
}
