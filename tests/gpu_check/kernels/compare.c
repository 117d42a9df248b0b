#include "tests/gpu_check/kernels/compare.h"

#include "ir/ops/shapes.h"
#include "ir/support/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Errors that correct kernels have, as shares of the largest magnitude in a row. */
#define FP32_ERROR 0x1p-15         /* sums in another order, and another expf */
#define BF16_TENSOR_ERROR 0x1p-12  /* tensor cores cut their sums off, and do not round them */
#define FP8_TENSOR_ERROR 0x1p-9    /* FP8 tensor cores keep about 14 bits while they sum a block */
#define ATTENTION_ERROR 0x1p-7     /* probabilities are rounded to BF16 against a running maximum */
#define ROUNDED_INPUT_ERROR 0x1p-5 /* one of those errors has tipped a rounding to BF16 inside the kernel */

/* A rounding tips for few elements. If many differ, the kernel rounds in another way or at another place. */
enum { TIPPED_ONE_IN = 10, TIPPED_ANYWAY = 2 };
/* Two nearly equal scores may be ranked in either order. */
enum { RERANKED_ONE_IN = 1000 };
enum { MIN_PARALLEL_ELEMENTS = 1 << 16 };

typedef struct {
    double usual, worst; /* the error of most elements, and of any */
    bool is_ranked;      /* it depends on a top-k of the same kernel */
} limits;

typedef struct {
    double value;
    double scale; /* 1 unless it is quantized */
} element;

typedef struct {
    int64_t count, first;
} finding;

/* A written operand, as a matrix whose rows are its last axis. */
typedef struct {
    const dsc_type *type;
    dsc_scaled_layout layout;
    const char *cpu, *gpu;
    int64_t rows, columns; /* that hold values; a ragged axis has fewer than its bound */
    int64_t stored_height; /* of each matrix of a stack in memory, of which it may be some rows */
} matrix;

static double small_float(unsigned code, int exponent_bits, int mantissa_bits) {
    const int exponent = (int)(code >> mantissa_bits) & ((1 << exponent_bits) - 1), bias = (1 << exponent_bits) / 2 - 1;
    const unsigned one = 1U << mantissa_bits, mantissa = code % one + (exponent ? one : 0);
    const double magnitude = mantissa * (double)(1U << (exponent ? exponent : 1)) / (1U << (bias + mantissa_bits));
    if (magnitude > 448) return NAN; /* no scaled value is larger */
    return code >> (exponent_bits + mantissa_bits) ? -magnitude : magnitude;
}

static element quantized_at(const matrix *m, const char *data, int64_t line, int64_t column) {
    const dsc_scaled_layout *l = &m->layout;
    const int64_t height = m->type->dims[m->type->rank - 2], group = line / height, row = line % height;
    const unsigned char *codes = (const unsigned char *)data + group * l->group + row * l->row;
    const int64_t block = group * l->scale_group + row / l->block_rows * l->scale_row;
    const float scale = ((const float *)(data + l->scales_offset))[block + column / l->block_columns * l->scale_column];
    const unsigned code = codes[column * l->column];
    if (m->type->dtype == DSC_E4M3) return (element){small_float(code, 4, 3) * scale, scale};
    const unsigned low = codes[l->low_bits + column / 2] >> (column % 2 * 4) & 15;
    return (element){small_float(code << 4 | low, 5, 6) * scale, scale};
}

static element at(const matrix *m, const char *data, int64_t row, int64_t column) {
    const int64_t height = dsc_type_span(m->type, m->type->rank - 2, m->type->rank - 1);
    const int64_t index = (row / height * m->stored_height + row % height) * m->columns + column;
    if (m->type->scaling) return quantized_at(m, data, row, column);
    if (m->type->dtype == DSC_I32) return (element){((const int32_t *)data)[index], 1};
    if (m->type->dtype == DSC_I64) return (element){(double)((const int64_t *)data)[index], 1};
    if (m->type->dtype == DSC_F32) return (element){((const float *)data)[index], 1};
    const uint32_t bits = (uint32_t)((const uint16_t *)data)[index] << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return (element){value, 1};
}

/* The distance from a value to the next of its type, at most. */
static double step_of(dsc_dtype dtype, element x) {
    if (dtype == DSC_E4M3) return fmax(fabs(x.value) * 0x1p-3, x.scale * 0x1p-9);
    if (dtype == DSC_E5M6) return fmax(fabs(x.value) * 0x1p-6, x.scale * 0x1p-20);
    return dtype == DSC_BF16 ? fabs(x.value) * 0x1p-7 : 0;
}

static int64_t live_rows(const check_results *results, const dsc_node *route) {
    const int32_t *offsets = (const int32_t *)results->cpu[dsc_region_operand_of(results->region, route)];
    return offsets[dsc_route_shape_of(route).experts];
}

