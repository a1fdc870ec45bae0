# `uses` may also be codex, gemini, opencode or dsh.
agents:
  coder: {uses: claude}
