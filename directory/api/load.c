#include "directory/api/load.h"

bool load_get(struct request *request, struct error *error)
{
    (void)request;
    return error_set(error, ERR_UNSUPPORTED, "load figures are not available yet");
}
