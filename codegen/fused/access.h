/* Reads and writes a node's value where it is kept. */
#ifndef DSC_CODEGEN_FUSED_ACCESS_H
#define DSC_CODEGEN_FUSED_ACCESS_H

#include "codegen/fused/evaluator.h"

/* Which of the thread's lanes is at this position of a node that has the loop nest's shape, or -1. */
int dsc_own_lane(dsc_evaluator *v, const dsc_node *node, const dsc_position *position);
/* Whether an earlier loop nest has kept the node's value at this position. */
bool dsc_is_kept(dsc_evaluator *v, const dsc_node *node, const dsc_position *position);
/* From memory, or from where it was kept. */
dsc_value dsc_load(dsc_evaluator *v, const dsc_node *node, const dsc_position *position);
/* Writes only the loads that this takes, and leaves their values packed. */
void dsc_preload(dsc_evaluator *v, const dsc_node *node, const dsc_position *position);
/* Stores the values of a kept node at lanes that are neighbours in memory. */
void dsc_keep(dsc_evaluator *v, const dsc_node *node, dsc_lanes lanes, const dsc_value *values);
/* A kept node's element, as something to assign to. */
dsc_value dsc_place_of(dsc_evaluator *v, const dsc_node *node, const dsc_position *position);

#endif
