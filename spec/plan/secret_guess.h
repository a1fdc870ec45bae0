/* secret_guess.h: what looks like a secret, by a name and a value alone. */
#pragma once

#include <stdbool.h>

/* True for a variable that is named like a key, token or password, and whose value could be one. */
bool guess_is_secret(const char *name, const char *value);
/* The same for an entry of a .env file, where settings such as AUTH_PROVIDER stand among the secrets. */
bool guess_is_secret_in_file(const char *name, const char *value);

/* True for nothing, a reference to another variable, or a default such as changeme. */
bool guess_is_placeholder(const char *value);
/* True for a value that looks generated, unlike a password that someone made up for a test. */
bool guess_is_generated(const char *value);

/* Gives `visit` each password of a URL in `text`, as it is written there and decoded. A password that is too
 * short to be told from other text comes with what surrounds it. */
void guess_url_passwords(const char *text,
                         void (*visit)(void *data, const char *written, const char *decoded), void *data);
