#include "report/progress.h"

void (*nmt_progress_hook)(const char *activity, const char *subject);
