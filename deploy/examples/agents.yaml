# A configuration with one SSH terminal. Change the address, then:
#
#   agentsctl config apply -f deploy/examples/agents.yaml
terminals:
  build1:
    ssh: dev@build1.example.com # Or an alias from ~/.ssh/config.
    concurrency: 2
agents:
  codex:
    effort: high
  script:
    kind: command
    command: /opt/agent.sh # The prompt arrives on stdin.
