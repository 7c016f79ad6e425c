/* Prints the path of the module that its malloc is bound to. */
#include "case.h"

int main(void)
{
    Dl_info info;
    CHECK(dladdr((void *)malloc, &info) && dlsym(RTLD_DEFAULT, "malloc") == (void *)malloc);
    puts(info.dli_fname);
}
