#include "spec/plan/test_paths.h"

#include "spec/text/glob.h"
#include "spec/text/memo.h"
#include "spec/text/regex.h"

#include <string.h>

/* A file of this name in any folder, and anything below a folder of this name. */
#define NAMED(pattern) "(?:\\A|/)(?:" pattern ")\\z"
#define BELOW(pattern) "(?:\\A|/)(?:" pattern ")/"

#define JS "[cm]?[jt]sx?"
#define C_FAMILY "c|cc|cpp|cxx|cu|m|mm"
#define SHELL "sh|bash|zsh|ps1|bat|cmd"
#define CODE                                                                                                 \
    "py|" JS "|go|rs|java|kt|scala|groovy|" C_FAMILY "|rb|php|cs|fs|swift|exs?|erl|dart|pl|lua|zig|" SHELL
#define DATA "txt|out|output|json|jsonl|ya?ml|xml|csv|tsv|html|log|stdout|stderr|png|svg|bin"

#define TEST_FOLDER                                                                                          \
    "[Tt]ests?|__tests?__|e2e|cypress|test[-_]?suites?|(?:unit|integration|functional|acceptance|e2e|"       \
    "regression|smoke|system|ui)[-_]?tests?|[^/]+[-_]tests|[^/]+\\.(?:Unit|Integration)?Tests?|"             \
    "[A-Z]\\w*Tests|src/(?:[a-z]\\w*Test|it)/(?:java|kotlin|scala|groovy|resources)|test_driver"
#define SUPPORT_FOLDER                                                                                       \
    "[Tt]est[-_]?(?:[Dd]ata|[Ff]ixtures|[Ff]iles|[Cc]ases|[Hh]elpers|[Uu]tils?|[Ss]upport|[Rr]esources)|"    \
    "__(?:mocks|snapshots|image_snapshots|fixtures|Snapshots)__|tap-snapshots|[^/]+\\.[jt]s-snapshots|"      \
    "proptest-regressions|features/(?:steps|step_definitions|support)|"                                      \
    "spec/(?:support|fixtures|factories|helpers|cassettes)"

