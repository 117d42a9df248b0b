/* Stream capture. While it lasts, launches, fills and copies within the device are recorded and do not run. */
#ifndef DSC_TESTS_STAND_IN_GRAPHS_H
#define DSC_TESTS_STAND_IN_GRAPHS_H

#include "tests/stand_in/driver.h"

enum { STAND_IN_MAX_ARGUMENT_BYTES = 4096 };

/* The arguments of one call. */
typedef struct {
    enum { STAND_IN_KERNEL, STAND_IN_FILL, STAND_IN_COPY } kind;
    dsc_cu_function function;
    stand_in_dim grid;
    unsigned threads, shared_bytes;
    char argument[STAND_IN_MAX_ARGUMENT_BYTES];
    dsc_cu_address to, from;
    size_t bytes;
    unsigned char byte;
} stand_in_node;

bool stand_in_is_capturing(void);
dsc_cu_result stand_in_record(const stand_in_node *node);
/* For every other call: during a capture it fails, and spoils the capture. A card allows a few of them. */
dsc_cu_result stand_in_forbid_capture(void);

#endif
