/* identity.h: which cases of two runs are the same test. */
#pragma once

#include "verify/results/account.h"

/* What stays the same from run to run, and from folder to folder. To be freed. */
char *identity_of(const struct entry *entry);
/* The same for all the cases of its suite. */
char *identity_of_suite(const struct entry *entry);
/* The same for all the cases that one function makes from its data. */
char *identity_of_function(const struct entry *entry, const struct runner *runner);

/* The account that the same runner gave in `results`, or NULL. `results` may be NULL. */
const struct account *identity_find_account(const struct test_results *results, const struct account *like);

/* A bag counts how often it holds each text. Both functions take the key. */
GHashTable *bag_new(void);
void bag_put(GHashTable *bag, char *key);
bool bag_take(GHashTable *bag, char *key);

/* The failures of `account` that `other` does not name, as entries. `other` may be NULL. */
GPtrArray *identity_failures_not_in(const struct account *account, const struct account *other);
/* How many there are at least, with those that have no name. */
gint64 identity_count_failures_not_in(const struct account *account, const struct account *other);
