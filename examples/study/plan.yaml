name: study
description: Compare two agents, on five independent trials of each task.

params:
  model: stand-in-1

fleet:
  agents:
    # Scripted stand-ins, not models. To use a real agent, replace its line with, say:
    #   careful: {uses: claude, model: sonnet}
    careful: {uses: command, run: [sh, stand_in.sh, careful], output: events}
    hasty: {uses: command, run: [sh, stand_in.sh, hasty], output: events}

budget: {cost: 100}

nodes:
  solve:
    matrix:
      task: {file: tasks.jsonl}
      agent: [careful, hasty]
    agent: ${{ matrix.agent }}
    model: ${{ params.model }}
    prompt: |
      Task ${{ matrix.task.number }}: multiply ${{ matrix.task.factor }} by the number in start/base.txt.
      Write the product to answer.txt.
    inputs: [start/**] # so that the archive holds the starting files
    writes: [answer.txt]
    verify:
      - {name: right answer, run: [sh, check.sh, "${{ matrix.task.factor }}"]}
    repair: 2
    budget: {cost: 0.05}
    timeout: 5m
    trials: {count: 5, min_pass: 0, compare: agent} # a wrong answer is a result, so it fails no run
