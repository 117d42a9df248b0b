/* Gradient accumulation, clipping, AdamW and Muon. */
#include "frontend/model/network.h"

#include "frontend/spec/keys.h"
#include "ir/support/numbers.h"

#include <math.h>

_Static_assert(1 + 3 * DSC_MUON_ROUND_LIMIT <= DSC_MAX_INPUTS, "orthogonalize takes the coefficients as operands");

static dsc_node *state_for(dsc_network *n, const dsc_node *param, const char *prefix, dsc_role role) {
    dsc_reenter(n, param);
    dsc_node *state =
        dsc_declare_state(n, dsc_child(n, prefix, dsc_node_text(param, DSC_ATTR_NAME)), role, param->type);
    dsc_label_after(n->b, state, param, role == DSC_ROLE_GRADIENT ? "main_grad" : prefix);
    dsc_set_attr(n->b, state, (dsc_attr){DSC_ATTR_ROWS, .integer = dsc_node_integer(param, DSC_ATTR_ROWS)});
    return dsc_set_attr(n->b, state,
                        (dsc_attr){DSC_ATTR_BY_EXPERT, .integer = dsc_node_integer(param, DSC_ATTR_BY_EXPERT)});
}

dsc_node **dsc_request_gradients(dsc_network *n, dsc_node *loss) {
    dsc_node **gradients = DSC_NEW(n->params.arena, dsc_node *, n->weights.count);
    for (size_t i = 0; gradients && i < n->weights.count; i++) {
        dsc_node *param = n->weights.items[i].param, *sum = state_for(n, param, "grad", DSC_ROLE_GRADIENT);
        gradients[i] = dsc_build(n->b, &(dsc_node_request){DSC_OP_ACCUMULATE_GRAD, DSC_INPUTS(sum, loss, param)});
    }
    return gradients;
}

static dsc_node *labelled(dsc_node *node, const char *label) {
    node->label = label;
    return node;
}

static dsc_node *gradient_norm(dsc_network *n, dsc_node *const *gradients) {
    dsc_builder *b = n->b;
    dsc_node *squares = dsc_real(b, 0);
    for (size_t i = 0; i < n->weights.count; i++) {
        dsc_node *own = dsc_sum_all(b, dsc_mul(b, gradients[i], gradients[i]));
        squares = dsc_add(b, squares, dsc_label_after(b, own, n->weights.items[i].param, "grad_norm_squared"));
    }
    return dsc_unary(b, DSC_OP_SQRT, labelled(squares, "grad_norm.squared"));
}

/* The weights of a moving average: beta and 1 - beta. */
typedef struct {
    dsc_node *of_average, *of_sample;
} average_weights;

/* The scalars of one update. */
typedef struct {
    dsc_node *lr, *clip, *kept_by_decay, *step_size, *variance_correction, *eps;
    average_weights beta1, beta2;
} update_scalars;

static update_scalars plan_step(dsc_network *n, dsc_node *norm) {
    dsc_builder *b = n->b;
    const dsc_train_spec *train = &n->spec->train;
    dsc_node *lr = dsc_scalar_input(n, DSC_PURPOSE_LR), *most = dsc_real(b, train->clip_norm);
    update_scalars step = {.lr = lr};
    step.clip = dsc_with_real(b, DSC_OP_MIN, dsc_div(b, most, dsc_with_real(b, DSC_OP_ADD, norm, 1e-6)), 1);
    step.kept_by_decay = dsc_with_real(b, DSC_OP_ADD, dsc_scale(b, lr, -train->weight_decay), 1);
    step.step_size = dsc_mul(b, lr, dsc_scalar_input(n, DSC_PURPOSE_BETA1_CORRECTION));
    step.variance_correction = dsc_scalar_input(n, DSC_PURPOSE_BETA2_CORRECTION);
    step.beta1.of_average = labelled(dsc_real(b, train->beta1), "optimizer.beta1");
    step.beta1.of_sample = labelled(dsc_real(b, 1 - train->beta1), "optimizer.one_minus_beta1");
    step.beta2.of_average = labelled(dsc_real(b, train->beta2), "optimizer.beta2");
    step.beta2.of_sample = labelled(dsc_real(b, 1 - train->beta2), "optimizer.one_minus_beta2");
    step.eps = labelled(dsc_real(b, train->adam_eps), "optimizer.eps");
    labelled(step.clip, "optimizer.clip");
    labelled(step.kept_by_decay, "optimizer.kept_by_decay");
    labelled(step.step_size, "optimizer.step_size");
    return step;
}

/* Those of a weight whose group has its own rate or decay. */
static update_scalars scalars_for(dsc_network *n, update_scalars step, const dsc_update_rule *rule) {
    dsc_builder *b = n->b;
    if (rule->lr_scale != 1) {
        step.lr = dsc_scale(b, step.lr, rule->lr_scale);
        step.step_size = dsc_scale(b, step.step_size, rule->lr_scale);
    }
    if (!rule->decays)
        step.kept_by_decay = NULL;
    else if (rule->lr_scale != 1 || rule->weight_decay != n->spec->train.weight_decay)
        step.kept_by_decay = dsc_with_real(b, DSC_OP_ADD, dsc_scale(b, step.lr, -rule->weight_decay), 1);
    return step;
}

static dsc_node *decayed(dsc_builder *b, const update_scalars *step, dsc_node *param) {
    return step->kept_by_decay ? dsc_mul(b, param, step->kept_by_decay) : param;
}

