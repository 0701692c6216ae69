# Two agent steps on one thread, each checked by a command. It needs the Codex CLI,
# logged in; for Claude Code, change `agent` to claude-code.
#
#   agentsctl run deploy/examples/agent.yaml --arg flag=loud
name: agent
source: ./greeter
agent: codex
args:
  flag: shout
steps:
  - name: feature
    prompt: Add a -{{.flag}} flag that prints the greeting in capitals.
    verify: go run . "-$ARG_FLAG" you | grep 'HELLO, YOU!'
    retries: 2
    timeout: 15m

  - name: tests
    prompt: Now add a test for what you just wrote.
    verify: go vet . && go test .
    retries: 1
