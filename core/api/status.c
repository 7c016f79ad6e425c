#include <nmt/base.h>

const char *nmt_status_text(nmt_status status)
{
    switch (status) {
    case NMT_OK:
        return "success";
    case NMT_EINVAL:
        return "invalid argument";
    case NMT_ENOMEM:
        return "no memory for nmt's records";
    case NMT_ENOENT:
        return "nothing is known at that address";
    case NMT_EBUDGET:
        return "over a hard budget";
    case NMT_EOFF:
        return "tracking is off";
    case NMT_EIO:
        return "a file could not be made, read or written";
    case NMT_ENOTSUP:
        return "not supported here";
    case NMT_EBUSY:
        return "still in use";
    }
    return "unknown status";
}
