#include "ir/role.h"

static const struct {
    const char *name;
    dsc_role role;
} purposes[DSC_PURPOSE_COUNT] = {
    {.name = "none"},
#define DSC_PURPOSE(id, name, role) {#name, DSC_ROLE_##role},
#include "ir/purposes.def"
#undef DSC_PURPOSE
};

const char *dsc_role_name(dsc_role role) {
    static const char *const names[DSC_ROLE_COUNT] = {"input", "weight", "gradient", "moment",
                                                      "tally", "cache",  "output",   "rank"};
    return names[role];
}

const char *dsc_purpose_name(dsc_purpose purpose) { return purposes[purpose].name; }

bool dsc_purpose_suits(dsc_purpose purpose, dsc_role role) {
    return purpose == DSC_PURPOSE_NONE || purposes[purpose].role == role;
}

bool dsc_purpose_counts_updates(dsc_purpose purpose) {
    return purpose == DSC_PURPOSE_BETA1_CORRECTION || purpose == DSC_PURPOSE_BETA2_CORRECTION;
}
