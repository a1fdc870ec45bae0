# Copy to .github/workflows/. Set the variable FLEETRUN_SOURCE to the git URL that you build fleetrun from, and
# allow Actions to create pull requests in the repository's settings.
name: backlog
on: workflow_dispatch
permissions:
  contents: write
  pull-requests: write
jobs:
  backlog:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false # agents can read the checkout
      - name: Install fleetrun and the agent
        env:
          SOURCE: ${{ vars.FLEETRUN_SOURCE }}
        run: |
          git clone --depth 1 "$SOURCE" "$RUNNER_TEMP/fleetrun"
          make -C "$RUNNER_TEMP/fleetrun" -j "$(nproc)" deps all
          sudo make -C "$RUNNER_TEMP/fleetrun" install
          sudo apparmor_parser --replace /usr/local/share/fleetrun/apparmor/fleetrun
          npm install --global @anthropic-ai/claude-code
      - name: Work through the tickets
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: exec fleetrun plan.yaml --json > "$RUNNER_TEMP/report.json"
      - name: Open a pull request for each branch
        if: ${{ !cancelled() }} # a ticket that failed does not hold up the others
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          status=0
          for branch in $(jq -r '.nodes[].branch // empty' "$RUNNER_TEMP/report.json"); do
            { git push origin "$branch" && gh pr create --head "$branch" --base "$GITHUB_REF_NAME" --fill; } || status=1
          done
          exit "$status"
