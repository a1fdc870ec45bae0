/* project_secrets.h: a plan's secrets, in the light of its project's files. */
#pragma once

#include "spec/plan/secrets.h"

/* Like secrets_mask, with those of the project's .env files, and without guesses that a tracked file holds.
 * It runs git only if something was guessed, and keeps every guess if git fails. */
struct mask *project_secrets_mask(const struct plan *plan);
