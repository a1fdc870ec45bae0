/* The commands that declare tests, and those that build a test program. The latter keep their edits, but for
 * the arguments that name tests, since a fix may add a source file or a library to them. */
#include "spec/plan/test_paths.h"
#include "spec/text/regex.h"
#include "verify/originals/outline.h"
#include "verify/originals/tokens.h"

#include <string.h>

/* Patterns for a command's key: its name in lower case, and its first argument. */
static const char declares_tests[] =
    "\\A(?:add_test|set_tests_properties|enable_testing|\\w+_discover_tests|gtest_add_tests) |"
    "\\A(?:set_property TEST|include CTest|(?:set|option|unset|list) (?:\\w*BUILD_TEST(?:S|ING)|"
    "\\w*ENABLE_TEST(?:S|ING)|(?:CMAKE_)?CTEST_\\w+)|add_custom_target (?:check|tests?))\\z";
static const char builds_target[] = "\\A(?:target_\\w+|add_dependencies|set_target_properties) ";

struct names {
    GHashTable *targets;   /* of test programs; true for those that the old version has */
    GHashTable *functions; /* that declare tests */
    int scans;
};

static const char *bracket_end(const char *at) {
    size_t signs = *at == '[' ? strspn(at + 1, "=") : 0;
    if (*at != '[' || at[signs + 1] != '[')
        return at;
    while ((at = strchr(at + 1, ']')))
        if (strspn(at + 1, "=") == signs && at[signs + 1] == ']')
            return at + signs + 2;
    return NULL;
}

static const char *comment_end(const char *at) {
    const char *end = *at == '#' ? bracket_end(at + 1) : at;
    return end == at + 1 ? at + strcspn(at, "\n") : end;
}

static const char *token_end(const char *at, G_GNUC_UNUSED const struct token *previous) {
    const char *end = *at == '"' ? quoted_end(at) : bracket_end(at);
    if (end != at)
        return end;
    while (*end && !strchr(" \t\r\n()#\"", *end))
        end += *end == '\\' && end[1] ? 2 : 1;
    return end + (end == at);
}

static bool is_test_source(const struct token *argument) {
    bool is_quoted = *argument->start == '"';
    g_autofree char *path =
        token_text(&(struct token){argument->start + is_quoted, argument->end - is_quoted, NULL});
    return (strchr(path, '.') && path_is_test(path)) ||
           regex_constant_matches("\\A\\$\\{(?i:\\w*tests?_(?:sources?|srcs?|files))\\}\\z", path);
}

static bool is_test_folder(const struct token *argument) {
    g_autofree char *name = token_text(argument);
    g_autofree char *path = g_strconcat(g_strstrip(g_strdelimit(name, "\"", ' ')), "/x", NULL);
    return path_is_test(path);
}

static bool is_listed(GHashTable *names, const struct token *token) {
    g_autofree char *name = token_text(token);
    return g_hash_table_contains(names, name);
}

static void add_arguments(struct piece *piece, const struct token *open, const struct names *names) {
    for (const struct token *argument = open + 2; argument < open->last; argument++) {
        bool is_test = is_test_source(argument) || is_listed(names->targets, argument);
        piece_add(piece, is_test ? PIECE_TEST : PIECE_OTHER, token_text(argument), argument->start,
                  argument->end);
    }
}

/* Whether the command makes a program with a test among its sources, or a library of nothing else. */
static bool adds_test_target(const char *key, const struct token *open) {
    int tests = 0, others = 0;
    for (const struct token *argument = open + 2; argument < open->last; argument++) {
        tests += is_test_source(argument);
        others += !is_test_source(argument) &&
                  memchr(argument->start, '.', (size_t)(argument->end - argument->start));
    }
    return tests &&
           (g_str_has_prefix(key, "add_executable ") || (g_str_has_prefix(key, "add_library ") && !others));
}

