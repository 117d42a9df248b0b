/* The graph level of the IR: tensor ops in SSA form, in the order in which they run. */
#ifndef DSC_IR_GRAPH_H
#define DSC_IR_GRAPH_H

#include "ir/layout.h"
#include "ir/op.h"
#include "ir/phase.h"
#include "ir/role.h"
#include "ir/support/arena.h"

/* Outside the phases that repeat, a node may belong to several stages. It runs on each rank that holds one of them. */
enum { DSC_EVERY_STAGE = -1, DSC_END_STAGES = -2 };

typedef enum {
    DSC_SECTION_OTHER,       /* the head, the losses and the rest; in a pipeline, the last stage runs these */
    DSC_SECTION_FIRST_STAGE, /* the embedding */
    DSC_SECTION_LAYER,
    DSC_SECTION_MTP, /* a multi-token prediction module, which is numbered as a layer after the main ones */
} dsc_section;

/* The part of the model that a node computes, such as a layer's attention or one chunk of the loss. */
typedef struct {
    /* Tells blocks apart; 0 for none. Autodiff finishes one block of the loss before it starts the next, and recompute
     * saves what passes from one block to another. */
    uint32_t id;
    dsc_section section;
    int32_t layer;   /* in the two sections that have layers */
    int micro_batch; /* 0, or 1 for the second of the two that a generating phase may overlap */
} dsc_model_block;

/* Where a node belongs. Nodes derived from it inherit all of this. */
typedef struct {
    dsc_phase phase;
    const char *scope; /* a label for people, such as "layer7.moe"; never NULL */
    dsc_loc loc;
    int64_t stage; /* of the pipeline */
    dsc_model_block block;
    dsc_loc caller; /* where `loc` is in a shipped block: the place in the user's spec that chose that block */
} dsc_site;

struct dsc_node {
    dsc_op op;
    uint32_t id;     /* its index in the graph */
    uint32_t kernel; /* neighbours with the same number are fused; 0 before fusion, and for nodes that run no code */
    bool opens_loop; /* it starts a further loop of its kernel, which shares no value with those before */
    bool is_label_settled; /* see ir/labels.h */
    uint32_t input_count, attr_count;
    dsc_node **inputs;
    const dsc_attr *attrs;
    dsc_type type;
    dsc_site site;
    const char *label;   /* for people, or NULL. Any text will do: printing makes it valid and unique */
    const char *note;    /* why a pass left it as it is or made it, if the pass was asked; not part of IR text */
    const char *unfused; /* if fuse was asked: lines that say which kernels read it from memory, and why */
};

enum { DSC_MAX_NODES = 1 << 22 };

typedef DSC_LIST(dsc_node *) dsc_node_list;

typedef struct {
    dsc_arena *arena; /* owns the nodes */
    dsc_node_list nodes;
} dsc_graph;

enum { DSC_LABEL_LIMIT = 128 }; /* in IR text */

typedef struct {
    char text[DSC_LABEL_LIMIT + 2];
} dsc_label;

dsc_label dsc_node_label(const dsc_node *node);   /* %label or %id */
const char *dsc_node_name(const dsc_node *node);  /* of its op */
dsc_type_name dsc_type_str(const dsc_type *type); /* a ragged type names its route */
bool dsc_node_is(const dsc_node *node, unsigned any_of_flags);
const dsc_op_rules *dsc_node_rules(const dsc_node *node);

int64_t dsc_node_integer(const dsc_node *node, dsc_attr_key key); /* flags and enums too */
double dsc_node_real(const dsc_node *node, dsc_attr_key key);
const char *dsc_node_text(const dsc_node *node, dsc_attr_key key);
const dsc_type *dsc_node_shape(const dsc_node *node, dsc_attr_key key); /* or NULL */
dsc_group dsc_node_group(const dsc_node *node);
dsc_precision dsc_node_lowest(const dsc_node *node);
dsc_role dsc_node_role(const dsc_node *node); /* DSC_ROLE_COUNT unless it is named or an output */
/* Of the tensor of which the node is this rank's part: its own type, unless it has the attribute `whole`. */
dsc_type dsc_node_whole_type(const dsc_node *node);
/* Whether the sharding on its type is given, and does not follow from its operands. */
bool dsc_declares_sharding(const dsc_node *node);
int64_t dsc_node_layer(const dsc_node *node); /* or -1 */

/* Whether the node is a contiguous part of its input's memory; if so, where it starts in bytes. */
bool dsc_node_is_window(const dsc_node *node, int64_t *offset);

/* The buffer of which the node is a version: a state or parameter, after any in-place updates. Else the node. */
const dsc_node *dsc_node_origin(const dsc_node *node);
/* Whether an update in place may overwrite it, so that it cannot be read later than the graph reads it. */
bool dsc_node_is_mutable(const dsc_node *node);
/* Whether it is a version of a gradient or an accumulator, to which every micro-batch and every rank adds. */
bool dsc_holds_a_sum(const dsc_node *version);
/* Whether that phase comes after all of them have, so that it reads their total. */
bool dsc_is_read_as_total(const dsc_node *version, dsc_phase reader);
/* Whether the node is a parameter, or this rank's part of one. */
bool dsc_node_is_parameter(const dsc_node *node);
/* Whether it is that, or a view of that. */
bool dsc_node_is_weight(const dsc_node *node);

/* Whether no kernel makes it: it is a named buffer, a transfer, or a value of the load phase. */
bool dsc_runs_no_kernel(const dsc_node *node);

/* Whether what follows the node is in a loop of rounds, given whether the node itself is. */
bool dsc_is_in_loop_after(const dsc_node *node, bool is_in_loop);

/* Makes `order` the graph's nodes, and renumbers them. */
void dsc_graph_reorder(dsc_graph *graph, dsc_node_list order);
/* Puts the phases in order, and keeps the order within each. */
dsc_status dsc_graph_sort_phases(dsc_graph *graph, dsc_error *err);
bool dsc_graph_is_fused(const dsc_graph *graph);
/* Where the kernel that starts at `first` ends. A node outside any kernel stands alone. */
size_t dsc_kernel_end(const dsc_node_list *nodes, size_t first);

/* For each node, by id, the nodes that read it, in order and once for each use. NULL when memory runs out. */
dsc_node_list *dsc_graph_users(const dsc_graph *graph, dsc_arena *scratch);

#endif
