PREFIX ?= /usr/local
BUILD ?= build
DEB_DIR ?= .
CFLAGS ?= -O2 -g -fno-plt
# Debian's interpreter, which sees the pytest that `make deps` installs.
PYTHON ?= /usr/bin/python3

PACKAGES := build-essential pkg-config git libglib2.0-dev libyaml-dev libpcre2-dev libsqlite3-dev \
	libarchive-dev libjansson-dev nettle-dev libcmocka-dev python3-pytest python3-pytest-xdist zstd procps \
	libcsv-dev git-lfs ninja-build time libcurl4-openssl-dev libmicrohttpd-dev python3-jsonschema python3-yaml \
	python3-numpy
# Debian's npm conflicts with the builds of Node.js that bring their own.
PACKAGES += $(if $(shell command -v npm),,nodejs npm)
LIBRARIES := glib-2.0 yaml-0.1 libpcre2-8 sqlite3 libarchive jansson nettle

# Deferred, so that `make deps all` asks pkg-config only once the packages are there.
INCLUDES = -I. -D_GNU_SOURCE $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES)))
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Werror
COMPILE = $(CC) -std=gnu17 $(WARNINGS) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) -MMD -MP
# libcsv has no file for pkg-config.
LDLIBS = -Wl,--as-needed $(shell pkg-config --libs $(LIBRARIES)) -lcsv -lm

SOURCES := $(sort $(shell find spec verify attribution runner -name '*.c'))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
MAIN := $(BUILD)/runner/cli/main.o
UNITS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
SIMULATOR := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/simulator/*.c))
# The first seed, and how many to run.
SEEDS ?= 1 10000
FUZZERS := $(basename $(wildcard tests/fuzz/*.c))
FUZZ_CFLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
FUZZ_SECONDS ?= 15
GLIB_ORDER := tests/faults/glib_order

.PHONY: fuzz all deps demo test unit simulate extended schema-suite bus-vectors bench install deb clean print-includes
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/fleetrun

deps: SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
deps: INSTALLED = $(shell dpkg-query -W -f '$${db:Status-Status}:$${Package} ')
deps: MISSING = $(filter-out $(INSTALLED:installed:%=%),$(PACKAGES))
deps:
	$(if $(MISSING),$(SUDO) apt-get update)
	$(if $(MISSING),$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $(MISSING))

$(BUILD)/%.o: %.c | $(filter deps,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -c $< -o $@

# The compiler does not list what the assembler includes.
$(BUILD)/runner/cli/completion.o: $(wildcard runner/cli/completions/*)
$(BUILD)/runner/cli/skill.o: runner/cli/SKILL.md
$(BUILD)/runner/cli/schema.o: $(wildcard schemas/*.json)
$(BUILD)/runner/report/html.o: $(wildcard runner/page/*)
$(BUILD)/runner/sandbox/editable.o: runner/sandbox/sitecustomize.py

$(BUILD)/libfleetrun.a: $(filter-out $(MAIN),$(OBJECTS))
	@$(RM) $@
	@$(AR) rcs $@ $^

$(BUILD)/fleetrun: $(MAIN) $(BUILD)/libfleetrun.a
	@echo "LD $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

$(BUILD)/ordered/fleetrun: $(MAIN) $(BUILD)/$(GLIB_ORDER).o $(BUILD)/libfleetrun.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@ $$(sed -n 's/^WRAP(\(\w*\).*/-Wl,--wrap=\1/p' $(GLIB_ORDER).c)

$(BUILD)/tests/unit/%: $(BUILD)/tests/unit/%.o $(BUILD)/libfleetrun.a
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -lcmocka -o $@

$(BUILD)/simulator: $(SIMULATOR) $(BUILD)/libfleetrun.a
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

$(BUILD)/bench/bare: $(BUILD)/bench/bare.o
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ -pthread -o $@

$(BUILD)/bench/parse: $(BUILD)/bench/parse.o $(BUILD)/libfleetrun.a
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

$(BUILD)/tests/extended/%: $(BUILD)/tests/extended/%.o $(BUILD)/libfleetrun.a
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

$(BUILD)/study/blame_rows: $(BUILD)/study/blame_rows.o $(BUILD)/libfleetrun.a
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

$(BUILD)/tests/fuzz/%: $(BUILD)/tests/fuzz/%.o $(BUILD)/libfleetrun.a
	@$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer $^ $(LDLIBS) -o $@

demo: all
	@examples/demo/run $(abspath $(BUILD)/fleetrun)

unit: $(UNITS)
	@set -e; for unit in $(abspath $^); do $$unit; done

simulate: $(BUILD)/simulator
	@$(abspath $<) $(SEEDS)

test: all unit simulate
	FLEETRUN=$(abspath $(BUILD)/fleetrun) $(PYTHON) -B -m pytest -q -n 4 tests/cli $(TESTS)

