/* The choice of tiles and of their order. It affects only speed. */
#ifndef DSC_CODEGEN_CUDA_HOPPER_TILES_H
#define DSC_CODEGEN_CUDA_HOPPER_TILES_H

#include "codegen/cuda/hopper/variants.h"

enum { DSC_GEMM_TILE_M = 128, DSC_GEMM_CLUSTER = 2, DSC_GEMM_WIDTH_COUNT = 3 };
enum { DSC_ATTENTION_TILE = 128, DSC_ATTENTION_STEP = 64 };

typedef struct {
    int64_t head_group; /* heads walked together; it divides their number */
    int64_t ring;       /* heads whose dQ sums exist at once */
} dsc_attention_tiles;

typedef struct {
    int items[DSC_GEMM_WIDTH_COUNT], count;
} dsc_gemm_widths;

/* First the tile width that is modelled as fastest, with `comm_sms` multiprocessors left to transfers. Then those that
 * come so close that only a measurement can tell. */
dsc_gemm_widths dsc_choose_gemm_widths(dsc_gemm_operands operands, const dsc_matmul_shape *shape, int comm_sms);
dsc_gemm_tiles dsc_choose_gemm_tiles(dsc_gemm_operands operands, const dsc_matmul_shape *shape, int width);
dsc_attention_tiles dsc_choose_attention_tiles(const dsc_attention_shape *shape);

#endif
