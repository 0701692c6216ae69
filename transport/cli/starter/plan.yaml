# yaml-language-server: $schema=plan.schema.json

# A plan: steps that run in order, in one sandbox. Each is checkpointed, and can be undone.
# It works as it is: agentsctl run plan.yaml --arg who=you
name: hello

# The sandbox starts as a copy of this directory, or a clone of a git URL. With none, it is empty.
# The source changes only when you ask: agentsctl plan apply ID
#source: .

# A machine from agents.yaml. With none, it runs on this one.
#terminal: build1

# Defaults for --arg. A script gets $ARG_WHO, and a prompt {{.who}}.
args:
  who: world

# What checkpoints leave out, in gitignore syntax.
#checkpoint: {exclude: [node_modules/]}

# Changing such a path, or passing the budget, ends the plan.
#protect: [.github/]
#budget: {time: 1h, tokens: 2000000}

steps:
  - name: greet
    run: echo "Hello, $ARG_WHO!" > greeting.txt
    verify: test -s greeting.txt # A script that fails, or fails this, is undone.

  # An agent's step needs Codex, or for claude-code Claude Code, logged in on the terminal.
  #- name: translate
  #  agent: codex
  #  prompt: Add a line to greeting.txt that greets {{.who}} in French.
  #  verify: grep -qi bonjour greeting.txt
  #  retries: 2 # Each try goes on from the last, and is told why its check failed.
  #  timeout: 10m

  - name: show
    run: cat greeting.txt
