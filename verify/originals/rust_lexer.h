/* rust_lexer.h: Rust's tokens. Each mark of punctuation is a token of its own. */
#pragma once

#include "verify/originals/tokens.h"

extern const struct lexer rust_lexer;

/* Where the `//!` comments just before this token end; if there are none, where the token before it does. */
const char *rust_module_docs_end(const struct token *token);
