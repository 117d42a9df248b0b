/* What the host knows of a named tensor. Its role says how long it lives and who writes it. Its purpose, if it has one,
 * says what it means to a job. The name is only for people and files. */
#ifndef DSC_IR_ROLE_H
#define DSC_IR_ROLE_H

#include <stdbool.h>

typedef enum {
    DSC_ROLE_INPUT,       /* written by the host */
    DSC_ROLE_WEIGHT,      /* loaded, or drawn from mean and std; saved. Always f32 */
    DSC_ROLE_GRADIENT,    /* starts each step at zero */
    DSC_ROLE_MOMENT,      /* optimizer state: starts at zero, and is saved. f32 or bf16 */
    DSC_ROLE_ACCUMULATOR, /* a sum over the step's micro-batches; cleared by prepare */
    DSC_ROLE_CACHE,       /* starts at zero and lasts from call to call; never saved */
    DSC_ROLE_OUTPUT,      /* read by the host after its phase */
    DSC_ROLE_RANK,        /* an i32[] into which the executor writes the rank's index in the tensor's group, once */
    DSC_ROLE_COUNT
} dsc_role;

typedef enum {
    DSC_PURPOSE_NONE,
#define DSC_PURPOSE(id, ...) DSC_PURPOSE_##id,
#include "ir/purposes.def"
#undef DSC_PURPOSE
    DSC_PURPOSE_COUNT
} dsc_purpose;

const char *dsc_role_name(dsc_role role);
const char *dsc_purpose_name(dsc_purpose purpose);
bool dsc_purpose_suits(dsc_purpose purpose, dsc_role role);
/* Adam's bias corrections count updates, where the other scalars count steps. */
bool dsc_purpose_counts_updates(dsc_purpose purpose);

#endif
