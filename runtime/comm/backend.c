#include "runtime/comm/backend.h"

bool dsc_is_reduction(dsc_instruction_kind kind) { return kind == DSC_ALL_REDUCE || kind == DSC_REDUCE_SCATTER; }

static dsc_address advanced(dsc_address address, int64_t bytes) { return address + (dsc_address)bytes; }

dsc_peer_segment dsc_transfer_segment(const dsc_transfer *transfer, int64_t member) {
    const dsc_instruction *instruction = transfer->instruction;
    const dsc_address to = transfer->to, from = transfer->from;
    const int64_t count = instruction->count, shard_bytes = count * dsc_dtype_bytes(instruction->dtype);
    switch (instruction->kind) {
    case DSC_SEND: return (dsc_peer_segment){.from = to, .sent = member == instruction->peer ? count : 0};
    case DSC_RECEIVE: return (dsc_peer_segment){.to = to, .received = member == instruction->peer ? count : 0};
    case DSC_ALL_REDUCE: return (dsc_peer_segment){to, to, shard_bytes, shard_bytes};
    case DSC_REDUCE_SCATTER:
        return (dsc_peer_segment){to, advanced(from, member * shard_bytes), shard_bytes, shard_bytes};
    case DSC_ALL_GATHER: return (dsc_peer_segment){advanced(to, member * shard_bytes), from, shard_bytes, shard_bytes};
    case DSC_ALL_TO_ALL:
        return (dsc_peer_segment){advanced(to, member * shard_bytes), advanced(from, member * shard_bytes), shard_bytes,
                                  shard_bytes};
    default: break;
    }
    const int32_t *in = transfer->to_rows + member, *out = transfer->from_rows + member;
    return (dsc_peer_segment){advanced(to, in[0] * count), advanced(from, out[0] * count), (in[1] - in[0]) * count,
                              (out[1] - out[0]) * count};
}

static bool joins(const dsc_transport *transport, dsc_group group) {
    const dsc_layout *layout = &transport->program->layout;
    const bool is_own_mirror = 2 * dsc_pipeline_rank(layout, transport->rank) + 1 == layout->pp;
    return !(group & DSC_GROUP_MIRROR) || !is_own_mirror;
}

MPI_Comm dsc_split_world(const dsc_transport *transport, dsc_group group) {
    const dsc_layout *layout = &transport->program->layout;
    MPI_Comm members = MPI_COMM_NULL;
    const int first = (int)dsc_group_member(layout, group, transport->rank, 0);
    MPI_Comm_split(transport->options.world->work, joins(transport, group) ? first : MPI_UNDEFINED,
                   (int)transport->rank, &members);
    return members;
}

bool dsc_transport_links(const dsc_transport *transport, dsc_group communicator, dsc_instruction_kind way,
                         int64_t member) {
    const dsc_program *program = transport->program;
    for (size_t f = 0; f < dsc_program_function_count(program); f++)
        for (size_t i = 0; i < dsc_program_function(program, f)->count; i++) {
            const dsc_instruction *item = &dsc_program_function(program, f)->items[i];
            const bool is_linked = dsc_is_all_to_all(item->kind) || (item->kind == way && item->peer == member);
            if (is_linked && transport->communicators.of[item->group] == communicator) return true;
        }
    return false;
}
