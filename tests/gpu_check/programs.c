/* One executable for all of gpu-check's programs, which would each hold a copy of dsc. $DSC_CHECK_PROGRAM picks one,
 * and lasts when that program starts itself again. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The build defines PROGRAMS, and renames each program's main. */
#define PROGRAM(name) int name##_main(int argc, char **argv);
PROGRAMS
#undef PROGRAM

int main(int argc, char **argv) {
    const char *wanted = getenv("DSC_CHECK_PROGRAM");
#define PROGRAM(name)                                                                                                  \
    if (wanted && !strcmp(wanted, #name)) return name##_main(argc, argv);
    PROGRAMS
    fputs("run the scripts in bin/, not this program\n", stderr);
    return 2;
}
