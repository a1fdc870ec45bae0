/* dotenv.h: reads .env files, in what the dialects of shells, Compose and the dotenv libraries share. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* True for .env, .env.local or prod.env, but not for a template such as .env.example. */
bool dotenv_is_file_name(const char *name);

struct dotenv_entry {
    const char *name;
    const char *value;   /* references such as ${HOME} are left as they are */
    const char *written; /* the same before its escapes were read */
    bool is_comment;     /* it is commented out */
};

/* Gives `visit` each assignment in turn, valid for that call. Any other line is passed over. */
void dotenv_read(GBytes *file, void (*visit)(void *data, const struct dotenv_entry *entry), void *data);
