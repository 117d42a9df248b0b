/* Dense and grouped matmuls in FP8 and BF16. One persistent block runs on each multiprocessor, and takes tiles of
 * 128 x DSC_TILE_N. Edges need no code: TMA loads zeros outside a tensor and drops stores outside it.
 *
 * Expects dsc_define_matmul, dsc_emit_pair_epilogue, and:
 *   DSC_A_TRANSPOSED, DSC_B_TRANSPOSED   BF16 only: K is not the operand's contiguous axis
 *   DSC_TILE_N         128, 192 or 256
 *   DSC_SLOTS          2 KB output buffers for each warp; the rest of DSC_SHARED_BYTES becomes stages
 *   DSC_BAND           tile rows walked together, so that their A stays in L2 while B streams by
 *   DSC_ARGUMENT_BYTES */
#include "codegen/templates/cuda/hopper/gemm_load.cuh"
#include "codegen/templates/cuda/hopper/gemm_multiply.cuh"
#include "codegen/templates/cuda/hopper/gemm_store.cuh"

static_assert(sizeof(Arguments) == DSC_ARGUMENT_BYTES, "the emitter fills another struct");

DSC_INLINE void consume(const Arguments &args, Shared &shared, int warp) {
    /* Without `uniform`, ptxas derives the descriptors again inside the K loop. */
    const Panels panels = {(u32)uniform(operand(shared.operands[0].a[warp / 4], PANEL_BYTES)),
                           (u32)uniform(operand(shared.operands[0].b, PANEL_BYTES))};
    Ring ring;
    u32 next_slot = 0;
    for_each_tile(group_offsets(args), [&](const Tile &tile) {
        Sums sums = {};
        if (!VISITS_EMPTY_GROUPS || tile.k_steps > 0) multiply_tile(sums, shared, panels, ring, tile.k_steps, warp);
        if (DSC_MAY_OVERWRITE && tile.k_steps == 0 && DSC_ADDS(args.operands.at)) return;
        if (tile.stored) store_tile(args, shared, tile, sums, warp, next_slot);
    });
    stores_wait_read<0>(); /* shared memory must outlive the stores that read it */
}

extern "C" __global__ void CLUSTER_OF_TWO __launch_bounds__(THREADS, 1)
    hopper_gemm(const __grid_constant__ Arguments args) {
    DSC_DYNAMIC_SHARED(memory);
    Shared &shared = *(Shared *)shared_pointer(uniform(shared_address(memory)));
    const int warp = uniform(threadIdx.x / 32);

    if (threadIdx.x < STAGES) {
        barrier_init(shared.full[threadIdx.x], 1);
        barrier_init(shared.empty[threadIdx.x], CONSUMER_WARPS * CLUSTER);
        fence_barrier_init();
    }
    __syncthreads();
    cluster_sync(); /* neither block may signal the other's barriers before they exist */

    /* The block starts with 168 registers a thread; 40 + 2 x 232 is the same total. */
    if (warp >= CONSUMER_WARPS) {
        shrink_registers<40>();
        if (warp == CONSUMER_WARPS && elected()) produce(args, shared);
    } else {
        grow_registers<232>();
        consume(args, shared, warp);
    }
}
