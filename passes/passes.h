/* The passes and their options. passes/list.h orders and runs them. */
#ifndef DSC_PASSES_PASSES_H
#define DSC_PASSES_PASSES_H

#include "ir/ep_transport.h"
#include "ir/module.h"
#include "ir/precision.h"
#include "ir/recompute.h"
#include "passes/schedule/orders.h"

/* The one scope that a pass makes: orthogonalize's rounds work on the weights of many blocks at once. */
#define DSC_MUON_SCOPE "optimizer.muon"

typedef struct {
    dsc_precision precision;
    bool wide_moments; /* keep the optimizer's moments in FP32 at every precision */
    bool pow2_scales;  /* every FP8 scale is a power of two, and not only those that the recipe names */
    bool no_fuse;      /* a kernel does what one of a framework's operators would */
    bool no_inline;    /* a kernel has one op */
    dsc_layout layout;
    const int64_t *ramp; /* other numbers of micro-batches than the layout's, which get orders too */
    size_t ramp_count;
    int64_t layers;              /* partition shares out this many layers; any later ones go to the last stage */
    const int64_t *stage_layers; /* for each stage; NULL cuts by cost */
    double routed_headroom;      /* routed buffers hold this many times an even share of the rows; 0 for any routing */
    double routed_peak;          /* if it is more, one layer's hold this many, and the headroom sizes the stash */
    bool is_slow_path;           /* the experts run in rounds */
    const dsc_module *shares_tensors_with; /* if set, memory gives each named tensor the place that it has there */
    const dsc_steps *orders;               /* a user's own, for each pipeline rank; NULL for the layout's schedule */
    int64_t ep_chunks;                     /* into which rows are cut, if the layout has a network stream */
    bool ep_slabs;                         /* a hop sends each member a fixed number of rows */
    dsc_ep_transport ep_transport;         /* the slow path always takes nccl */
    dsc_recompute recompute;
    double memory_price; /* for auto: saving a byte counts as much as moving this many through memory */
    bool no_absorb;
    bool flash_prefill;
    bool drops_unread_weights; /* they are then not in the manifest */
    bool no_overlap;
    int64_t comm_sms;
    const struct dsc_lent_weights *lent; /* if set, the program reads its weights in those buffers of another */
    bool is_draft; /* nothing will run it, so it is not verified, nor labelled unless it `explains` */
    bool explains; /* fuse leaves its notes on the nodes */
    /* Called after each pass has been verified, if set. */
    dsc_status (*after_pass)(void *context, const char *pass, const dsc_module *module, dsc_error *err);
    void *context;
} dsc_pass_options;

/* For the slow path of the program that these options give. */
static inline dsc_pass_options dsc_slow_path_options(const dsc_pass_options *options) {
    dsc_pass_options slow = *options;
    slow.is_slow_path = slow.no_overlap = true;
    slow.ep_slabs = false;
    slow.ep_chunks = 1;
    return slow;
}

typedef dsc_status dsc_pass_function(dsc_module *module, const dsc_pass_options *options, dsc_arena *scratch,
                                     dsc_error *err);

dsc_pass_function dsc_pass_autodiff, dsc_pass_quantize, dsc_pass_simplify, dsc_pass_partition, dsc_pass_recompute,
    dsc_pass_split_backward, dsc_pass_fuse, dsc_pass_lower, dsc_pass_schedule, dsc_pass_overlap, dsc_pass_memory,
    dsc_pass_check_comm;
dsc_pass_function dsc_pass_propagate, dsc_pass_localize, dsc_pass_absorb, dsc_pass_unpad, dsc_pass_cast_in_update,
    dsc_pass_cast_on_load, dsc_pass_store_first, dsc_pass_stash, dsc_pass_orthogonalize, dsc_pass_flash_prefill;

#endif
