/* secret_forms.h: the ways in which programs write a secret. */
#pragma once

#include "spec/text/needles.h"

/* Adds the secret as it is, JSON-escaped, URL-encoded and in base64, and by the line if it has several. */
void secret_forms_add(struct needles *forms, const char *secret);

/* The lines of a secret that give it away alone, or the whole if it has none such. */
GStrv secret_lines(const char *secret);
