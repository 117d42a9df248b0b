#include "runtime/comm/nccl_communicators.h"

#include "ir/support/arena.h"
#include "runtime/comm/deadline.h"
#include "runtime/comm/watchdog.h"

/* A process has one world. */
static struct {
    dsc_nccl nccl;
    dsc_arena arena;
    DSC_LIST(dsc_nccl_comm) comms; /* oldest first, which is the same order on every rank */
} all;

/* The aborts form a group, since freeing one communicator's memory waits for the kernels of the others. No result is
 * checked: the run's outcome is settled. */
static void end_communicators(bool is_clean) {
    if (!all.comms.count) return;
    dsc_deadline_set(DSC_SHORTEST_DEADLINE_SECONDS, "ending NCCL");
    if (!is_clean) all.nccl.ncclGroupStart();
    for (size_t i = 0; i < all.comms.count; i++)
        if (all.comms.items[i]) (is_clean ? all.nccl.ncclCommDestroy : all.nccl.ncclCommAbort)(all.comms.items[i]);
    if (!is_clean) all.nccl.ncclGroupEnd();
    dsc_deadline_clear();
    dsc_arena_release(&all.arena);
    all.comms.items = NULL;
    all.comms.count = all.comms.capacity = 0;
}

dsc_nccl_comm *dsc_nccl_add_communicator(dsc_world *world, const dsc_nccl *nccl) {
    all.nccl = *nccl;
    world->end_communicators = end_communicators;
    return DSC_PUSH(&all.arena, all.comms, NULL) ? &all.comms.items[all.comms.count - 1] : NULL;
}
