/* The small cases on which a card proves the wgmma templates. */
#ifndef DSC_CODEGEN_SELF_CHECK_H
#define DSC_CODEGEN_SELF_CHECK_H

#include "ir/program/image.h"

/* Appends IR text that, compiled in fp32 for a wgmma target, has a kernel of this variant (dsc_kernel.variant).
 * It sets the target's tile width to the variant's. Its integer inputs are those that runtime/self_check.h knows how to
 * seed. */
dsc_status dsc_self_check_case(const char *variant, dsc_text *out, dsc_target *target, dsc_error *err);

/* Calls `visit` with the name of each variant that there is. */
void dsc_for_each_variant(void (*visit)(void *context, const char *variant), void *context);

#endif
