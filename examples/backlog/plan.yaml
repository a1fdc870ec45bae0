name: backlog
description: Give each ticket an agent, test each change alone, and deliver it as a branch.

fleet: fleet.yaml
land: branches # your files, index and HEAD stay as they are

nodes:
  fix:
    matrix:
      ticket: {file: tickets.csv}
    prompt: |
      ${{ matrix.ticket.title }}

      ${{ matrix.ticket.details }}
      Add a test for it.
    branch: ticket/${{ matrix.ticket.id }}
    repair: 2
    verify:
      - run: python3 -m unittest
