/* The state of the interpreter that inlines blocks while a graph is built, and what a primitive sees of it.
 * Errors are the builder's: the first is kept, and what comes after it gives None or a placeholder. */
#ifndef DSC_FRONTEND_BLOCKS_INTERPRETER_H
#define DSC_FRONTEND_BLOCKS_INTERPRETER_H

#include "frontend/blocks/library.h"
#include "ir/builder.h"

enum { DSC_PARAMETER_LIMIT = 6 };

typedef struct {
    const char *name;
    dsc_object value;
    const dsc_value *given; /* where the spec gave it, if it did */
} dsc_variable;

/* One call of a block. */
typedef struct dsc_frame {
    struct dsc_frame *caller;
    const dsc_block_use *use;
    int64_t id;
    dsc_loc at;                 /* of what is being evaluated */
    const char *module, *label; /* the prefixes of its parameters' names and of its values' */
    bool is_named;              /* the call extended the module */
    bool hides_lines;           /* its nodes keep the caller's location */
    dsc_loc chosen_at;          /* the place in the user's spec that led to this call */
    const dsc_type *shape;      /* that it must return, or NULL */
    DSC_LIST(dsc_variable) variables;
    const dsc_value *last_read; /* of the keys that the spec gave */
    bool has_returned;
    dsc_object result;
} dsc_frame;

typedef struct dsc_primitive dsc_primitive;

typedef struct dsc_interpreter {
    dsc_arena *arena; /* for all that the graph does not keep */
    dsc_builder *b;
    const dsc_spec *spec;
    const dsc_primitive *const *primitives; /* tables; NULL ends the list, and a NULL name a table */
    void *host;                             /* for the primitives */
    /* Gives what stands for the result of a matmul that a block has asked for. May be NULL. */
    dsc_node *(*after_matmul)(struct dsc_interpreter *in, dsc_node *matmul);
    dsc_frame *frame;
    const char *scope; /* which `with` extends */
    const char *place; /* in the model, such as "layer 3" */
    int64_t steps;     /* that are left */
    size_t node_limit;
    struct dsc_dataflow *dataflow; /* NULL unless it is checked */
    const dsc_origin *blamed;      /* where the error belongs, if not at the expression that failed */
    bool is_explained, has_run_own_block;
} dsc_interpreter;

typedef struct {
    dsc_interpreter *in;
    dsc_builder *b;
    const dsc_primitive *primitive;
    dsc_object at[DSC_PARAMETER_LIMIT]; /* checked against the parameters */
} dsc_primitive_call;

enum { DSC_REST = 256 }; /* among a parameter's kinds: it takes a list, or all further arguments as one */

struct dsc_primitive {
    const char *name;
    dsc_object (*run)(const dsc_primitive_call *call);
    struct {
        const char *name;
        unsigned kinds; /* with DSC_NONE, it may be left out */
    } parameters[DSC_PARAMETER_LIMIT];
    enum { DSC_FUNCTION, DSC_VARIABLE, DSC_CONTEXT /* opens a `with` */ } form;
    dsc_op op;        /* for a `run` that serves several */
    bool ends_cached; /* its result has a row for each new token, whatever its arguments have */
};

/* Refuses what is being evaluated, and gives None. */
#define dsc_refuse(in, ...) (dsc_builder_reject((in)->b, __VA_ARGS__), dsc_none())

static inline bool dsc_is_running(const dsc_interpreter *in) { return in->b->status == DSC_OK; }

#endif
