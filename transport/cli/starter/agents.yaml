# yaml-language-server: $schema=agents.schema.json

# The configuration. This one changes no default, so a plan runs without it.
# After an edit: agentsctl config apply -f agents.yaml
# It is stored, so it names keys and tokens by their files, and holds no secret.

# Machines besides this one, which is `local`. If `ssh HOST` works with no prompt, so does the terminal.
# To try one: agentsctl terminal check build1
#terminals:
#  build1:
#    ssh: dev@build1.example.com # Or an alias from ~/.ssh/config.
#    concurrency: 2 # Runs at a time.

agents:
  codex:
    permissions: workspace # Or read-only, or full.
    #effort: high
  claude-code:
    permissions: workspace
    #allow: {read: [~/.netrc], write: [~/.m2]} # What it may reach besides its workspace.
  # Any program can be an agent: the prompt on stdin, its final message on stdout.
  #script: {kind: command, command: /opt/agent.sh}

runs:
  timeout: 2h # For a step that sets none.

# How long finished work is kept, unless it was never applied or pushed.
retention: 14d

# Who is told when work needs you, fails or is complete. To try it: agentsctl notify test
#notify:
#  - {url_env: SLACK_HOOK, format: slack} # Or ntfy, or json.

# Issues for agents to work on, from github, gitea or plane. Only `agentsctl server` or a cluster polls.
# To create the states and check the token: agentsctl project setup APP
#projects:
#  APP: # Issue 12 is APP-12.
#    tracker: {kind: github, repo: team/app, token_env: GITHUB_TOKEN}
#    source: https://github.com/team/app.git
#    routes: # By the account that an issue is assigned to.
#      build-bot: {agent: codex, terminal: build1}
#    owner: maintainer # Gets questions, failures and finished work.
#    pull_request: true
