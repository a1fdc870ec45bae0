agents:
  # A script that knows these tickets. For a real agent, write: {uses: claude, slots: 10}
  coder: {uses: command, run: python3 coder.py, slots: 10}
