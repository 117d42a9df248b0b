#include "ir/type.h"

#include "ir/support/numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    int64_t bytes;
} dtypes[DSC_DTYPE_COUNT] = {{"f32", 4}, {"bf16", 2}, {"e4m3", 1}, {"i32", 4}, {"i64", 8}, {"e5m6", 2}};

const char *dsc_dtype_name(dsc_dtype dtype) { return dtypes[dtype].name; }
int64_t dsc_dtype_bytes(dsc_dtype dtype) { return dtypes[dtype].bytes; }
bool dsc_dtype_is_integer(dsc_dtype dtype) { return dtype == DSC_I32 || dtype == DSC_I64; }
bool dsc_dtype_is_scaled(dsc_dtype dtype) { return dtype == DSC_E4M3 || dtype == DSC_E5M6; }

const char *dsc_scaling_name(dsc_scaling scaling) {
    static const char *const names[DSC_SCALING_COUNT] = {"", "1x128", "128x1", "128x128", "128x128t", "rows"};
    return names[scaling];
}

int64_t dsc_type_span(const dsc_type *type, int first, int end) {
    int64_t product = 1;
    for (int axis = first < 0 ? 0 : first; axis < end; axis++) product *= type->dims[axis];
    return product;
}

int64_t dsc_type_elements(const dsc_type *type) { return dsc_type_span(type, 0, type->rank); }
int64_t dsc_type_last_dim(const dsc_type *type) { return dsc_type_span(type, type->rank - 1, type->rank); }

int64_t dsc_type_bytes(const dsc_type *type) {
    return type->scaling ? dsc_type_layout(type).bytes : dsc_type_elements(type) * dsc_dtype_bytes(type->dtype);
}

bool dsc_type_fits(const dsc_type *type) {
    int64_t elements = 1;
    for (int axis = 0; axis < type->rank; axis++) {
        if (type->dims[axis] < 1 || type->dims[axis] > DSC_MAX_ELEMENTS / elements) return false;
        elements *= type->dims[axis];
    }
    return true;
}

static dsc_scaled_layout layout_by_rows(const dsc_type *type) {
    const int64_t columns = dsc_type_last_dim(type), line = dsc_round_up(columns, 16);
    const int64_t codes = type->dtype == DSC_E5M6 ? line / 2 * 3 : line;
    const int64_t row = dsc_round_up(codes + dsc_ceil_div(columns, DSC_BLOCK) * 4, 16);
    const int64_t group = row * type->dims[type->rank - 2];
    return (dsc_scaled_layout){
        .block_rows = 1,
        .block_columns = DSC_BLOCK,
        .group = group,
        .row = row,
        .column = 1,
        .scale_group = group / 4,
        .scale_row = row / 4,
        .scale_column = 1,
        .scales_offset = codes,
        .bytes = group * dsc_type_span(type, 0, type->rank - 2),
        .low_bits = type->dtype == DSC_E5M6 ? line : 0,
    };
}

dsc_scaled_layout dsc_type_layout(const dsc_type *quantized) {
    const dsc_scaling scaling = quantized->scaling;
    if (scaling == DSC_BY_ROWS) return layout_by_rows(quantized);
    const int64_t groups = dsc_type_span(quantized, 0, quantized->rank - 2);
    const int64_t rows = quantized->dims[quantized->rank - 2], columns = dsc_type_last_dim(quantized);
    const bool by_column = scaling == DSC_128X1 || scaling == DSC_128X128_T;
    const int64_t line = dsc_round_up(by_column ? rows : columns, 16);
    dsc_scaled_layout layout = {
        .block_rows = scaling == DSC_1X128 ? 1 : DSC_BLOCK,
        .block_columns = scaling == DSC_128X1 ? 1 : DSC_BLOCK,
        .group = line * (by_column ? columns : rows),
        .row = by_column ? 1 : line,
        .column = by_column ? line : 1,
    };
    /* Vector scales lie side by side across the lines, because a matmul reads one for each line of a tile. */
    int64_t scale_rows = dsc_ceil_div(rows, layout.block_rows);
    int64_t scale_columns = dsc_ceil_div(columns, layout.block_columns);
    if (scaling == DSC_1X128) scale_rows = dsc_round_up(scale_rows, 4);
    if (scaling == DSC_128X1) scale_columns = dsc_round_up(scale_columns, 4);
    const bool scales_by_column = scaling == DSC_1X128 || scaling == DSC_128X128_T;
    layout.scale_row = scales_by_column ? 1 : scale_columns;
    layout.scale_column = scales_by_column ? scale_rows : 1;
    layout.scale_group = scale_rows * scale_columns;
    layout.scales_offset = dsc_round_up(groups * layout.group, 256);
    layout.bytes = layout.scales_offset + groups * layout.scale_group * 4;
    return layout;
}

bool dsc_same_shape(const dsc_type *a, const dsc_type *b) {
    return a->rank == b->rank && a->route == b->route && !memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims);
}

bool dsc_type_equal(const dsc_type *a, const dsc_type *b) {
    return a->dtype == b->dtype && a->scaling == b->scaling && dsc_same_shape(a, b);
}

dsc_type dsc_type_with_dtype(const dsc_type *type, dsc_dtype dtype) {
    dsc_type result = *type;
    result.dtype = dtype;
    result.scaling = DSC_UNSCALED;
    return result;
}
