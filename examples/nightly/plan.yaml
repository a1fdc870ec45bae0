name: nightly
description: Test every package, set an agent on each one that fails, and collect the approved fixes.

params:
  cap: {type: number, default: 20, description: what the night may cost in USD}
  limit: {default: 20m, description: how long one attempt at a fix may take}

fleet: fleet.yaml
budget:
  cost: ${{ params.cap }}
land: patch # your checkout stays as it is

nodes:
  package:
    matrix:
      path: {glob: packages/*/}
    dir: ${{ matrix.path }}
    baseline: skip # a package whose tests pass gets no agent
    agent: fixer
    role: worker
    prompt: The tests of ${{ matrix.path }} fail. Find the cause in its source, and mend it.
    writes: [src] # not its tests, their settings, the check script or another package
    timeout: ${{ params.limit }}
    budget: {cost: 0.5} # for each attempt
    repair: 3
    verify:
      - name: tests
        run: sh ../../check.sh
        timeout: 10m
      - review:
          agent: reviewer
          budget: {cost: 0.25}
          criteria: The change mends the cause for every input, and does not special-case the tests.