# Runs TESTS under ThreadSanitizer. GLib's own allocator would hide who owns a block.
.PHONY: races
races:
	$(MAKE) BUILD=$(BUILD)/threads CFLAGS='-O1 -g -fsanitize=thread' $(BUILD)/threads/ordered/fleetrun
	G_SLICE=always-malloc FLEETRUN=$(abspath $(BUILD)/threads/ordered/fleetrun) \
		$(PYTHON) -B -m pytest -q -n 3 $(TESTS)

# Skips unless JSON_SCHEMA_SUITE names the official suite's folder for draft 2020-12.
schema-suite: $(BUILD)/tests/extended/schema_suite
	@$(abspath $<)

# Skips unless BUS_VECTORS names a folder with AntLegion's vectors: see docs/bus.md.
bus-vectors: $(BUILD)/tests/extended/bus_vectors
	@$(abspath $<)

# These two need LABELLED_TRACES to name a folder with who-and-when/ and tau-retail/: see docs/blame.md.
.PHONY: blame-weights blame-study
blame-weights: $(BUILD)/study/blame_rows
	@$(PYTHON) -B -m study.blame write $< "$${LABELLED_TRACES:?must name the folder of data sets}"

# Fails unless the data gives the committed weights. Skips without it.
blame-study: $(BUILD)/study/blame_rows
	@$(if $(LABELLED_TRACES),$(PYTHON) -B -m study.blame measure $< "$(LABELLED_TRACES)",\
		echo "skipped: LABELLED_TRACES is not set")

.PHONY: modes-study
modes-study: all
	@$(PYTHON) -B -m study.modes $(BUILD)/fleetrun $(MODES)

# Installs the real agent CLIs from npm, and runs them against a mock model.
extended: all schema-suite bus-vectors blame-study
	tests/extended/install
	FLEETRUN=$(abspath $(BUILD)/fleetrun) tests/extended/isolate \
		$(PYTHON) -B -m pytest -q -n 3 --dist loadgroup tests/extended $(EXTENDED)

# Needs clang and its runtime: the packages clang and libclang-rt-dev.
fuzz:
	$(MAKE) CC=clang BUILD=$(BUILD)/fuzz CFLAGS='$(FUZZ_CFLAGS)' $(FUZZERS:%=$(BUILD)/fuzz/%)
	printf '%s\n' $(FUZZERS:%=$(BUILD)/fuzz/%) | xargs -n 1 -P "$$(nproc)" tests/fuzz/run $(FUZZ_SECONDS)

bench: all $(BUILD)/bench/bare $(BUILD)/bench/parse
	$(PYTHON) -B -m bench --build $(BUILD) $(BENCH)

# Needs root, and the Slurm and sshd that tests/extended/install adds.
.PHONY: bench-launchers
bench-launchers: all
	PYTHONPATH=tests/cli $(PYTHON) -B -m tests.extended.bench_launchers $(BUILD)/fleetrun

$(BUILD)/fleetrun.1: $(BUILD)/fleetrun
	$(abspath $<) __manual >$@

install: SHARE = $(DESTDIR)$(PREFIX)/share
install: all $(BUILD)/fleetrun.1
	install -D -m 755 $(BUILD)/fleetrun $(DESTDIR)$(PREFIX)/bin/fleetrun
	install -D -m 644 -t $(SHARE)/doc/fleetrun README.md CHANGELOG.md LICENSE
	install -D -m 644 -t $(SHARE)/doc/fleetrun/docs docs/*.md docs/*.png
	tar -c --exclude=.fleetrun --exclude=__pycache__ --mode=u+w,go=rX examples | \
		tar -xp --no-same-owner -C $(SHARE)/doc/fleetrun
	install -D -m 644 -t $(SHARE)/fleetrun/schemas schemas/*.json
	install -D -m 644 packaging/apparmor-profile $(SHARE)/fleetrun/apparmor/fleetrun
	ln -sfn ../../fleetrun/schemas $(SHARE)/doc/fleetrun/schemas
	install -D -m 644 -t $(SHARE)/man/man1 $(BUILD)/fleetrun.1
	install -D -m 644 runner/cli/completions/fleetrun.bash $(SHARE)/bash-completion/completions/fleetrun
	install -D -m 644 runner/cli/completions/fleetrun.zsh $(SHARE)/zsh/site-functions/_fleetrun
	install -D -m 644 -t $(SHARE)/fish/vendor_completions.d runner/cli/completions/fleetrun.fish

deb: all $(BUILD)/fleetrun.1
	$(RM) -r $(BUILD)/deb
	$(MAKE) -s install DESTDIR=$(BUILD)/deb/debian/tmp PREFIX=/usr
	packaging/build-deb $(BUILD)/deb $(DEB_DIR)

clean:
	$(RM) -r $(BUILD) fleetrun_*.deb

print-includes:
	@echo $(INCLUDES)

-include $(OBJECTS:.o=.d) $(SIMULATOR:.o=.d) $(UNITS:=.d) $(FUZZERS:%=$(BUILD)/%.d) $(BUILD)/study/blame_rows.d
