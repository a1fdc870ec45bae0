/* parts.h: what the importers share. A new format is a file that defines one, and a row in import.c. */
#pragma once

#include "attribution/import/import.h"

extern const struct importer who_and_when_importer, anthropic_importer, openai_importer;

/* The document if it is a list, else its `messages`; NULL unless a member of that has a `role`. */
const json_t *chat_messages(const json_t *document);
/* The message's `role`, or NULL. A well-known one comes in its usual spelling. */
const char *chat_role(const json_t *message);
/* The message's `name`, or else "assistant". */
const char *chat_agent(const json_t *message);

/* Adds `step` with the text of `content`, which is a string or a list of parts, unless there is none. */
void import_text(struct trace *trace, struct step step, const json_t *content);
/* Adds a message whose role is `user`. The first is the task. */
void import_user_text(struct trace *trace, const json_t *message, const json_t *content, gint64 at);

/* `call` has `name` and `arguments` or `input`: an object, or one written as a string. `id` may be NULL. */
void import_call(struct trace *trace, const json_t *call, const json_t *id, const char *agent, gint64 at);
void import_result(struct trace *trace, const json_t *content, const json_t *id, bool failed, gint64 at);
