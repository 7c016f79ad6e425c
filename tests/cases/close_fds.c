/* Closes every descriptor above 2, as daemons do, and reuses the numbers for its own file,
 * which nobody else may read, write or close. At the end they all point at stdout. */
#include "case.h"

#include <string.h>

SITE void site_kept(int depth)
{
    for (int i = 0; i < 1000; i++) {
        void *p = malloc(94);
        CHECK(p);
        KEEP(p);
        if (i % 100)
            free(p);
    }
    if (depth)
        site_kept(depth - 1);
    KEEP(0);
}

int main(void)
{
    long limit = sysconf(_SC_OPEN_MAX);
    int top = limit < 1024 ? (int)limit - 24 : 1000;
    char text[8] = "";
    site_kept(0);
    for (int fd = 3; fd < limit && fd < 65536; fd++)
        close(fd);
    int file = memfd_create("mine", 0);
    CHECK(file >= 0 && file <= 3);
    CHECK(pwrite(file, "mine", 4, 0) == 4);
    for (int fd = 3; fd < top; fd++)
        CHECK(dup2(file, fd) == fd);
    site_kept(18);
    usleep(30000);
    for (int fd = 3; fd < top; fd++)
        CHECK(lseek(fd, 0, SEEK_CUR) == 0);
    CHECK(pread(file, text, sizeof text - 1, 0) == 4 && !strcmp(text, "mine"));
    puts("expect malloc site_kept 18800 200");
    puts("ok");
    fflush(stdout);
    for (int fd = 3; fd < top; fd++)
        dup2(1, fd); /* a stray write at exit lands after "ok" */
}
