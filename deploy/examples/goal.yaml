# An agent proposes the steps, and they wait until you have read them:
#
#   agentsctl run deploy/examples/goal.yaml
#   agentsctl plan start ID && agentsctl plan wait ID
#   agentsctl plan diff ID
#
# It needs Codex, logged in. `plan apply ID` would change ./greeter itself.
source: ./greeter
agent: codex
goal: Add a --shout flag that prints the greeting in capitals, with a test.
protect: [go.mod]
budget: {time: 30m, tokens: 2000000}
