#include "attribution/import/tool_kinds.h"

#include <string.h>

enum { MAX_NAME_SIZE = 40 };

/* Whole names only, in lower case and with no separators: `edit_order` edits no file. */
static const struct {
    const char *kind, *names;
} kinds[] = {
    {"shell", " bash sh shell terminal exec execcommand execute executebash executecommand localshell runbash"
              " runcommand runcmd runshell runshellcommand runterminalcmd runterminalcommand runinterminal"
              " runtests shellcommand powershell "},
    {"edit",
     " edit editfile multiedit write writefile writetofile createfile deletefile replace replaceinfile"
     " strreplace strreplaceeditor strreplacebasededittool texteditor applypatch applydiff patch"
     " notebookedit searchreplace "},
    {"read", " read readfile readtextfile readmanyfiles view viewfile openfile cat "},
    {"search", " grep glob ls find findfile findfiles listdir listdirectory listfiles searchfiles searchdir"
               " searchfilecontent grepsearch codebasesearch "},
    {"web", " websearch webfetch fetch fetchurl browse browser googlesearch googlewebsearch "},
    {"delegate", " task agent delegate spawnagent "},
};

const char *tool_kind_of(const char *name, const json_t *input) {
    const char *own = g_strrstr(name, "__"); /* as in mcp__files__write_file */
    char word[MAX_NAME_SIZE + 3] = " ";
    size_t size = 1;
    for (const char *p = own ?: name; *p && size <= MAX_NAME_SIZE; p++)
        if (!strchr("_- ", *p))
            word[size++] = g_ascii_tolower(*p);
    word[size] = ' ';
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (!strstr(kinds[i].names, word))
            continue;
        /* Anthropic's editor tool also shows files. */
        bool views =
            g_str_equal(kinds[i].kind, "edit") && g_strcmp0(json_text(input, "command"), "view") == 0;
        return views ? "read" : kinds[i].kind;
    }
    return name;
}
