/* Version 1 of IR text had no typed fields: scopes, names and quoted attributes stood for them. Only this reader knows
 * those conventions. Text with no version line is version 1. */
#ifndef DSC_IR_TEXT_VERSION1_H
#define DSC_IR_TEXT_VERSION1_H

#include "ir/module.h"
#include "ir/text/scanner.h"

int dsc_v1_scan_enum(dsc_scanner *s, dsc_attr_kind kind); /* as in "fp8" */
dsc_type dsc_v1_scan_shape(dsc_scanner *s);               /* as in "8,64" */

/* Fills in the typed fields of the graph and of the programs. The module need not have been verified. */
dsc_status dsc_v1_derive_fields(dsc_module *module, dsc_error *err);

#endif
