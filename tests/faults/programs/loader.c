/* Calls into ./plugin.so. */
#include "program.h"

static void (*entry)(void);

static void load(void)
{
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    CHECK(plugin != NULL);
    entry = (void (*)(void))dlsym(plugin, "plugin_entry");
}

static SITE void call_plugin(void)
{
    entry();
    KEEP(0);
}

int main(int argc, char **argv)
{
    static const struct step steps[] = {
        {"load", load}, {"call", call_plugin}, {"wait", wait_for_test}};
    return perform(steps, COUNT_OF(steps), argc, argv);
}
