#ifndef DSC_TESTS_EMULATOR_MEMORY_H
#define DSC_TESTS_EMULATOR_MEMORY_H

void emulator_finish_copy(void);
/* Whether one allocation holds all of these bytes. */
int emulator_is_device_memory(const void *start, unsigned long bytes);

#endif
