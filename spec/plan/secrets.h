/* secrets.h: which values are secrets, and who may see them. A secret is listed by the plan, or guessed. */
#pragma once

#include "spec/plan/plan.h"
#include "spec/text/mask.h"

typedef struct secrets Secrets;

/* An empty collection. The plan may be NULL. Guesses that its text shows to be no secrets are never added. */
struct secrets *secrets_new(const struct plan *plan);
void secrets_free(struct secrets *secrets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Secrets, secrets_free)

/* Adds those of our environment, and of the plan's params and variables. */
void secrets_add_plan(struct secrets *secrets);
/* Adds those of one NAME=VALUE. */
void secrets_add_entry(struct secrets *secrets, const char *entry);
void secrets_add_env_file(struct secrets *secrets, GBytes *file);

/* What to look for in public text, one to a line. Empty if nothing was guessed. */
GBytes *secrets_guessed_lines(const struct secrets *secrets);
/* Drops each guess whose lines are all in `public_text`. */
void secrets_drop_guesses(struct secrets *secrets, struct subject public_text);

/* NULL if there are none. */
struct mask *secrets_to_mask(const struct secrets *secrets);
/* The same for what secrets_add_plan finds, which reads no file. */
struct mask *secrets_mask(const struct plan *plan);

/* Whether an inherited or plan-wide variable is kept from this node's agent and its checks. */
bool secret_is_withheld(const struct plan *plan, const struct node *node, const char *name,
                        const char *value);
