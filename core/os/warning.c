#include "os/os.h"

#include <string.h>

void nmt_os_warn(const char *const parts[])
{
    enum { LONGEST_PART = 120 };
    char line[400] = "nmt: ";
    size_t length = strlen(line);
    for (; *parts != NULL; parts++) {
        for (size_t i = 0; (*parts)[i] != '\0' && i < LONGEST_PART && length < sizeof line - 1;
             i++) {
            char letter = (*parts)[i];
            line[length++] = (char)(letter >= ' ' && letter <= '~' ? letter : '?');
        }
    }
    line[length++] = '\n';
    nmt_os_write_error(line, length);
}
