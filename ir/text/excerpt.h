/* A part of a module, for people to read: one scope, or one of each kind of layer. The manual calls it a view. */
#ifndef DSC_IR_TEXT_EXCERPT_H
#define DSC_IR_TEXT_EXCERPT_H

#include "ir/identity.h"
#include "ir/module.h"

/* It goes stale when a pass changes the module. */
typedef struct {
    const char *scope;  /* or NULL if layers are folded */
    const char *legend; /* lines of comment that say which layers are */
    bool *has_node;     /* by id */
    bool *has_kernel;   /* by the graph's kernel number, which is below kernel_limit */
    uint32_t *left_out; /* by that number too: how many of a kernel's nodes are not shown */
    size_t kernel_limit;
    bool *is_invariant;  /* by id; see dsc_find_layer_invariants */
    int64_t *stands_for; /* by layer: the equal layer that is shown in its place, or itself. NULL for a scope */
    size_t layer_count;
    /* The graph's. Whoever prints many excerpts of one graph can set this, so that each need not work them out. */
    const dsc_kernel_identities *kernels;
} dsc_excerpt;

/* Whether `scope` is `outer` or lies within it, as "layer7.moe" does in "layer7". */
bool dsc_scope_is_within(const char *scope, const char *outer);
/* A scope that no node is within is bad input. The message lists those that could stand in its place. */
dsc_status dsc_check_scope(const dsc_graph *graph, const char *scope, dsc_error *err);

/* The scope's nodes, with the others of their kernels unless those are both many and the most. It may be empty. */
dsc_status dsc_select_scope(dsc_arena *arena, const dsc_graph *graph, const char *scope, dsc_excerpt *excerpt,
                            dsc_error *err);
/* All but the layers that have the same ops, types and kernels as an earlier one. */
dsc_status dsc_fold_layers(dsc_arena *arena, const dsc_graph *graph, dsc_excerpt *excerpt, dsc_error *err);

/* What a printed line is about. */
typedef struct {
    size_t start, length; /* in the text, without the newline */
    const dsc_node *node; /* that the line defines, or declares as coming from outside; else NULL */
    uint32_t kernel;      /* the graph's kernel that the line is part of, or that it launches; else 0 */
    dsc_loc loc;          /* in the spec, of a node, its scope statement or its note; else its file is NULL */
} dsc_ir_line;

typedef DSC_LIST(dsc_ir_line) dsc_ir_lines;

/* Appends the text, and unless `lines` is NULL an entry for each line, in the text's arena. Values from outside come
 * first, then each phase, and then the instructions that run them. The parser refuses this text. Nodes have the notes
 * of fuse if that ran with the option `explains`. */
void dsc_excerpt_print(const dsc_module *module, const dsc_excerpt *excerpt, dsc_text *out, dsc_ir_lines *lines);
void dsc_excerpt_print_dot(const dsc_module *module, const dsc_excerpt *excerpt, dsc_text *out);

#endif
