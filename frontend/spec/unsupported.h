/* Features that other trainers have and dsc lacks, so that asking for one is not taken for a typo. */
#ifndef DSC_FRONTEND_SPEC_UNSUPPORTED_H
#define DSC_FRONTEND_SPEC_UNSUPPORTED_H

/* The feature that a key or a flag of this name would ask for, or NULL. Ask only about names that dsc does not know. */
const char *dsc_unsupported_feature(const char *name);

#endif
