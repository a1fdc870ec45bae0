/* What the official suite leaves out: messages, refusals and limits. JSON is written here with ' for ". */
#include "tests/unit/unit.h"

#include "spec/schema/schema.h"
#include "spec/text/failure.h"

#define DRAFT_7 "'$schema':'http://json-schema.org/draft-07/schema#',"

static json_t *parse(const char *text) {
    g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
    json_t *value = json_parse(quoted, strlen(quoted), NULL);
    EXPECT(value, "not JSON: %s", text);
    return value;
}

static enum schema_result judge(const char *text, const json_t *instance, char **why) {
    g_autoptr(json_t) document = parse(text);
    g_autoptr(GError) error = NULL;
    g_autoptr(Schema) schema = schema_compile(document, &error);
    EXPECT(schema, "%s: %s", text, error->message);
    assert_ptr_equal(schema_document(schema), document);
    return schema_validate(schema, instance, why);
}

static void expect_result(const char *text, const json_t *instance, enum schema_result wanted) {
    g_autofree char *why = NULL;
    EXPECT(judge(text, instance, &why) == wanted, "%s: %s", text, or_null(why));
    EXPECT(wanted != SCHEMA_GAVE_UP || contains(why, "gave up"), "%s: %s", text, or_null(why));
}

static void expect_refusal(json_t *document, const char *part) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Schema) schema = schema_compile(document, &error);
    EXPECT(!schema, "not refused: %s", part);
    EXPECT(contains(error->message, part) && contains(error->message, HINT), "%s: %s", part, error->message);
}

