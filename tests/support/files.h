/* Temporary folders, and where the build put things. Returned paths last as long as the program. */
#pragma once

#include "tests/support/check.h"

const char *scratch_make(void);
/* Removes a folder and all in it, unless $KEEP_TEST_FILES is set. */
void scratch_remove(const char *folder);
/* Writes a file that only its owner can read, and gives its path. */
const char *scratch_write(const char *folder, const char *name, const char *text);

/* The caller frees the text. */
char *file_contents(const char *path);
/* The lengths of all the files in and below a folder. */
uint64_t folder_bytes(const char *folder);

/* A path such as "bin/partdir" in the build folder, for a program that runs from BUILD/tests/KIND/. */
const char *build_path(const char *relative);

/* Lets this process have as many descriptors as the system allows it. */
void descriptors_raise(void);
