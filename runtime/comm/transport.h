/* Carries a program's transfers: over MPI for a CPU, and over NCCL for a GPU. */
#ifndef DSC_RUNTIME_COMM_TRANSPORT_H
#define DSC_RUNTIME_COMM_TRANSPORT_H

#include "runtime/comm/transfer.h"

/* All ranks call this. It connects every group that any rank's program uses, and gives NULL if there is none. */
dsc_status dsc_transport_open(dsc_arena *arena, const dsc_transport_options *options, dsc_transport **transport,
                              dsc_error *err);
/* Gives false if transfers are unfinished. They may still touch the transport and their buffers, so free neither. */
bool dsc_transport_close(dsc_transport *transport);
int64_t dsc_transport_bytes(const dsc_transport *transport);

dsc_status dsc_transport_start(dsc_transport *transport, const dsc_transfer *transfer, dsc_error *err);
/* Holds the compute stream until no transfer has this operand 0. */
dsc_status dsc_transport_wait(dsc_transport *transport, dsc_address to, dsc_error *err);
/* Call it between kernels. It moves transfers on, and fails if another rank has. */
dsc_status dsc_transport_poll(dsc_transport *transport, const char *operation, dsc_error *err);
/* The host waits, with the timeout, for the compute stream. */
dsc_status dsc_transport_wait_for_compute(dsc_transport *transport, dsc_error *err);
/* The host waits for every stream. */
dsc_status dsc_transport_drain(dsc_transport *transport, dsc_error *err);

#endif
