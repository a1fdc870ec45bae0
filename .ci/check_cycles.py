"""Checks the built objects: the files that carry out a run call each other one way, and the core does no I/O.

Run it from the root, after `make`, with the build folder as its argument.
"""

import subprocess
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from check_layers import ROOTS

CORE = Path("runner/core")
ACYCLIC = (CORE, Path("runner/tree"), Path("runner/sandbox"), Path("runner/job"), Path("runner/engine"))
# All that the core may use from libraries.
PURE = """
    _GLOBAL_OFFSET_TABLE_ _Unwind_Resume __gcc_personality_v0 __stack_chk_fail __errno_location __ctype_*_loc
    mem* str[cn]* strdup strlen str[prs]* strto* __mem*_chk __str*_chk snprintf __snprintf_chk qsort bsearch
    ceil floor round lround llround exp exp2 ldexp log log2 pow sqrt fmax fmin free malloc calloc fnmatch
    g_malloc* g_realloc* g_free g_memdup2 g_slice_* g_assertion_message* g_ascii_* g_utf8_* g_unichar_*
    g_str* g_snprintf g_array_* g_ptr_array_* g_byte_array_* g_bytes_* g_hash_table_* g_list_* g_slist_*
    g_queue_* g_sequence_* g_tree_* g_qsort_with_data g_direct_* g_int_* g_int64_* g_error_* g_set_error*
    g_clear_error g_prefix_error g_propagate_* g_quark_* g_path_get_* g_path_is_absolute g_build_filename
    g_rand_new_with_seed g_rand_free g_rand_double* g_rand_int*
    json_array* json_object* json_string* json_integer* json_real* json_number_value json_true json_false
    json_null json_delete json_equal json_copy json_deep_copy json_pack* json_sprintf json_dumps json_dumpb
    json_dump_callback json_loads json_loadb nettle_sha256_* pcre2_*
""".split()


def symbols(built: Path, option: str) -> set[str]:
    listing = subprocess.check_output(["nm", "--extern-only", "--just-symbols", option, built], text=True)
    return set(listing.split())


def cycles(calls: dict[Path, dict[Path, str]]) -> Iterator[str]:
    """Names a cycle, and then looks for another without its first call."""
    while True:
        try:
            TopologicalSorter(calls).prepare()
            return
        except CycleError as error:
            files = error.args[1][::-1]
        steps = [f"{user} uses {calls[user][used]} of {used}" for user, used in zip(files, files[1:])]
        yield "\n    ".join([f"{files[0]}: error: it is in a call cycle", *steps])
        del calls[files[0]][files[1]]


def main(build: Path) -> int:
    sources = [source for root in ROOTS for source in sorted(Path(root).rglob("*.c"))]
    objects = {source: build / source.with_suffix(".o") for source in sources}
    homes = {name: source for source in sources for name in symbols(objects[source], "--defined-only")}
    uses = {source: sorted(symbols(objects[source], "--undefined-only")) for source in sources}
    files = [source for source in sources if any(folder in source.parents for folder in ACYCLIC)]
    calls = {user: {homes[name]: name for name in uses[user] if homes.get(name) in files} for user in files}
    errors = list(cycles(calls))
    errors += [
        f"{source}: error: the core may not use {name}; if that needs no I/O or clock, add it to PURE"
        for source in sources
        if CORE in source.parents
        for name in uses[source]
        if name not in homes and not any(fnmatchcase(name, pattern) for pattern in PURE)
    ]
    for error in errors:
        print(error, file=sys.stderr)
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