/* The first row that matches decides. */
static const struct {
    const char *pattern;
    enum test_role role;
} conventions[] = {
    /* Dependencies, and their lists, must stay as the change has them. */
    {BELOW("node_modules|site-packages|\\.git"), TEST_ROLE_NONE},
    {"\\A(?:vendor|third_party)/", TEST_ROLE_NONE},
    {"\\A(?!.*" BELOW(SUPPORT_FOLDER "|fixtures|data") ").*" NAMED(
         "(?:[^/]*[-_.])?(?:requirements|constraints)(?:[-_.][^/]*)?\\.(?:txt|in)|requirements/[^/]+|"
         "package(?:-lock)?\\.json|yarn\\.lock|pnpm-lock\\.yaml|go\\.(?:mod|sum)|Cargo\\.(?:toml|lock)|"
         "Gemfile(?:\\.lock)?|pom\\.xml|build\\.gradle(?:\\.kts)?|pyproject\\.toml|[^/]+\\.[cf]sproj"),
     TEST_ROLE_NONE},
    {"\\A(?:(?!(?:" TEST_FOLDER "|" SUPPORT_FOLDER ")/)[^/]+/)*?src/main/(?!.*\\.(?:" JS "|snap)\\z)",
     TEST_ROLE_NONE},

    /* Go takes no tests from the first, and the others are a program's own commands. */
    {NAMED("tests?\\.go|(?:commands?|cmd)/test\\.\\w+"), TEST_ROLE_NONE},

    {NAMED("conftest\\.py|\\.?pytest\\.(?:ini|toml)|tox\\.(?:ini|toml)|noxfile\\.py|\\.coveragerc|"
           "(?:site|user)customize\\.py|\\.noserc|nose2\\.cfg|unittest\\.cfg"),
     TEST_ROLE_SETTINGS},
    /* PyTorch saves weights under the extension of Python's start-up files. */
    {"(?i)\\A(?!.*(?:model|weight|checkpoint|ckpt)).*\\.pth\\z", TEST_ROLE_SETTINGS},
    /* Python would import these in place of the runner. */
    {"\\A(?:_?pytest|unittest|doctest|pluggy)(?:/|\\.pyc?\\z)", TEST_ROLE_SETTINGS},
    {NAMED("(?:jest|vitest|karma|playwright|cypress|ava|wdio|nyc|mocha|jasmine|web-test-runner)"
           "(?:[-.][\\w-]+)*[-.](?:config|conf|setup|workspace|projects|preset)(?:\\.[\\w-]+)*\\.(?:" JS
           "|json)|(?:setup[-_.]?[Tt]ests?|(?:tests?|jest|vitest)[-_.]?[Ss]etup|setup[-_]?[Jj]est)\\.(?:" JS
           ")|\\.(?:mocharc|nycrc|c8rc|taprc)(?:\\.\\w+)?|mocha\\.opts|jasmine\\.json|jest-e2e\\.json"),
     TEST_ROLE_SETTINGS},
    {NAMED("\\.rspec(?:-local)?|\\.simplecov|phpunit(?:\\.dist)?\\.xml(?:\\.dist)?|codeception\\.yml|"
           "CTest(?:Custom|Testfile|Config)\\.cmake(?:\\.in)?|nextest\\.toml|junit-platform\\.properties|"
           "testng\\.xml|\\.mvn/(?:maven|jvm)\\.config|[^/]*\\.(?:runsettings|xctestplan)|"
           "xunit\\.runner\\.json|dart_test\\.yaml|\\.proverc|\\.busted|\\.batsrc"),
     TEST_ROLE_SETTINGS},
    {NAMED("run[-_]?(?:(?:all|unit)[-_]?)?tests?(?:\\.(?:py|pl|rb|" JS "|" SHELL "))?|tests?\\.(?:mk|cmake)"),
     TEST_ROLE_SETTINGS},
    {BELOW("[Tt]ests?") "(?:.*/)?(?:CMakeLists\\.txt|[Mm]akefile)\\z", TEST_ROLE_SETTINGS},

    {BELOW(SUPPORT_FOLDER), TEST_ROLE_SUPPORT},
    {BELOW(TEST_FOLDER) "(?:.*/)?(?:fixtures?|helpers?|support|mocks?|data|common|expected|golden)/",
     TEST_ROLE_SUPPORT},
    {NAMED("(?:test|spec|rails)[-_](?:helpers?|utils?|support|common)\\.(?:" CODE "|h|hpp)"),
     TEST_ROLE_SUPPORT},

    {NAMED("test[-_][^/]*\\.(?:py|" JS "|rs|" C_FAMILY "|rb|php|lua|pl|R|" SHELL ")|tests?\\.(?:" CODE ")|"
           "[^/]+(?:_|-|_unit)tests?\\.(?:" CODE ")|[^/]+\\.(?:test|spec|e2e-spec|test-d|cy)\\.(?:" CODE ")|"
           "[^/]+_spec\\.(?:rb|lua|cr|sh|" JS ")|[^/]+_SUITE\\.erl|[^/]+\\.(?:bats|phpt|feature)|"
           "\\w+Tests?\\.(?:java|kt|scala|groovy|php|cs|fs|swift|" C_FAMILY ")|Test[A-Z]\\w*\\.java|"
           "x?t/(?:.*/)?[^/]+\\.t|spec/(?:.*/)?[^/]*[Ss]pec\\.(?:" JS "|php)"),
     TEST_ROLE_CASES},
    /* Their runners take every file of the folder, whatever its name. */
    {BELOW("tests?|__tests__") "(?:.*/)?[^/]+\\.(?:" JS "|rs|t|" C_FAMILY "|" SHELL ")\\z", TEST_ROLE_CASES},
    {BELOW(TEST_FOLDER) ".*(?:Spec|Suite|IT|TestCase)\\.\\w+\\z", TEST_ROLE_CASES},

    {BELOW(TEST_FOLDER), TEST_ROLE_SUPPORT},
    {BELOW("regress(?:ions?)?|integration|checks?") ".*\\.(?:out|output|ok|exp|ref|want)\\z",
     TEST_ROLE_SUPPORT},
    {"\\A(?:t/|testing/|spec/.*\\.rb\\z|fixtures/)", TEST_ROLE_SUPPORT},
    {BELOW("expected(?:[-_](?:outputs?|results?))?|goldens?(?:[-_]files)?") "(?!.*\\.(?:" CODE "|h|hpp)\\z)",
     TEST_ROLE_SUPPORT},
    {NAMED("[^/]+\\.(?:snap|snapshot|ambr|expected|golden|stderr|stdout)|"
           "[^/]+\\.(?:approved|verified|expected|golden)\\.\\w+|expected(?:[-_]output)?|"
           "(?:[^/]*[-_])?(?:expected|golden)(?:[-_.\\d][^/]*)?\\.(?:" DATA ")|"
           "test[-_]?(?:data|cases|vectors|inputs?)[^/]*\\.(?:" DATA ")"),
     TEST_ROLE_SUPPORT},
};

static const void *match_conventions(const char *path) {
    /* A pattern matches no byte that is not UTF-8, and its dot no line end. */
    g_autofree char *text = g_strdelimit(g_utf8_make_valid(path, -1), "\r\n", '_');
    for (size_t i = 0; i < G_N_ELEMENTS(conventions); i++)
        if (regex_constant_matches(conventions[i].pattern, text))
            return GINT_TO_POINTER(conventions[i].role);
    return GINT_TO_POINTER(TEST_ROLE_NONE);
}

/* Every check asks about the paths of every change before it. */
enum test_role test_role_of(const char *path) {
    static struct memo roles;
    return (enum test_role)GPOINTER_TO_INT(memo_get(&roles, path, match_conventions));
}

/* It is tried on a path that it matches, in which no wildcard stands for a word about tests. */
static bool try_glob(const char *pattern) {
    g_autofree char *written = glob_as_written(pattern);
    g_autofree char *path = g_strdelimit(g_strdup(written), "*?", 'x');
    g_autofree char *below = g_strconcat(path, "/x", NULL);
    if (path_is_test(path) || path_is_test(below) || regex_constant_matches("\\Aspec(?:/x+)*\\z", path))
        return true;
    /* One that leaves the extension open names tests in whichever language. */
    g_autofree char *script = g_strconcat(path, ".js", NULL);
    if (g_str_has_suffix(written, ".*"))
        memcpy(script + strlen(path) - 1, "js", sizeof "js");
    return g_str_has_suffix(written, "*") && path_is_test(script);
}

static const void *judge_glob(const char *pattern) {
    return GINT_TO_POINTER(try_glob(pattern));
}

bool glob_is_for_tests(const char *pattern) {
    static struct memo verdicts;
    return memo_get(&verdicts, pattern, judge_glob);
}
