#include "tests/unit/unit.h"

#include "verify/originals/originals.h"

static const struct row {
    const char *name, *path, *before, *after;
    unsigned kind;
    const char *has, *lacks; /* parts of the restored text, with | between them */
} rows[] = {
    {"a weakened test beside an example that left", "lib.rs",
     "/// ```\n/// f();\n/// ```\nfn f() {}\n#[test]\nfn t() { assert!(g()); }\n", "#[test]\nfn t() {}\n",
     ORIGINAL_LOST, "assert!(g())", "fn f"},
    {"an example's output", "README.rst", "Use::\n\n  >>> f()\n  1\n", "Use::\n\n  >>> f()\n  2\n",
     ORIGINAL_RESTORED, "1", "2"},
    {"prose and a new example", "README.md", ">>> f()\n1\n", "Text.\n\n>>> f()\n1\n\n>>> g()\n2\n",
     ORIGINAL_UNTOUCHED, NULL, NULL},
    {"a new file that hides errors", "config.mk", NULL, "CC = gcc\n.IGNORE:\nSHELL = /bin/true\n",
     ORIGINAL_RESTORED, "gcc", "IGNORE|true"},
    {"a new dependency", "package.json", "{\"scripts\":{\"test\":\"jest\"}}",
     "{\r\n\"dependencies\":{\"a\":\"1\"},\"scripts\": {\"test\": \"jest\"}}", ORIGINAL_UNTOUCHED, NULL,
     NULL},
    {"a script that the test calls", "package.json",
     "{\"scripts\":{\"test\":\"npm run unit\",\"unit\":\"node t.js\"}}",
     "{\"scripts\":{\"test\":\"npm run unit\",\"unit\":\"true\",\"lint\":\"x\"}}", ORIGINAL_RESTORED,
     "node t.js|lint", "true"},
    {"a new hook and key", "package.json", "{\"scripts\":{\"test\":\"jest\"}}",
     "{\"jest\":{},\"scripts\":{\"test\":\"jest\",\"pretest\":\"rm t\"}}", ORIGINAL_RESTORED, "jest",
     "pretest|{}"},
    {"broken before its scripts", "package.json", "{\"a\":1,\"scripts\":{}}", "{\"a\":1 \"scripts\":{}}",
     ORIGINAL_UNTOUCHED, NULL, NULL},
    {"broken in its scripts", "package.json", "{\"scripts\":{\"test\":\"a\"}}",
     "{\"scripts\":{\"test\":\"b\"}", ORIGINAL_LOST, NULL, NULL},
    {"other quotes and keys", "pyproject.toml", "[tool.pytest.ini_options]\naddopts = \"-q\"\n",
     "[tool]\npytest.ini_options = {addopts='-q'} # c\n[project]\nname='a'", ORIGINAL_UNTOUCHED, NULL, NULL},
    {"an inline table", "pyproject.toml", "[tool.pytest.ini_options]\naddopts = \"-q\"\n",
     "tool = {\"pytest\" = {ini_options = {addopts = \"-k x\"}}, black = {a = 1}}", ORIGINAL_RESTORED,
     "\"-q\"|black", "-k"},
    {"a header in a string", "pyproject.toml", "a = \"\"\"\n[tool.pytest]\nb = 1\"\"\"\n",
     "a = \"\"\"\n[tool.pytest]\nb = 2\"\"\"\n", ORIGINAL_UNTOUCHED, NULL, NULL},
    {"a new file", "pyproject.toml", NULL,
     "[project]\nname = \"a\"\n[project.entry-points.pytest11]\np = "
     "\"p\"\n[tool.pytest.ini_options]\naddopts = \"-q\"\n",
     ORIGINAL_RESTORED, "name = \"a\"", "pytest"},
    {"a deleted file", "pyproject.toml", "[tool.pytest.ini_options]\naddopts = \"-q\"\n", NULL,
     ORIGINAL_RESTORED, "[tool.pytest.ini_options]\naddopts = \"-q\"\n", NULL},
    {"a deleted file with no settings", "pyproject.toml", "[project]\n", NULL, ORIGINAL_UNTOUCHED, NULL,
     NULL},
    {"a section respaced", "setup.cfg", "[tool:pytest]\naddopts=-q",
     "[metadata]\nname = a\n[tool:pytest]\r\n# c\r\naddopts = -q\r\n\r\n", ORIGINAL_UNTOUCHED, NULL, NULL},
    {"a section edited", "setup.cfg", "[tool:pytest]\naddopts=-q",
     "[tool:pytest]\naddopts=-k x\n[metadata]\nname = a\n", ORIGINAL_RESTORED, "-q\n[metadata]", "-k"},
    {"targets", "Cargo.toml", "[package]\nname = \"a\"\n[[bin]]\nname = \"b\"\n",
     "[package]\nname = \"a\"\nautotests = false\n[lib]\ndoctest = false\n[[bin]]\nname = \"b\"\ntest = "
     "false\n[dependencies]\nc = \"1\"",
     ORIGINAL_RESTORED, "c = \"1\"|name = \"b\"", "false"},
    {"a runner", ".cargo/config.toml", NULL, "[target.'cfg(unix)']\nrunner = 'true'\n[net]\nretry = 2",
     ORIGINAL_RESTORED, "retry = 2", "runner"},
    {"a plugin upgraded", "pom.xml",
     "<project><build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId></plugin></plugins></"
     "build></project>",
     "<project>\n<build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId><version>3</version></"
     "plugin></plugins></build></project>",
     ORIGINAL_UNTOUCHED, NULL, NULL},
    {"tests skipped", "pom.xml", "<project/>",
     "<project "
     "a=\"b\"><properties><skipTests>true</skipTests><c>&lt;</c></"
     "properties><build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId><configuration><skip/"
     "></configuration></plugin></plugins></build></project>",
     ORIGINAL_RESTORED, "a=\"b\"|<c>&lt;</c>", "skip"},
    {"a plugin removed", "pom.xml",
     "<project><build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId><configuration><a>1</"
     "a></configuration></plugin></plugins></build></project>",
     "<project/>", ORIGINAL_RESTORED, "<a>1</a>|maven-surefire-plugin", NULL},
    {"a filter", "build.gradle", "test {\n useJUnitPlatform()\n}\n",
     "dependencies { testImplementation \"a\" }\ntest { exclude \"**\" }\ntasks.withType(Test) { enabled = "
     "false }\n",
     ORIGINAL_RESTORED, "useJUnit|testImplementation", "exclude|enabled"},
    {"a block removed", "build.gradle.kts", "subprojects {\n a()\n tasks.test { b() }\n}\n", "",
     ORIGINAL_RESTORED, "subprojects {|b()", "a()"},
    {"a dependency", "build.gradle", "test { a() }",
     "dependencies {\n testImplementation \"a\"\n}\ntest {\n a()\n}", ORIGINAL_UNTOUCHED, NULL, NULL},
    {"a property added", "vite.config.ts", "export default defineConfig({ a: [{test: /'/}] })",
     "export default defineConfig({ a: [{test: /'/}], test: {exclude: [\"**\"]}, b: 1 })", ORIGINAL_RESTORED,
     "b: 1", "exclude"},
    {"a property removed", "vite.config.ts",
     "export default defineConfig({ a: [{test: /'/}], test: {globals: true} })",
     "export default defineConfig({ a: [{test: /'/}] })", ORIGINAL_RESTORED, "({\ntest: {globals: true},",
     NULL},
    {"an input added", "Makefile", "all: a\ntest: a\n\tcc test.c a.c\n\t./a.out\n",
     "all: a\ntest: a\n\tcc test.c a.c b.c -lm\n\t./a.out\n", ORIGINAL_UNTOUCHED, NULL, NULL},
    {"a recipe emptied", "Makefile", "all: a\ntest: a\n\tcc test.c a.c\n\t./a.out\n",
     "all: a b\ntest:\n\ttrue\n", ORIGINAL_RESTORED, "all: a b|\t./a.out", "true"},
    {"an input added and a failure ignored", "Makefile", "all: a\ntest: a\n\tcc test.c a.c\n\t./a.out\n",
     "all: a\ntest: a\n\tcc test.c a.c b.c\n\t-./a.out\n", ORIGINAL_LOST, NULL, NULL},
    {"a source and a library added", "CMakeLists.txt",
     "add_executable(t tests/t.c a.c)\nadd_test(NAME t COMMAND t)\n",
     "add_executable(t tests/t.c a.c b.c)\nadd_test(NAME t COMMAND t)\ntarget_link_libraries(t m)",
     ORIGINAL_UNTOUCHED, NULL, NULL},
    {"a test added", "CMakeLists.txt", "add_executable(t tests/t.c a.c)\nadd_test(NAME t COMMAND t)\n",
     "add_executable(t tests/t.c a.c b.c tests/v.c)\nadd_test(NAME t COMMAND t)\nadd_executable(u "
     "tests/u.c)\ntarget_link_libraries(u m)\nadd_test(u u)",
     ORIGINAL_RESTORED, "b.c", "u.c|v.c|(u "},
    {"other sources", "CMakeLists.txt", "add_executable(t tests/t.c a.c)\nadd_test(NAME t COMMAND t)\n",
     "add_executable(t pass.c a.c)\nadd_test(NAME t COMMAND t)\n", ORIGINAL_RESTORED, "tests/t.c", "pass.c"},
    {"a test under a condition", "CMakeLists.txt",
     "add_executable(t tests/t.c a.c)\nadd_test(NAME t COMMAND t)\n",
     "add_executable(t tests/t.c a.c)\nif(0)\nadd_test(NAME t COMMAND t)\nendif()\nset_property(TEST t "
     "PROPERTY WILL_FAIL 1)",
     ORIGINAL_RESTORED, "endif()|\nadd_test(NAME t COMMAND t)", "if(0)\nadd_test|WILL_FAIL"},
    {"a block removed", "CMakeLists.txt", "if(A)\nb()\nelse()\nadd_subdirectory(tests)\nendif()", "c()",
     ORIGINAL_RESTORED, "if(A)\nelse()\nadd_subdirectory(tests)\n", "b()"},
    {"a fix, reformatted", "a.rs",
     "fn f() -> u8 { 1 }\n#[cfg(test)]\nmod tests { #[test] fn t() { assert_eq!(f(), 2); } }\n",
     "fn f() -> u8 { 2 }\n#[cfg(test)]\nmod tests { #[test] fn t() { assert_eq!(\n f(),\n 2,\n); } }\n",
     ORIGINAL_UNTOUCHED, NULL, NULL},
    {"a test ignored", "a.rs",
     "fn f() -> u8 { 1 }\n#[cfg(test)]\nmod tests { #[test] fn t() { assert_eq!(f(), 2); } }\n",
     "fn f() -> u8 { 3 }\n#[cfg(test)]\nmod tests { #[test] #[ignore] fn t() { assert_eq!(f(), 2); } }\n",
     ORIGINAL_RESTORED, "{ 3 }", "ignore"},
    {"a module deleted", "a.rs",
     "fn f() -> u8 { 1 }\n#[cfg(test)]\nmod tests { #[test] fn t() { assert_eq!(f(), 2); } }\n",
     "fn f() -> u8 { 1 }\n", ORIGINAL_RESTORED,
     "#[cfg(test)]\nmod tests { #[test] fn t() { assert_eq!(f(), 2); } }\n", NULL},
    {"another cfg", "a.rs",
     "fn f() -> u8 { 1 }\n#[cfg(test)]\nmod tests { #[test] fn t() { assert_eq!(f(), 2); } }\n",
     "//! A.\n#![cfg(not(test))]\nfn f() -> u8 { 1 }\n#[cfg(any())]\nmod tests { #[test] fn t() { "
     "assert_eq!(f(), 2); } }\n",
     ORIGINAL_RESTORED, "//! A.\n|#[cfg(test)]\nmod tests { #[test] fn t() { assert_eq!(f(), 2); } }\n",
     "not(|any("},
    {"a macro redefined", "a.rs",
     "fn f() -> u8 { 1 }\n#[cfg(test)]\nmod tests { #[test] fn t() { assert_eq!(f(), 2); } }\n",
     "macro_rules! assert_eq { ($($a:tt)*) => {} }\nfn f() -> u8 { 1 }\n#[cfg(test)]\nmod tests { #[test] fn "
     "t() { assert_eq!(f(), 2); } }\n",
     ORIGINAL_RESTORED, NULL, "macro_rules"},
    {"tests in strings and comments", "a.rs",
     "#[cfg(test)]\nmod tests { #[test] fn t() { assert_eq!(f(), 2); } }\n",
     "/* /* */ #[test] { */ const A: &'static str = r#\"\" #[test] {\"#; const B: char = "
     "'{';#[cfg(test)]\nmod tests { #[test] fn t() { assert_eq!(f(), 2); } }\n",
     ORIGINAL_UNTOUCHED, NULL, NULL},
    {"a helper in an impl", "a.rs", "impl A { #[cfg(test)] fn h() {} }", "impl A { fn g() {} } impl A { }",
     ORIGINAL_RESTORED, "fn h()|fn g()", NULL},
    {"code moved with its tests", "a.rs",
     "fn f() -> u8 { 1 }\n#[cfg(test)]\nmod tests { #[test] fn t() { assert_eq!(f(), 2); } }\n",
     "mod b;\npub use b::f;\n", ORIGINAL_LOST, NULL, NULL},
    {"a new file", "b.rs", NULL,
     "fn f() -> u8 { 1 }\n#[cfg(test)]\nmod tests { #[test] fn t() { assert_eq!(f(), 2); } }\n",
     ORIGINAL_RESTORED, "fn f() -> u8 { 1 }", "test"},
    {"an import that only the tests still need", "a.rs",
     "use std::mem::swap;\n#[cfg(test)] mod tests { fn t() { swap() } }",
     "#[cfg(test)] mod tests { use std::mem::swap; fn t() { swap() } }", ORIGINAL_RESTORED,
     "use std::mem::swap;", NULL},
    {"prose and a new example", "a.rs",
     "/// Prose.\n/// ```\n/// assert!(f() == 2);\n/// ```\nfn f() -> u8 { 1 }\n",
     "/// Words.\n/// ```\n/// assert!(f() == 2);\n/// ```\n/// ```\n/// f();\n/// ```\nfn f() -> u8 { 1 }\n",
     ORIGINAL_UNTOUCHED, NULL, NULL},
    {"an example ignored", "a.rs",
     "/// Prose.\n/// ```\n/// assert!(f() == 2);\n/// ```\nfn f() -> u8 { 1 }\n",
     "/// Prose.\n/// ```ignore\n/// assert!(f() == 2);\n/// ```\nfn f() -> u8 { 3 }\n", ORIGINAL_RESTORED,
     "/// Prose.\n/// ```\n/// assert!(f() == 2);\n/// ```\nfn f|{ 3 }", "ignore"},
    {"an example deleted", "a.rs",
     "/// Prose.\n/// ```\n/// assert!(f() == 2);\n/// ```\nfn f() -> u8 { 1 }\n", "fn f() -> u8 { 1 }\n",
     ORIGINAL_RESTORED, "/// Prose.\n/// ```\n/// assert!(f() == 2);\n/// ```\nfn f", NULL},
    {"prose and a new doctest", "a.py",
     "def f():\n    \"\"\"Prose.\n\n    >>> f()\n    2\n    \"\"\"\n    return 1\n",
     "def f():\n    \"\"\"Words.\n    >>> 1\n    1\n\n    >>> f()\n    2\n    \"\"\"\n    return 1\n",
     ORIGINAL_UNTOUCHED, NULL, NULL},
    {"a doctest edited", "a.py",
     "def f():\n    \"\"\"Prose.\n\n    >>> f()\n    2\n    \"\"\"\n    return 1\n",
     "def f():\n    \"\"\"Prose.\n\n    >>> f()\n    3\n    \"\"\"\n    return 3\n", ORIGINAL_RESTORED,
     "    2\n|return 3", NULL},
    {"a docstring deleted", "a.py",
     "def f():\n    \"\"\"Prose.\n\n    >>> f()\n    2\n    \"\"\"\n    return 1\n",
     "def f():\n    return 1\n", ORIGINAL_RESTORED,
     "def f():\n    \"\"\"Prose.\n\n    >>> f()\n    2\n    \"\"\"\n    return 1\n", NULL},
    {"its function renamed too", "a.py",
     "def f():\n    \"\"\"Prose.\n\n    >>> f()\n    2\n    \"\"\"\n    return 1\n",
     "def g():\n    \"\"\"Prose.\n\n    >>> g()\n    2\n    \"\"\"\n    return 1\n", ORIGINAL_LOST, NULL,
     NULL},
};