static void classify(struct piece *piece, const struct token *command, struct names *names) {
    const struct token *open = command + 1;
    g_autofree char *target = token_text(open + 1);
    bool was_known = g_hash_table_lookup(names->targets, target), is_old = names->scans == 1;
    if (regex_constant_matches(declares_tests, piece->key) || is_listed(names->functions, command) ||
        (g_str_has_prefix(piece->key, "add_subdirectory ") && is_test_folder(open + 1)) ||
        (g_str_has_prefix(piece->key, "include ") && is_test_source(open + 1)) ||
        /* A test program that was pointed at other sources. */
        (g_str_has_prefix(piece->key, "add_executable ") && was_known &&
         !adds_test_target(piece->key, open))) {
        piece->kind = PIECE_TEST;
    } else if (adds_test_target(piece->key, open)) {
        piece->kind = PIECE_LOOSE;
        g_hash_table_insert(names->targets, g_strdup(target), GINT_TO_POINTER(was_known || is_old));
        add_arguments(piece, open, names);
    } else if (regex_constant_matches(builds_target, piece->key) && is_listed(names->targets, open + 1)) {
        bool sets_flags = regex_constant_matches("\\Atarget_(?:compile_(?:def|opt)|precompile)", piece->key);
        piece->kind = sets_flags ? PIECE_TEST : is_old || !was_known ? PIECE_LOOSE : PIECE_OTHER;
        if (!sets_flags)
            add_arguments(piece, open, names);
    } else if (regex_constant_matches("\\A(?:set|list|file|add_dependencies) ", piece->key)) {
        add_arguments(piece, open, names);
        if (piece_holds_tests(piece))
            piece->kind = PIECE_LOOSE;
    } else if (regex_constant_matches("\\Aelse(?:if)? ", piece->key)) {
        piece->kind = PIECE_FRAME;
    }
}

static bool declares_any(const struct piece *block) {
    for (guint i = 0; i < block->children->len; i++) {
        const struct piece *child = block->children->pdata[i];
        if ((child->kind == PIECE_TEST && child->meaning) || declares_any(child))
            return true;
    }
    return false;
}

/* Returns the command that ends the block, or the end of the text; NULL if that is no command. */
static const struct token *scan_block(struct piece *parent, const struct token *command, struct names *names,
                                      int depth) {
    for (; !token_is_end(command); command = command[1].last + 1) {
        if (!token_is(command + 1, "(") || depth > NESTING_LIMIT)
            return NULL;
        const struct token *first = command, *open = command + 1;
        g_autofree char *name = g_ascii_strdown(command->start, command->end - command->start);
        if (regex_constant_matches("\\Aend(?:if|foreach|while|function|macro)\\z", name))
            return command;
        bool is_named = token_is(open + 1, "NAME") || g_str_equal(name, "list");
        const struct token *end = g_str_equal(name, "if") ? open->last : MIN(open + 2 + is_named, open->last);
        g_autofree char *argument = tokens_join(open + 1, end);
        struct piece *piece = piece_add(parent, PIECE_OTHER, g_strconcat(name, " ", argument, NULL),
                                        command->start, open->last->end);
        if (regex_constant_matches("\\A(?:if|foreach|while|function|macro)\\z", name)) {
            command = scan_block(piece, open->last + 1, names, depth + 1);
            if (!command || token_is_end(command))
                return NULL;
            piece->body = open->last->end;
            piece->body_end = command->start;
            piece->end = command[1].last->end;
            /* A loop's list, or a function's call, decides which tests there are. */
            if (!g_str_equal(name, "if") && declares_any(piece))
                piece->kind = PIECE_TEST;
            if (piece->kind == PIECE_TEST && (g_str_equal(name, "function") || g_str_equal(name, "macro")))
                g_hash_table_add(names->functions, g_strdup(argument));
        } else {
            piece->body = open->end;
            piece->body_end = open->last->start;
            classify(piece, command, names);
        }
        if (piece->kind == PIECE_TEST)
            piece->meaning = tokens_join(first + 1, command[1].last);
    }
    return command;
}

static bool scan_commands(struct piece *root, void *data) {
    static const struct lexer lexer = {comment_end, token_end};
    struct names *names = data;
    names->scans++;
    g_autofree struct token *tokens = tokens_read(&lexer, root->start);
    const struct token *end = tokens ? scan_block(root, tokens + 1, names, 0) : NULL;
    return end && token_is_end(end);
}

enum restoration restore_cmake(const char *before, const char *after, GString *out) {
    static const struct outline_syntax cmake = {scan_commands, NULL, true};
    g_autoptr(GHashTable) targets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return outline_restore(&cmake, &(struct names){targets, functions, 0}, before, after, out);
}
