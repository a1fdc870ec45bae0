name: demo
description: Fix a calendar library's leap years, and take no agent's word for it.

fleet:
  agents:
    # A scripted stand-in, not a model. To use a real agent, replace its line with, say:
    #   coder: {uses: claude}
    coder: {uses: command, run: [python3, stand_in.py], output: events}
  roles:
    fixer: {tools: [read, search, edit, shell], max_tool_calls: 20}
    auditor: {tools: [read, search]}

nodes:
  build:
    run: make -s

  # The stand-in's first fix forgets the centuries. The failing test's output goes into a second prompt.
  fix:
    needs: [build]
    agent: coder
    role: fixer
    prompt: Fix is_leap_year in calendar.c, which knows only one leap year.
    writes: [calendar.c] # so it cannot pass by editing the tests
    verify:
      - {name: compiles, run: make -s}
      - {name: tests pass, run: make -s test}
    repair: 3

  # An auditor may only read. The stand-in reaches for `edit`, and is stopped. Its view is thrown away.
  audit:
    needs: [fix]
    agent: coder
    role: auditor
    prompt: Audit calendar.c, and report any input that it mishandles.
    allow_failure: true
