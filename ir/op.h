/* The op table, and the rules that passes and emitters ask of an op. */
#ifndef DSC_IR_OP_H
#define DSC_IR_OP_H

#include "ir/support/error.h"
#include "ir/type.h"

enum { DSC_MAX_INPUTS = 32 };

typedef enum {
#define DSC_OP(id, ...) DSC_OP_##id,
#include "ir/ops.def"
#undef DSC_OP
    DSC_OP_COUNT
} dsc_op;

enum {
    DSC_NAMED = 1 << 0,     /* a buffer that the host knows by name */
    DSC_POINTWISE = 1 << 1, /* operands broadcast as in NumPy */
    DSC_VIEW = 1 << 2,      /* costs only index arithmetic */
    DSC_GATHERING = 1 << 3, /* an element comes from a few elements of the inputs */
    DSC_REDUCING = 1 << 4,  /* needs a whole axis of its input */
    DSC_TEMPLATED = 1 << 5, /* has a kernel template, and reads its operands from memory, some through views */
    DSC_EFFECT = 1 << 6,    /* matters even when nothing reads it */
    DSC_IN_PLACE = 1 << 7,  /* overwrites the state that is input 0; the result is that state's next version */
    DSC_TRANSFER = 1 << 8,  /* runs no kernel: the runtime moves it between ranks, from memory to memory */
    DSC_ELEMENTWISE = DSC_POINTWISE | DSC_VIEW | DSC_GATHERING, /* can be computed at any one index */
};

typedef enum {
#define DSC_ATTRIBUTE(id, ...) DSC_ATTR_##id,
#include "ir/attributes.def"
#undef DSC_ATTRIBUTE
    DSC_ATTR_COUNT
} dsc_attr_key;

typedef enum { DSC_KIND_INTEGER, DSC_KIND_FLAG, DSC_KIND_REAL, DSC_KIND_TEXT } dsc_attr_kind;

typedef struct {
    dsc_attr_key key;
    union {
        int64_t integer;
        double real;
        const char *text;
    };
} dsc_attr;

typedef struct dsc_builder dsc_builder;

typedef struct {
    /* Checks the node and completes *type, which starts as the declared one. */
    dsc_status (*infer)(const dsc_node *node, dsc_type *type, dsc_error *err);
    /* Builds the gradient of one input from the result's, or gives NULL when none flows. A pointwise rule may leave
     * it at the result's shape. Without a rule, a gradient that reaches the op is an error. */
    dsc_node *(*grad)(dsc_builder *b, dsc_node *node, dsc_node *dout, size_t input);
    /* Whether row r of the result needs only row r of this input. Without a rule: no. */
    bool (*keeps_rows)(const dsc_node *node, size_t input);
    /* Further results, each read by a `result` node directly after this one. */
    int extra_results;
    dsc_type (*extra_type)(const dsc_node *node, int64_t index);
    /* A C expression in $0, $1 and $2, which both targets print. For a reduction: how two values combine. */
    const char *scalar;
} dsc_op_rules;

typedef struct {
    const char *name;
    size_t fewest_inputs, most_inputs;
    unsigned flags;
    uint32_t attributes; /* a bit for each dsc_attr_key that it accepts */
    const dsc_op_rules *rules;
} dsc_op_info;

const dsc_op_info *dsc_op_lookup(dsc_op op);
const char *dsc_attr_name(dsc_attr_key key);
dsc_attr_kind dsc_attr_kind_of(dsc_attr_key key);

#endif
