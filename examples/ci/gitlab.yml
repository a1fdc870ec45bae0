# Copy into .gitlab-ci.yml. Set the variables FLEETRUN_SOURCE, the git URL that you build fleetrun from, and
# ANTHROPIC_API_KEY, masked.
fleetrun:
  image: node:22-bookworm
  before_script:
    - git clone --depth 1 "$FLEETRUN_SOURCE" /tmp/fleetrun
    - make -C /tmp/fleetrun -j "$(nproc)" deps install
    - npm install --global @anthropic-ai/claude-code
    - fleetrun doctor plan.yaml
  script:
    - >-
      fleetrun plan.yaml --junit out/junit.xml --html out/report.html --markdown out/report.md
      --patch out/changes.patch --archive out/run.tar.zst
  artifacts:
    when: always
    paths: [out/]
    reports:
      junit: out/junit.xml
