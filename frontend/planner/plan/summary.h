/* A plan in words and in JSON. `usage` is dsc_plan_usage's. */
#ifndef DSC_FRONTEND_PLANNER_PLAN_SUMMARY_H
#define DSC_FRONTEND_PLANNER_PLAN_SUMMARY_H

#include "frontend/planner/plan/usage.h"

typedef struct {
    char text[32];
} dsc_quantity;

/* With a unit that suits them. */
dsc_quantity dsc_bytes_text(double bytes);
dsc_quantity dsc_seconds_text(double seconds);
/* A JSON key as words. */
dsc_quantity dsc_key_words(const char *key);

/* The rest of a line. */
void dsc_print_reserved(const dsc_reserved *reserved, const dsc_cluster *cluster, dsc_text *out);
struct json_t *dsc_reserved_json(const dsc_reserved *reserved);
struct json_t *dsc_fallbacks_json(const dsc_fallback_notices *fallbacks);

/* As the flags that give it. */
void dsc_print_layout_flags(const dsc_spec *spec, dsc_text *out);
/* The lines above the tables: what was simulated, and the totals. */
void dsc_print_headline(const dsc_plan *plan, const dsc_usage *usage, dsc_text *out);
void dsc_print_summary(const dsc_plan *plan, const dsc_usage *usage, dsc_text *out);
dsc_status dsc_print_summary_json(const dsc_plan *plan, const dsc_usage *usage, dsc_text *out, dsc_error *err);

/* An after_pass hook, whose context is a dsc_text. */
dsc_status dsc_explain_pass(void *context, const char *pass, const dsc_module *module, dsc_error *err);
/* What the passes decided. The plan's options must have had `explains`. */
void dsc_explain_plan(const dsc_plan *plan, dsc_text *out);

#endif
