/* Durable texts by name, as the files of a folder. */
#pragma once

#include "common/json/json.h"

/* Makes the folder, and locks it for as long as the process runs. */
bool folder_claim(const char *folder, struct error *error);
/* NULL deletes. */
bool folder_write(const char *folder, const char *name, const char *text, struct error *error);
/* Sets each as a string member of the object. */
bool folder_read(const char *folder, json_t *notes, struct error *error);