TEST(faults_name_their_place) {
    static const char *const rows[][3] = {
        {"{'properties':{'items':{'items':{'properties':{'name':{'type':'string'}}}}}}",
         "{'items':[{},{},{'name':7}]}", "/items/2/name: expected a string, not 7"},
        {"{'required':['a','b']}", "{}", "missing the property 'a'; missing the property 'b'"},
        {"{'additionalProperties':false}", "{'a/b':1}", "/a~1b: this property is not allowed"},
        {"{'enum':['a',1]}", "'b'", "expected one of 'a', 1, not 'b'"},
        {"{'minLength':2}", "'é'", "expected at least 2 characters, not 1"},
        {"{'uniqueItems':true}", "[{'a':1,'b':2},0,{'b':2.0,'a':1}]",
         "expected unique items, but 0 and 2 are equal"},
        {"{'anyOf':[{'type':'null'},{'type':'object','required':['a']}]}", "{}", "missing the property 'a'"},
        {"{'anyOf':[{'type':'null'},{'type':'string'}]}", "1", "expected null or a string, not 1"},
        {"{'allOf':[{'properties':{'a':{'maximum':1}}}],'unevaluatedProperties':false}", "{'a':2}",
         "/a: expected at most 1, not 2"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(json_t) instance = parse(rows[i][1]);
        g_autofree char *why = NULL;
        EXPECT(judge(rows[i][0], instance, &why) == SCHEMA_INVALID, "%s", rows[i][0]);
        assert_string_equal(g_strdelimit(why, "\"", '\''), rows[i][2]);
    }
}

TEST(verdicts) {
    static const struct {
        const char *schema, *instance;
        bool valid;
    } rows[] = {
        {"{'pattern':'^a$'}", "'a\\n'", false},
        {"{'pattern':'^a'}", "'b\\na'", false},
        {"{'pattern':'^.$'}", "'\\r'", false},
        {"{'pattern':'^[^]$'}", "'\\n'", true},
        {"{'pattern':'^\\\\d$'}", "'٣'", false},
        {"{'pattern':'^\\\\s[\\\\S]\\\\u00e9$'}", "'\\u00a0xé'", true},
        {"{'multipleOf':0.01}", "19.99", true},
        {"{'multipleOf':0.1}", "0.30000000000000004", false},
        {"{'multipleOf':3}", "9007199254740993", true},
        {"{'maximum':9007199254740992.0}", "9007199254740993", false},
        {"{'const':0}", "-0.0", true},
        {"{'format':'email','x-type':1,'markdownDescription':''}", "'no'", true},
        {"{'$ref':'#/parts/0','parts':[{'type':'null'}]}", "1", false},
        {"{" DRAFT_7 "'$ref':'#/definitions/a','definitions':{'a':{'type':'null'}}}", "1", false},
        {"{" DRAFT_7 "'items':{'$ref':'#a'},'definitions':{'a':{'$id':'#a','type':'null'}}}", "[1]", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(json_t) instance = parse(rows[i].instance);
        expect_result(rows[i].schema, instance, rows[i].valid ? SCHEMA_VALID : SCHEMA_INVALID);
    }
}

TEST(refusals) {
    static const char *const rows[][2] = {
        {"7", "expected a schema, not 7"},
        {"{'items':{'requird':[]}}", "/items/requird: unknown keyword"},
        {"{'requird':[]}", "did you mean \"required\"?"},
        {"{'$ref':'other.json'}", "remote reference"},
        {"{'$ref':'#/$defs/a'}", "leads to nothing"},
        {"{'$ref':'#a'}", "leads to nothing"},
        {"{'$ref':1}", "/$ref: expected a string"},
        {"{'$dynamicRef':'#a'}", "not supported"},
        {"{'$vocabulary':{}}", "not supported"},
        {"{'$schema':'urn:mine'}", "meta-schema"},
        {"{'items':[{}]}", "prefixItems"},
        {"{'additionalItems':false}", "prefixItems"},
        {"{'dependencies':{}}", "dependentRequired"},
        {"{'exclusiveMinimum':true}", "the bound itself"},
        {"{" DRAFT_7 "'prefixItems':[{}]}", "ignores prefixItems"},
        {"{" DRAFT_7 "'items':{'$ref':'#','minItems':1}}", "beside $ref"},
        {"{'type':'text'}", "/type: expected a type"},
        {"{'required':true}", "an array of names"},
        {"{'minItems':-1}", "a count"},
        {"{'multipleOf':0}", "above 0"},
        {"{'anyOf':[]}", "at least one"},
        {"{'pattern':'('}", "bad regex"},
        {"{'patternProperties':{'[':{}}}", "bad regex"},
        {"{'$ref':'#'}", "cycle"},
        {"{'$defs':{'a':{'not':{'$ref':'#/$defs/a'}}}}", "cycle"},
        {"{'allOf':[{'$anchor':'a'},{'$anchor':'a'}]}", "the same name"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(json_t) document = parse(rows[i][0]);
        expect_refusal(document, rows[i][1]);
    }
}

TEST(huge_schemas_are_refused) {
    g_autoptr(json_t) deep = json_true();
    g_autoptr(json_t) shared = json_true();
    for (int i = 0; i < 300; i++)
        deep = json_pack("{so}", "not", deep);
    for (int i = 0; i < 40; i++)
        shared = json_pack("{s[Oo]}", "allOf", shared, shared);
    expect_refusal(deep, "nest deeper");
    expect_refusal(shared, "takes more than");
}

TEST(depth_is_bounded) {
    g_autoptr(json_t) nest = json_array();
    for (int i = 1; i < JSON_DEPTH_LIMIT; i++)
        nest = json_pack("[o]", nest);
    expect_result("{'items':{'$ref':'#'}}", nest, SCHEMA_VALID);
    expect_result("{'not':{'not':{'not':{'not':{'items':{'$ref':'#'}}}}}}", nest, SCHEMA_GAVE_UP);
}

TEST(work_is_bounded) {
    g_autoptr(json_t) nest = json_array();
    for (int i = 0; i < 60; i++)
        nest = json_pack("[o]", nest);
    expect_result("{'items':{'allOf':[{'$ref':'#'},{'$ref':'#'}]}}", nest, SCHEMA_GAVE_UP);
    g_autofree char *letters = g_strnfill(100000, 'a');
    g_autoptr(json_t) text = json_string(letters);
    expect_result("{'not':{'pattern':'a*[bc]'}}", text, SCHEMA_GAVE_UP);
}

TEST(long_arrays) {
    g_autoptr(json_t) items = json_array();
    for (int i = 0; i < 200000; i++)
        json_array_append_new(items, json_integer(i));
    expect_result("{'uniqueItems':true}", items, SCHEMA_VALID);
    g_autofree char *why = NULL;
    assert_int_equal(judge("{'items':{'type':'null'}}", items, &why), SCHEMA_INVALID);
    EXPECT(contains(why, "/4:") && !contains(why, "/5:"), "%s", why);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(faults_name_their_place),
        cmocka_unit_test(verdicts),
        cmocka_unit_test(refusals),
        cmocka_unit_test(huge_schemas_are_refused),
        cmocka_unit_test(depth_is_bounded),
        cmocka_unit_test(work_is_bounded),
        cmocka_unit_test(long_arrays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
