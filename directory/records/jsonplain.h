/* A quick way past jansson, which takes most of a read's time to build values that are thrown away. */
#pragma once

#include "router/base/buf.h"

/* The length of the object that starts the text, if jsontext_parse() would surely accept it. Otherwise 0,
 * which is no verdict: exponents, surrogates, deep nesting and every error are left to jansson. */
size_t jsonplain_length(struct slice text);
