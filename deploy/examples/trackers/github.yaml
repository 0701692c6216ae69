# Work the issues of a GitHub repository, with a token of someone who can push to it.
#
#   export GITHUB_TOKEN=...
#   agentsctl server &
#   agentsctl config apply -f deploy/examples/trackers/github.yaml
#   agentsctl project setup APP    # creates the state/ labels, and checks the accounts
projects:
  APP:
    tracker: {kind: github, repo: team/app, token_env: GITHUB_TOKEN}
    source: https://github.com/team/app.git
    routes:
      build-bot: {agent: claude-code}
    owner: maintainer
    budget: 1h
    checkpoint: {exclude: [node_modules/]}
