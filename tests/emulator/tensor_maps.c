/* cuTensorMapEncodeTiled, with the requirements that cuda.h lists for it. */
#include "tests/emulator/driver.h"
#include "tests/emulator/memory.h"

#include <string.h>

_Static_assert(sizeof(emulator_tensor_map) <= DSC_CU_TENSOR_MAP_BYTES, "the parameters must fit in a map");

static unsigned element_bytes(unsigned type) {
    switch (type) {
    case DSC_CU_TENSOR_MAP_DATA_TYPE_UINT8: return 1;
    case DSC_CU_TENSOR_MAP_DATA_TYPE_BFLOAT16: return 2;
    case DSC_CU_TENSOR_MAP_DATA_TYPE_INT32:
    case DSC_CU_TENSOR_MAP_DATA_TYPE_FLOAT32: return 4;
    case DSC_CU_TENSOR_MAP_DATA_TYPE_INT64: return 8;
    default: return 0;
    }
}

static dsc_cu_result check(const emulator_tensor_map *map) {
    unsigned long long extent = map->stride_bytes[0];
    for (unsigned i = 0; i < map->rank; i++) {
        const unsigned long long stride = map->stride_bytes[i];
        EMULATOR_REQUIRE(map->sizes[i] >= 1 && map->sizes[i] <= 1ULL << 32, "size %u is %llu", i, map->sizes[i]);
        EMULATOR_REQUIRE(map->box[i] >= 1 && map->box[i] <= 256, "box side %u is %u, not 1 to 256", i, map->box[i]);
        EMULATOR_REQUIRE(i == 0 || (stride % 16 == 0 && stride < 1ULL << 40),
                         "stride %u is %llu bytes, not a multiple of 16 under 2^40", i, stride);
        extent += (map->sizes[i] - 1) * stride;
    }
    const unsigned long long row = map->box[0] * map->stride_bytes[0];
    EMULATOR_REQUIRE(row % 16 == 0, "a row of the box is %llu bytes, not a multiple of 16", row);
    EMULATOR_REQUIRE(!map->swizzle_bytes || row <= map->swizzle_bytes, "a row of the box is wider than the swizzle");
    EMULATOR_REQUIRE((uintptr_t)map->address % 16 == 0, "the tensor is not aligned to 16 bytes");
    EMULATOR_REQUIRE(emulator_is_device_memory(map->address, extent), "the tensor is not within an allocation");
    return DSC_CUDA_SUCCESS;
}

dsc_cu_result cuTensorMapEncodeTiled(dsc_cu_tensor_map map, unsigned type, uint32_t rank, void *address,
                                     const uint64_t *sizes, const uint64_t *stride_bytes, const uint32_t *box,
                                     const uint32_t *steps, unsigned interleave, unsigned swizzle, unsigned promotion,
                                     unsigned fill) {
    EMULATOR_ENTER();
    EMULATOR_REQUIRE(emulator_capability() >= 90, "tensor maps need compute capability 9.0");
    EMULATOR_REQUIRE((uintptr_t)map % DSC_CU_TENSOR_MAP_ALIGNMENT == 0, "the map is not aligned to 64 bytes");
    EMULATOR_REQUIRE(element_bytes(type) && rank >= 1 && rank <= 5, "type %u at rank %u is unknown", type, rank);
    EMULATOR_REQUIRE(swizzle <= DSC_CU_TENSOR_MAP_SWIZZLE_128B && promotion <= DSC_CU_TENSOR_MAP_L2_PROMOTION_L2_256B &&
                         interleave == DSC_CU_TENSOR_MAP_INTERLEAVE_NONE &&
                         fill == DSC_CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
                     "the emulator lacks this swizzle, promotion, interleave or fill");
    emulator_tensor_map made = {.address = address, .rank = rank, .type = type};
    made.swizzle_bytes = swizzle ? 16u << swizzle : 0;
    for (uint32_t i = 0; i < DSC_COUNT(made.sizes); i++) {
        EMULATOR_REQUIRE(i >= rank || steps[i] == 1, "the emulator lacks element strides");
        made.sizes[i] = i < rank ? sizes[i] : 1;
        made.box[i] = i < rank ? box[i] : 1;
        made.stride_bytes[i] = i == 0 ? element_bytes(type) : i < rank ? stride_bytes[i - 1] : 0;
    }
    memcpy(map, &made, sizeof made);
    return check(&made);
}
