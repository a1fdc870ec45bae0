name: team
description: A planner splits a feature into tasks, workers build them, and a reviewer sends back what is wrong.

fleet: fleet.yaml

nodes:
  plan:
    role: planner
    prompt: |
      Finish the `ledger` package, so that `python3 -m ledger expenses.csv` prints what was spent in each
      category. Each unfinished function's docstring says what it must do.
    repair: 2 # a graph that is not valid goes back to the planner
    expand: # the ceiling for its tasks
      max_nodes: 4
      writes: [ledger]
      repair: 2
      verify:
        - {name: compiles, run: python3 -m compileall -q ledger}

  # Needing the planner is needing all its tasks.
  tests:
    needs: plan
    run: python3 -B -m unittest discover -s tests

  # A finding goes to the task that it names. Nothing lands until this approves.
  review:
    needs: [plan, tests]
    role: reviewer
    prompt: Approve only if each function does all that its docstring says, even where no test looks.
    revise: 2
