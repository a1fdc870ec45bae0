# Copy to .github/workflows/. Set the variable FLEETRUN_SOURCE to the git URL that you build fleetrun from.
name: fleetrun
on:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
permissions:
  contents: read
  pull-requests: write
jobs:
  plan:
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
          # Without this profile, Ubuntu denies fleetrun the namespaces that its sandbox is made of.
          sudo apparmor_parser --replace /usr/local/share/fleetrun/apparmor/fleetrun
          npm install --global @anthropic-ai/claude-code
          fleetrun doctor
      - name: Run the plan
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        # With exec, a cancelled job's signal reaches fleetrun, which then still writes its reports.
        run: >-
          exec fleetrun plan.yaml
          --markdown "$RUNNER_TEMP/out/report.md" --html "$RUNNER_TEMP/out/report.html"
          --junit "$RUNNER_TEMP/out/junit.xml" --patch "$RUNNER_TEMP/out/changes.patch"
          --archive "$RUNNER_TEMP/out/run.tar.zst"
      - name: Comment on the pull request
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/out/report.md"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: fleetrun
          path: ${{ runner.temp }}/out
