#ifndef DSC_TESTS_STAND_IN_MEMORY_H
#define DSC_TESTS_STAND_IN_MEMORY_H

void stand_in_finish_copy(void);
/* Whether one allocation holds all of these bytes. */
int stand_in_is_device_memory(const void *start, unsigned long bytes);

#endif
