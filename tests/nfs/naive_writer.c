/* A rank that saves as dsc's first release did: it writes its bytes where they belong, into a folder whose name is used
 * again, and trusts its own cache. For each line "PATH OFFSET TEXT" it writes that, and prints what it reads back. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(void) {
    char path[256], offset[32], text[256];
    while (scanf("%255s %31s %255s", path, offset, text) == 3) {
        const off_t at = strtol(offset, NULL, 10);
        const size_t size = strlen(text);
        const int out = open(path, O_WRONLY | O_CREAT, 0666), in = out < 0 ? -1 : open(path, O_RDONLY);
        puts(in < 0 || pwrite(out, text, size, at) < 0 || pread(in, text, size, at) < 0 ? strerror(errno) : text);
        fflush(stdout);
        if (out >= 0) close(out);
        if (in >= 0) close(in);
    }
    return 0;
}
