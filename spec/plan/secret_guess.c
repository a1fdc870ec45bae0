#include "spec/plan/secret_guess.h"

#include "spec/text/regex.h"
#include "spec/text/text.h"

#include <string.h>

enum { SHORTEST_UNLISTED_SECRET = 8, SHORTEST_GENERATED_SECRET = 16 };

static bool is_secret_word(const char *word) {
    static const char *const whole[] = {"KEY", "KEYS", "PASS", "PAT", "AUTH", "CREDS", "SECRETS", NULL};
    static const char *const endings[] = {"APIKEY",     "ACCESSKEY",  "SECRETKEY",  "PRIVATEKEY",
                                          "TOKEN",      "SECRET",     "PASSWD",     "PASSWORD",
                                          "PASSPHRASE", "CREDENTIAL", "CREDENTIALS"};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        if (g_str_has_suffix(word, endings[i]))
            return true;
    return text_index(whole, word) >= 0;
}

/* The defaults of manuals and images. Masking one would hide a common word, and protect nothing. */
static bool is_well_known(const char *value) {
    static const char *const defaults[] = {
        "password",   "postgres",  "postgresql",  "changeme",    "change-me",  "change_me", "changeit",
        "minioadmin", "rabbitmq",  "keycloak",    "wordpress",   "localhost",  "username",  "required",
        "disabled",   "undefined", "placeholder", "development", "production", "pass",      "secret",
        "example",    "test",      "root",        "admin",       "guest",      NULL};
    g_autofree char *lower = g_ascii_strdown(value, -1);
    return text_index(defaults, lower) >= 0;
}

static bool is_long_enough(const char *value) {
    return strnlen(value, SHORTEST_UNLISTED_SECRET) == SHORTEST_UNLISTED_SECRET;
}

/* Such as ${DB_PASSWORD} or $(pass show db). */
static bool is_reference(const char *value) {
    return *value == '$' && regex_constant_matches("\\A\\$(\\{.*\\}|\\(.*\\)|[A-Z_][A-Z0-9_]*)\\z", value);
}

bool guess_is_placeholder(const char *value) {
    return !*value || is_reference(value) || is_well_known(value);
}

bool guess_is_secret(const char *name, const char *value) {
    /* A name that ends in one of these says where a secret is, or what kind, and holds none itself. */
    static const char *const pointers[] = {"FILE", "PATH", "DIR",  "SOCK",   "NAME",
                                           "TYPE", "ENV",  "MODE", "METHOD", NULL};
    if (!is_long_enough(value) || g_str_has_prefix(name, "GIT_CONFIG_KEY_"))
        return false;
    g_autofree char *upper = g_ascii_strup(name, -1);
    bool secret = false;
    char *rest = upper;
    for (const char *word; (word = strsep(&rest, "_-."));) {
        g_autofree char *letters = g_strndup(word, strcspn(word, "0123456789"));
        secret |= is_secret_word(letters) || (word != upper && g_str_equal(word, "PWD"));
        secret &= rest || text_index(pointers, word) < 0;
    }
    return secret && !is_well_known(value);
}

bool guess_is_secret_in_file(const char *name, const char *value) {
    static const char settings[] =
        "(?i)[_.-](URL|URI|HOST|DOMAIN|ENDPOINT|ISSUER|AUDIENCE|PROVIDER|DRIVER|BACKEND|STRATEGY|ALGORITHM|"
        "SCOPES?|HEADER|PREFIX|REGION|USER|USERNAME|EMAIL|TTL|TIMEOUT|LIFETIME|EXPIRY|EXPIRATION|EXPIRES(_IN)"
        "?)$";
    return guess_is_secret(name, value) && !is_reference(value) &&
           (guess_is_generated(value) || !regex_constant_matches(settings, name));
}

bool guess_is_generated(const char *value) {
    int humps = 0;
    bool has_inner_digit = false;
    for (const char *p = value; *p; p++) {
        humps += g_ascii_islower(*p) && g_ascii_isupper(p[1]);
        has_inner_digit |= g_ascii_isdigit(*p) && g_ascii_isalpha(p[1]);
    }
    return strlen(value) >= SHORTEST_GENERATED_SECRET && (has_inner_digit || humps > 3);
}

struct visitor {
    void (*visit)(void *data, const char *written, const char *decoded);
    void *data;
};

static void offer(struct visitor visitor, const char *written) {
    g_autofree char *decoded = g_uri_unescape_string(written, NULL);
    visitor.visit(visitor.data, written, decoded && is_long_enough(decoded) ? decoded : written);
}

static void offer_login(struct visitor visitor, const char *user, const char *password) {
    g_autofree char *login = g_strconcat(user, ":", password, NULL),
                    *delimited = g_strconcat("//", login, "@", NULL);
    if (guess_is_generated(user) && (!*password || g_str_equal(password, "x-oauth-basic")))
        offer(visitor, user);
    else if (guess_is_placeholder(password))
        return;
    else if (is_long_enough(password) && !g_str_equal(user, password))
        offer(visitor, password);
    else
        offer(visitor, is_long_enough(login) ? login : delimited);
}

static void offer_parameter(struct visitor visitor, const char *name, const char *value) {
    if (guess_is_secret_in_file(name, value))
        offer(visitor, value);
}

void guess_url_passwords(const char *text,
                         void (*visit)(void *data, const char *written, const char *decoded), void *data) {
    static const struct {
        char sign; /* that any match has */
        const char *pattern;
        void (*offer)(struct visitor visitor, const char *first, const char *second);
    } places[] = {
        /* People leave an @ or a / in a password unescaped; but in host:80/@name there is none. */
        {'@', "://([^\\s:/@\\[\"]*+)(?::(?!\\d+[/?,])([^\\s/\"]*|[^\\s@\"]{1,256}))?@", offer_login},
        {'=', "[?&;]([\\w.-]++)=([^\\s&;#\"']++)", offer_parameter},
    };
    const char *url = strstr(text, "://"), *end = text + strlen(text);
    struct subject groups[REGEX_GROUPS];
    for (size_t i = 0; url && i < G_N_ELEMENTS(places); i++) {
        for (const char *p = url; strchr(p, places[i].sign) &&
                                  regex_capture(regex_constant(places[i].pattern),
                                                (struct subject){p, (size_t)(end - p), false}, groups);
             p = groups[0].bytes + groups[0].size) {
            g_autofree char *first = g_strndup(groups[1].bytes, groups[1].size),
                            *second = g_strndup(groups[2].bytes, groups[2].size);
            places[i].offer((struct visitor){visit, data}, first, second);
        }
    }
}
