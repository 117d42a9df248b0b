/* A card reads pinned memory at any time until the host learns that the copy has finished. So the emulator copies at
 * once, and fails if the memory has changed by then. */
#ifndef DSC_TESTS_EMULATOR_PINNED_H
#define DSC_TESTS_EMULATOR_PINNED_H

#include "tests/emulator/driver.h"

bool emulator_is_pinned(const void *start, size_t bytes);
dsc_cu_result emulator_copy_pinned(void *to, const void *from, size_t bytes);
uint64_t emulator_pinned_copies(void);                       /* how many were ever queued */
dsc_cu_result emulator_finish_pinned_copies(uint64_t count); /* the first so many */

#endif