static matrix matrix_of(const check_results *results, size_t operand) {
    const dsc_node *node = results->region->operands.items[operand].node;
    const dsc_type *type = &node->type;
    matrix m = {type, .cpu = results->cpu[operand], .gpu = results->gpu[operand]};
    if (type->scaling) m.layout = dsc_operand_layout(&results->region->operands.items[operand]);
    const dsc_type *storage = dsc_operand_storage(&results->region->operands.items[operand]);
    m.stored_height = dsc_type_span(storage, type->rank - 2, type->rank - 1);
    int64_t elements = dsc_type_elements(type);
    if (type->route) elements = live_rows(results, type->route) * dsc_type_span(type, 1, type->rank);
    m.columns = type->rank == 1 ? elements : dsc_type_last_dim(type);
    m.rows = elements ? elements / m.columns : 0;
    return m;
}

/* In a route, the slots of a ragged input's dead rows, and the sources past the last offset, hold anything. */
static bool is_dead_in_route(const check_results *results, const dsc_node *route, int64_t index) {
    const dsc_route_shape shape = dsc_route_shape_of(route);
    const dsc_node *outer = route->inputs[0]->type.route;
    if (index < shape.sources) return outer && index >= shape.slots + live_rows(results, outer) * shape.choices;
    return index >= shape.sources + live_rows(results, route) && index < shape.sources + shape.rows;
}

static limits own_limits(const check_results *results, const dsc_node *node) {
    if ((node->op == DSC_OP_ATTENTION || node->op == DSC_OP_ATTENTION_GRAD) && node->type.dtype == DSC_BF16)
        return (limits){ATTENTION_ERROR, ROUNDED_INPUT_ERROR, false};
    if (node != results->region->templated || !*results->kernel->variant)
        return (limits){FP32_ERROR, 8 * FP32_ERROR, node->op == DSC_OP_TOPK};
    const double summing = node->inputs[0]->type.dtype == DSC_E4M3 ? FP8_TENSOR_ERROR : BF16_TENSOR_ERROR;
    return (limits){summing, 4 * summing, false};
}

/* Each node of the kernel passes its errors on to those that read it. */
static dsc_status limits_of(const check_results *results, size_t operand, limits *found, dsc_error *err) {
    const dsc_region *region = results->region;
    limits *all = calloc(region->node_count, sizeof *all);
    if (!all) return dsc_no_memory(err);
    for (size_t i = 0; i < region->node_count; i++) {
        const dsc_node *node = region->nodes[i];
        limits *own = &all[i];
        *own = own_limits(results, node);
        for (size_t k = 0; k < node->input_count; k++) {
            const dsc_node *input = node->inputs[k];
            if (!dsc_region_contains(region, input)) continue;
            const limits *from = &all[input->id - region->nodes[0]->id];
            const bool is_rounded = input->type.dtype == DSC_BF16 && !dsc_node_is(input, DSC_VIEW | DSC_GATHERING);
            own->usual = fmax(own->usual, from->usual);
            own->worst = fmax(own->worst, is_rounded ? ROUNDED_INPUT_ERROR : from->worst);
            own->is_ranked |= from->is_ranked;
        }
        if (dsc_region_operand_of(region, node) == (int)operand) *found = *own;
    }
    free(all);
    return DSC_OK;
}

static finding joined(finding a, finding b) {
    return (finding){a.count + b.count, a.count && (!b.count || a.first < b.first) ? a.first : b.first};
}

static void note(finding *f, bool is_found, int64_t index) {
    if (is_found) *f = joined(*f, (finding){1, index});
}

static dsc_status complain(const matrix *m, finding f, const char *how, double distance, dsc_error *err) {
    const int64_t row = f.first / m->columns, column = f.first % m->columns;
    const element got = at(m, m->gpu, row, column), wanted = at(m, m->cpu, row, column);
    dsc_error_set(err, DSC_NOWHERE, "%" PRId64 " of %" PRId64 " elements %s; first [", f.count, m->rows * m->columns,
                  how);
    for (int axis = 0; axis < m->type->rank; axis++)
        dsc_error_append(err, "%s%" PRId64, axis ? "," : "",
                         f.first / dsc_type_span(m->type, axis + 1, m->type->rank) % m->type->dims[axis]);
    dsc_error_append(err, "] is %.9g, not %.9g", got.value, wanted.value);
    if (m->type->scaling) dsc_error_append(err, " (scale %.9g, not %.9g)", got.scale, wanted.scale);
    dsc_error_append(err, "; relative L2 %.2g", distance);
    return DSC_FAILED;
}

