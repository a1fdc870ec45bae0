name: ci
description: fleetrun's own lint, packaging and sanitizer checks.
dir: ..
# The slow nodes each use every core, and the tests measure time.
concurrency: 1
defaults:
  timeout: 10m

nodes:
  clang-format:
    shell: true
    run: git ls-files -z '*.c' '*.h' | xargs -0 clang-format --dry-run --Werror

  clang-tidy:
    shell: true
    run: |
      includes=$(make -s print-includes)
      git ls-files -z '*.c' | xargs -0 -P "$(nproc)" -I FILE clang-tidy --quiet FILE -- -std=gnu17 $includes

  layers:
    run: python3 .ci/check_layers.py

  cycles:
    run: python3 -B .ci/check_cycles.py build

  flake8:
    shell: true
    run: git ls-files -z '*.py' | xargs -0 /usr/bin/python3 -m flake8

  mypy:
    shell: true
    run: git ls-files -z '*.py' ':!tests/' | xargs -0 /usr/bin/python3 -m mypy --strict

  shellcheck:
    shell: true
    run: |
      git ls-files -z ':!tests/fixtures' |
        xargs -0 awk '/^#!.*[ \/](ba)?sh( |$)/ || FILENAME ~ /\.sh$/ { print FILENAME } { nextfile }' |
        xargs -d '\n' shellcheck

  actionlint:
    run: .ci/check-workflow

  eslint:
    run: .ci/check-javascript

  demo:
    run: .ci/check-demo

  install:
    run: .ci/check-install

  deb:
    run: .ci/check-deb

  # Only that the benchmarks still run: a shared machine's times prove nothing.
  bench:
    run: [make, -s, bench, BENCH=--no-peers --rounds 1 spawn]

  saves:
    shell: true
    run: SAVE_ROUNDS=504 FLEETRUN=$PWD/build/fleetrun /usr/bin/python3 -B -m pytest -q -n 2 tests/cli/test_saves.py -k no_save

  # For time, this has a quarter of the tests of the binary, and none of the three whole jobs.
  sanitizers:
    shell: true
    timeout: 15m
    env:
      # The sanitizers' default status is 1, which a test would take for "a node failed".
      ASAN_OPTIONS: exitcode=99:detect_leaks=1:detect_stack_use_after_return=1
      UBSAN_OPTIONS: exitcode=99:print_stacktrace=1
      # GLib's own allocator would hide leaks and stale pointers.
      G_SLICE: always-malloc
      G_DEBUG: gc-friendly,fatal-criticals
      TESTS_ONE_IN: 4
    run: >-
      make -j "$(nproc)" test BUILD=build/sanitize SEEDS='1 1000' TESTS='--ignore-glob=*/test_job_*'
      CFLAGS='-O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all'

  # The tests in which most threads meet. ThreadSanitizer makes a fork of vfork, which the one left out can tell.
  races:
    shell: true
    env:
      TESTS_ONE_IN: 3
    run: |
      tests=(tests/cli/test_{bisect,branches,cache,cache_ancestors,changes,expand,landing,launcher,resume,review}.py
        tests/cli/test_{queue,routing,saves,scheduling,signals,terminal}.py)
      make -j "$(nproc)" races TESTS="${tests[*]} -k 'not only_just_starting'"

  fuzz:
    shell: true
    run: make -j "$(nproc)" fuzz FUZZ_SECONDS=5
