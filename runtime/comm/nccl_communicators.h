/* The process's NCCL communicators. They outlive their transport, because how one must end depends on how all the ranks
 * end: destroying it waits for its other members, and aborting it may cut off what it has sent. */
#ifndef DSC_RUNTIME_COMM_NCCL_COMMUNICATORS_H
#define DSC_RUNTIME_COMM_NCCL_COMMUNICATORS_H

#include "runtime/comm/nccl_api.h"
#include "runtime/comm/world.h"

/* Where to create a communicator that the world will end as the ranks leave. NULL if memory runs out. */
dsc_nccl_comm *dsc_nccl_add_communicator(dsc_world *world, const dsc_nccl *nccl);

#endif
