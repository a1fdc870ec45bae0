# Both agents are scripted stand-ins, not models. For real ones, write for example:
#   fixer: {uses: claude, model: sonnet, slots: 8}
#   reviewer: {uses: claude, model: opus}
agents:
  fixer: {uses: command, run: [./night_stand_ins.py, fix], output: events, slots: 8}
  reviewer: {uses: command, run: [./night_stand_ins.py, review], output: events}
