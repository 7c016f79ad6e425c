/* Loaded and unloaded by modules.c, in several builds. */
int module_function(void);
int module_function(void)
{
    return NUMBER;
}
