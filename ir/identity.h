/* What every listing, profile, trace and message calls a kernel.
 *
 * Fusion numbers the kernels of a graph, and each number is one launch in a program. Launches that compute the same
 * thing share a kernel, whose id is the lowest of their numbers. So `kernel 60` of the IR is kernel 60 everywhere. Ids
 * and names follow from the graph alone, and are the same on every target and every rank. */
#ifndef DSC_IR_IDENTITY_H
#define DSC_IR_IDENTITY_H

#include "ir/region.h"
#include "ir/support/file.h"
#include "ir/support/text.h"

typedef struct {
    char text[48];
} dsc_kernel_name;

/* The ops that say most about the kernel, as in fused_sum_rsqrt or matmul_add. It is not unique, and holds no word of
 * the user's, so it can stand in compiled text. */
dsc_kernel_name dsc_region_name(const dsc_region *region);

typedef struct {
    uint32_t id;
    bool is_on_slow_path; /* whose graph has numbers of its own */
    bool has_template;    /* else it is a fused loop */
    const char *name;
    const char *title; /* such as "kernel 60 fused_sum_rsqrt" */
    /* These cover all ranks, and hold nothing twice. The first of each belongs to the launch `id`. */
    DSC_LIST(uint32_t) launches;
    dsc_names scopes;
    DSC_LIST(dsc_loc) lines; /* of the blocks, and of the spec where it chose those; no columns */
} dsc_kernel_identity;

typedef struct {
    uint32_t number;
    const dsc_kernel_identity *kernel;
    dsc_loc line;   /* of its main op; the file may be NULL */
    dsc_loc caller; /* if that line is a shipped block's: the line of the user's spec that chose the block */
} dsc_launch_origin;

/* It points into no graph. */
typedef struct {
    DSC_LIST(dsc_kernel_identity) kernels; /* by rising id */
    DSC_LIST(dsc_launch_origin) launches;  /* launch n is items[n - 1] */
} dsc_kernel_identities;

dsc_status dsc_identify_kernels(dsc_arena *arena, const dsc_region_list *regions, bool is_slow_path,
                                dsc_kernel_identities *identities, dsc_error *err);
/* The same for a graph. There are none before fusion. */
dsc_status dsc_graph_identities(dsc_arena *arena, const dsc_graph *graph, dsc_kernel_identities *identities,
                                dsc_error *err);

/* The two steps of dsc_identify_kernels. `ids` has an entry for each region. */
dsc_status dsc_find_kernel_ids(const dsc_region_list *regions, uint32_t *ids, dsc_error *err);
dsc_status dsc_describe_kernels(dsc_arena *arena, const dsc_region_list *regions, const uint32_t *ids,
                                bool is_slow_path, dsc_kernel_identities *identities, dsc_error *err);

/* NULL if there is no such launch, as with NULL identities. */
const dsc_launch_origin *dsc_launch_origin_of(const dsc_kernel_identities *identities, uint32_t launch);

/* Appends "  # runs TITLE", a comment of IR text, if the launch is known. */
void dsc_comment_on_launch(const dsc_kernel_identities *identities, uint32_t launch, dsc_text *out);
/* These write control characters and backslashes as \xHH, so that a user's text stays on its line. */
void dsc_print_on_one_line(const char *text, dsc_text *out);
void dsc_print_spec_line(dsc_loc line, dsc_text *out); /* file:line, where the file is not NULL */
/* Appends ", at LINE, from CALLER", or as much of that as is known. */
void dsc_print_launch_lines(const dsc_launch_origin *origin, dsc_text *out);

#endif