static dsc_status compare_integers(const check_results *results, const dsc_node *node, const matrix *m, limits limit,
                                   dsc_error *err) {
    finding wrong = {0};
    const size_t size = (size_t)dsc_dtype_bytes(m->type->dtype);
    for (int64_t i = 0; i < m->rows * m->columns; i++)
        if (node->op != DSC_OP_ROUTE || !is_dead_in_route(results, node, i))
            note(&wrong, memcmp(m->cpu + (size_t)i * size, m->gpu + (size_t)i * size, size) != 0, i);
    const int64_t allowed = limit.is_ranked ? m->rows * m->columns / RERANKED_ONE_IN : 0;
    return wrong.count > allowed ? complain(m, wrong, "are wrong", 1, err) : DSC_OK;
}

typedef struct {
    double largest, squares;
} magnitudes;

/* Of the CPU's finite values. */
static magnitudes measure_row(const matrix *m, int64_t row) {
    magnitudes found = {0};
    for (int64_t column = 0; column < m->columns; column++) {
        const double value = fabs(at(m, m->cpu, row, column).value);
        if (isfinite(value))
            found = (magnitudes){value > found.largest ? value : found.largest, found.squares + value * value};
    }
    return found;
}

typedef struct {
    finding wrong, tipped, rescaled;
    int64_t blocks;
    double squared_error;
} differences;

static differences added(differences a, differences b) {
    return (differences){joined(a.wrong, b.wrong), joined(a.tipped, b.tipped), joined(a.rescaled, b.rescaled),
                         a.blocks + b.blocks, a.squared_error + b.squared_error};
}
#pragma omp declare reduction(add:differences : omp_out = added(omp_out, omp_in)) initializer(omp_priv = {0})

static void compare_row(const matrix *m, int64_t row, limits limit, double size, differences *d) {
    for (int64_t column = 0; column < m->columns; column++) {
        const element got = at(m, m->gpu, row, column), wanted = at(m, m->cpu, row, column);
        const int64_t index = row * m->columns + column;
        const bool is_rescaled = !(fabs(got.scale - wanted.scale) <= limit.usual * wanted.scale);
        if (m->type->scaling && column % m->layout.block_columns == 0 &&
            row % m->type->dims[m->type->rank - 2] % m->layout.block_rows == 0)
            d->blocks++, note(&d->rescaled, is_rescaled, index);
        if (got.value == wanted.value || (isnan(got.value) && isnan(wanted.value))) continue;
        const double error = fabs(got.value - wanted.value);
        d->squared_error += error * error;
        note(&d->wrong, !(error <= limit.worst * size + step_of(m->type->dtype, wanted)) || isinf(error), index);
        note(&d->tipped, !is_rescaled && error > limit.usual * size, index);
    }
}

static dsc_status compare_floats(const matrix *m, limits limit, double *distance, dsc_error *err) {
    const int64_t count = m->rows * m->columns;
    double squares = 0;
#pragma omp parallel for reduction(+ : squares) if (count > MIN_PARALLEL_ELEMENTS)
    for (int64_t row = 0; row < m->rows; row++) squares += measure_row(m, row).squares;
    /* A row may be all cancellation, as the first token's dQ is. Its errors are then as large as other rows'. */
    const double typical = sqrt(squares / (double)dsc_max(count, 1));
    differences d = {0};
#pragma omp parallel for reduction(add : d) if (count > MIN_PARALLEL_ELEMENTS)
    for (int64_t row = 0; row < m->rows; row++)
        compare_row(m, row, limit, fmax(measure_row(m, row).largest, typical), &d);
    *distance = d.squared_error == 0 ? 0 : sqrt(d.squared_error / squares);
    if (d.wrong.count > (limit.is_ranked ? count / RERANKED_ONE_IN : 0))
        return complain(m, d.wrong, "are wrong", *distance, err);
    if (d.rescaled.count > d.blocks / TIPPED_ONE_IN + TIPPED_ANYWAY)
        return complain(m, d.rescaled, "start a block with another scale", *distance, err);
    if (d.tipped.count > count / TIPPED_ONE_IN + TIPPED_ANYWAY)
        return complain(m, d.tipped, "are slightly off, which is too many for tipped roundings", *distance, err);
    return DSC_OK;
}

dsc_status check_compare(const check_results *results, size_t operand, double *distance, dsc_error *err) {
    const dsc_node *node = results->region->operands.items[operand].node;
    const matrix m = matrix_of(results, operand);
    limits limit = {0};
    *distance = 0;
    DSC_TRY(limits_of(results, operand, &limit, err));
    return dsc_dtype_is_integer(node->type.dtype) ? compare_integers(results, node, &m, limit, err)
                                                  : compare_floats(&m, limit, distance, err);
}
