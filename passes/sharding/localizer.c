#include "passes/sharding/localizer.h"

dsc_status dsc_localizer_start(dsc_localizer *l, dsc_graph *graph, const dsc_pass_options *options, bool is_final,
                               dsc_arena *scratch, dsc_error *err) {
    *l = (dsc_localizer){.layout = &options->layout, .explains = options->explains, .is_final = is_final};
    return dsc_rewrite_start(&l->r, graph, scratch, err);
}

dsc_type dsc_block_type(const dsc_layout *layout, const dsc_type *global) {
    dsc_type type = *global;
    type.sharding = (dsc_sharding){0};
    for (int dim = 0; dim < type.rank; dim++)
        if (global->sharding.dims[dim].by[0]) type.dims[dim] /= dsc_split_parts(layout, global->sharding.dims[dim]);
    return type;
}

dsc_type dsc_local_type(const dsc_layout *layout, const dsc_type *global) {
    const dsc_type type = dsc_block_type(layout, global);
    if (!global->sharding.flat) return type;
    return DSC_TYPE(type.dtype,
                    dsc_shard_length(dsc_type_elements(&type), dsc_group_size(layout, global->sharding.flat)));
}

dsc_node *dsc_rank_index(dsc_localizer *l, dsc_group group) {
    dsc_builder *b = &l->r.b;
    if (l->indices[group]) return l->indices[group];
    const dsc_site here = b->site;
    const bool is_pipelined = l->is_final && dsc_layout_stages(l->layout) > 1;
    b->site = (dsc_site){DSC_PHASE_SETUP, "", here.loc, .stage = is_pipelined ? DSC_EVERY_STAGE : 0};
    const char *name = dsc_builder_text(b, "rank.%s", dsc_group_str(group).text);
    l->indices[group] = dsc_build(
        b, &(dsc_node_request){DSC_OP_INPUT,
                               DSC_ATTRS({DSC_ATTR_NAME, .text = name}, {DSC_ATTR_ROLE, .integer = DSC_ROLE_RANK},
                                         {DSC_ATTR_GROUP, .integer = group}),
                               .type = DSC_SCALAR(DSC_I32)});
    b->site = here;
    return l->indices[group];
}