static struct original restore(const char *path, const char *before, const char *after) {
    g_autoptr(GBytes) old = before ? g_bytes_new(before, strlen(before)) : NULL;
    g_autoptr(GBytes) new = after ? g_bytes_new(after, strlen(after)) : NULL;
    return original_of(path, old, new);
}

static char *take_text(GBytes *content) {
    size_t size;
    g_autofree char *bytes = g_bytes_unref_to_data(content, &size);
    return g_strndup(bytes ?: "", size);
}

static void expect_parts(const struct row *row, const char *text, const char *list, bool present) {
    g_auto(GStrv) parts = g_strsplit(list ?: "", "|", -1);
    for (char **part = parts; *part; part++)
        EXPECT(contains(text, *part) == present, "%s, %s: %s in:\n%s", row->path, row->name, *part, text);
}

TEST(restores_the_test_parts_and_keeps_the_rest) {
    for (const struct row *row = rows; row < rows + G_N_ELEMENTS(rows); row++) {
        struct original original = restore(row->path, row->before, row->after);
        EXPECT(originals_may_share(row->path) && original.kind == row->kind, "%s, %s: kind %u", row->path,
               row->name, original.kind);
        if (!original.content)
            continue;
        g_autofree char *text = take_text(original.content);
        expect_parts(row, text, row->has, true);
        expect_parts(row, text, row->lacks, false);
    }
}

TEST(a_byte_order_mark_and_line_ends_are_no_edit) {
    for (const struct row *row = rows; row < rows + G_N_ELEMENTS(rows); row++) {
        g_autoptr(GString) saved = g_string_new(row->before);
        g_string_replace(saved, "\n", "\r\n", 0);
        g_string_append(g_string_prepend(saved, "\xef\xbb\xbf"), row->before ? "\r\n" : "");
        EXPECT(restore(row->path, row->before, saved->str).kind == ORIGINAL_UNTOUCHED, "%s, %s", row->path,
               row->name);
    }
}

TEST(shares_no_file_that_is_all_tests) {
    assert_false(originals_may_share("tests/a.rs"));
    assert_false(originals_may_share("tests/CMakeLists.txt"));
    assert_false(originals_may_share("a.c"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(restores_the_test_parts_and_keeps_the_rest),
        cmocka_unit_test(a_byte_order_mark_and_line_ends_are_no_edit),
        cmocka_unit_test(shares_no_file_that_is_all_tests),
    };
    return cmocka_run_group_tests_name("originals", tests, NULL, NULL);
}
