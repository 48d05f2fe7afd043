// For each line of its input, it keeps 1 MiB and prints a line.
#include <umf.h>

#include <stdio.h>
#include <stdlib.h>

static void* volatile kept;

static int remember(void) {
    kept = malloc(1 << 20);
    return kept != NULL;
}

int main(void) {
    char line[64];
    while (fgets(line, sizeof line, stdin) && remember()) {
        if (puts("kept") < 0 || fflush(stdout) != 0) {
            return 1;
        }
    }
    return feof(stdin) && umfGetCurrentVersion() > 0 ? 0 : 1;
}
