/* template.h: text with ${{ }} values in it. A value is never read again, so it cannot become syntax. */
#pragma once

#include "spec/plan/expression.h"

#define TEMPLATE_OPEN "${{"

/* The size of the ${{ … }} that starts at `text`: 0 if none starts there, -1 if it is never closed. */
gssize template_placeholder_size(const char *text);

enum template_kind {
    TEMPLATE_TEXT,
    TEMPLATE_REGEX,
    TEMPLATE_GLOB /* in these two, values match literally */
};

/* Fills in the values. One that the resolver defers stays as it was written. NULL on an error. */
char *template_expand(const char *template, enum template_kind kind, struct resolver *resolver,
                      GError **error);

/* Whether the text is one ${{ }} and nothing else, but for space around it. */
bool template_is_one_value(const char *text);
/* Evaluates such a text, or a bare expression. *value is as for a resolver. */
bool template_evaluate(const char *text, struct resolver *resolver, json_t **value, GError **error);

/* The template that stands for `text` itself. */
char *template_escape(const char *text);