static dsc_node *moving_average(dsc_builder *b, dsc_node *average, dsc_node *sample, average_weights weights) {
    dsc_node *kept = dsc_mul(b, average, weights.of_average);
    return dsc_add(b, kept, dsc_mul(b, sample, weights.of_sample));
}

static void adamw(dsc_network *n, const update_scalars *step, dsc_node *param, dsc_node *gradient) {
    dsc_builder *b = n->b;
    dsc_node *first_moment = state_for(n, param, "exp_avg", DSC_ROLE_MOMENT);
    dsc_node *second_moment = state_for(n, param, "exp_avg_sq", DSC_ROLE_MOMENT);
    gradient = dsc_mul(b, gradient, step->clip);
    dsc_node *mean = moving_average(b, first_moment, gradient, step->beta1);
    dsc_node *variance = moving_average(b, second_moment, dsc_mul(b, gradient, gradient), step->beta2);
    dsc_node *spread = dsc_unary(b, DSC_OP_SQRT, dsc_mul(b, variance, step->variance_correction));
    dsc_node *direction = dsc_div(b, mean, dsc_add(b, spread, step->eps));
    dsc_node *kept = decayed(b, step, param);
    dsc_node *moved = dsc_sub(b, kept, dsc_mul(b, direction, step->step_size));
    dsc_binary(b, DSC_OP_ASSIGN, first_moment, mean);
    dsc_binary(b, DSC_OP_ASSIGN, second_moment, variance);
    dsc_binary(b, DSC_OP_ASSIGN, param, moved);
}

static dsc_node *orthogonalize(dsc_builder *b, const dsc_muon_spec *muon, dsc_node *x) {
    dsc_node *inputs[DSC_MAX_INPUTS] = {x};
    size_t count = 1;
    for (size_t i = 0; i < muon->rounds.count; i++) {
        dsc_node *triple[3];
        for (size_t k = 0; k < 3; k++) triple[k] = dsc_real(b, muon->coefficients.items[3 * i + k]);
        for (int64_t k = 0; k < 3 * muon->rounds.items[i]; k++) inputs[count++] = triple[k % 3];
    }
    return dsc_build(b, &(dsc_node_request){DSC_OP_ORTHOGONALIZE, inputs, .input_count = count});
}

/* As in Moonlight (arXiv 2502.16982). The direction reads the momentum after it is stored, so it need not be computed,
 * and kept, before the weight's bucket has its turn. */
static void muon(dsc_network *n, const update_scalars *step, dsc_node *param, dsc_node *gradient) {
    dsc_builder *b = n->b;
    const dsc_muon_spec *spec = &n->spec->train.muon;
    dsc_node *momentum = state_for(n, param, "momentum_buffer", DSC_ROLE_MOMENT);
    gradient = dsc_mul(b, gradient, step->clip);
    momentum = dsc_binary(b, DSC_OP_ASSIGN, momentum, dsc_add(b, dsc_scale(b, momentum, spec->momentum), gradient));
    dsc_node *direction = spec->nesterov ? dsc_add(b, dsc_scale(b, momentum, spec->momentum), gradient) : momentum;
    direction = orthogonalize(b, spec, direction);
    /* A matrix whose singular values are all 1 has a root mean square of 1 / sqrt(its longer side). */
    const int64_t unpadded = dsc_node_integer(param, DSC_ATTR_ROWS), *sides = &param->type.dims[param->type.rank - 2];
    const double scale = spec->update_rms * sqrt((double)dsc_max(unpadded ? unpadded : sides[0], sides[1]));
    dsc_node *change = dsc_scale(b, dsc_mul(b, direction, step->lr), scale);
    dsc_binary(b, DSC_OP_ASSIGN, param, dsc_sub(b, decayed(b, step, param), change));
}

void dsc_optimize(dsc_network *n, dsc_node *const *gradients) {
    dsc_builder *b = n->b;
    b->site.phase = DSC_PHASE_REDUCE;
    dsc_enter(n, "optimizer", n->spec->train.loc);
    dsc_node *norm = gradient_norm(n, gradients);
    dsc_output_for(n, DSC_PURPOSE_GRAD_NORM, norm);
    const dsc_site optimizer = b->site;
    const int64_t layers = n->main_layers + n->spec->model.mtp.depth;
    for (int64_t layer = 0; layer < layers; layer++)
        if (n->routers[layer].load && !n->routers[layer].bias) dsc_report_load(n, &n->routers[layer], layer);
    b->site = optimizer;

    b->site.phase = DSC_PHASE_UPDATE;
    dsc_node *bias_speed = dsc_scalar_input(n, DSC_PURPOSE_BIAS_SPEED);
    const update_scalars step = plan_step(n, norm);
    const dsc_site update = b->site;
    for (size_t i = 0; i < n->weights.count; i++) {
        dsc_node *param = n->weights.items[i].param;
        const dsc_update_rule rule = dsc_update_rule_of(n, param);
        b->site = update;
        const update_scalars own = scalars_for(n, step, &rule);
        (rule.optimizer == DSC_OPTIMIZER_MUON ? muon : adamw)(n, &own, param, gradients[i]);
    }
    for (int64_t layer = 0; layer < layers; layer++)
        if (n->routers[layer].bias && n->routers[layer].load) dsc_update_bias(n, &n->routers[layer], bias_speed);
}
