#include "runtime/comm/carrier.h"

bool dsc_is_reduction(dsc_instruction_kind kind) { return kind == DSC_ALL_REDUCE || kind == DSC_REDUCE_SCATTER; }

static dsc_address advanced(dsc_address address, int64_t bytes) { return address + (dsc_address)bytes; }

dsc_leg dsc_transfer_leg(const dsc_transfer *transfer, int64_t member) {
    const dsc_instruction *instruction = transfer->instruction;
    const dsc_address to = transfer->to, from = transfer->from;
    const int64_t count = instruction->count, run = count * dsc_dtype_bytes(instruction->dtype);
    switch (instruction->kind) {
    case DSC_SEND: return (dsc_leg){.from = to, .sent = member == instruction->peer ? count : 0};
    case DSC_RECEIVE: return (dsc_leg){.to = to, .received = member == instruction->peer ? count : 0};
    case DSC_ALL_REDUCE: return (dsc_leg){to, to, run, run};
    case DSC_REDUCE_SCATTER: return (dsc_leg){to, advanced(from, member * run), run, run};
    case DSC_ALL_GATHER: return (dsc_leg){advanced(to, member * run), from, run, run};
    default: break;
    }
    const int32_t *in = transfer->to_rows + member, *out = transfer->from_rows + member;
    return (dsc_leg){advanced(to, in[0] * count), advanced(from, out[0] * count), (in[1] - in[0]) * count,
                     (out[1] - out[0]) * count};
}

static bool joins(const dsc_transport *transport, dsc_group group) {
    const dsc_layout *layout = &transport->program->layout;
    const bool is_mirrored = group == DSC_GROUP_DATA_MIRRORED || group == DSC_GROUP_EXPERT_MIRRORED;
    const bool is_own_mirror = 2 * dsc_pipeline_rank(layout, transport->rank) + 1 == layout->pp;
    return !is_mirrored || !is_own_mirror;
}

MPI_Comm dsc_split_world(const dsc_transport *transport, dsc_group group) {
    const dsc_layout *layout = &transport->program->layout;
    MPI_Comm members = MPI_COMM_NULL;
    if (!transport->uses[group] || !transport->options.world) return members;
    const int first = (int)dsc_group_member(layout, group, transport->rank, 0);
    MPI_Comm_split(transport->options.world->work, joins(transport, group) ? first : MPI_UNDEFINED,
                   (int)transport->rank, &members);
    return members;
}

bool dsc_transport_links(const dsc_transport *transport, dsc_group group, dsc_instruction_kind way, int64_t member) {
    const dsc_program *program = transport->program;
    for (size_t f = 0; f < dsc_program_function_count(program); f++)
        for (size_t i = 0; i < dsc_program_function(program, f)->count; i++) {
            const dsc_instruction *item = &dsc_program_function(program, f)->items[i];
            const bool is_with_all = item->kind == DSC_EXCHANGE || item->kind == DSC_RETURN;
            if (item->group == group && (is_with_all || (item->kind == way && item->peer == member))) return true;
        }
    return false;
}
