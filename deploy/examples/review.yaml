# One agent implements, another reviews, and you approve. It needs the Codex and Claude Code CLIs, logged in.
#
#   agentsctl run deploy/examples/review.yaml
#   agentsctl plan approve ID                  # Or: plan reject ID -m "why"
#   agentsctl plan say ID "also document it"
name: review
source: ./greeter
steps:
  - name: vet
    run: go vet . 2>&1 || true

  - name: feature
    agent: codex
    prompt: |
      Add a -shout flag that prints the greeting in capitals.
      Also fix what go vet reports, if anything: {{.steps.vet.message}}
    verify: go test .
    retries: 2

  - name: review
    agent: claude-code
    review: Is the flag tested, and is the old behaviour kept?
    thread: new # Each time with fresh eyes.
    retry_from: feature
    retries: 2

  - name: gate
    approve: "Keep it? The agent says: {{.steps.feature.message}}"
    retry_from: feature

  - name: notes
    if: grep -q shout main.go
    run: cp "$AGENTS_STEPS_DIR/feature" NOTES.txt
