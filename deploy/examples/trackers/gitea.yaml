# Work the issues of a Gitea repository on a pool of two machines. The token needs the scopes
# write:issue, write:repository and read:user.
#
#   agentsctl config apply -f deploy/examples/trackers/gitea.yaml
#   agentsctl project setup APP    # creates the state/ labels, and checks the accounts
#   agentsctl server
terminals:
  build1: {ssh: dev@build1.example.com, concurrency: 2}
  build2: {ssh: dev@build2.example.com, capabilities: [gpu]} # For issues labelled cap:gpu.
projects:
  APP:
    tracker:
      kind: gitea
      url: https://git.example.com
      repo: team/app
      token_file: ~/.config/agentsctl/gitea-token
    source: git@git.example.com:team/app.git # Cloned with the terminal's own key.
    routes:
      build-bot: {terminals: [build1, build2], agent: codex}
    owner: maintainer
    reviewer: reviewer
    serialize: [needs-database] # Issues with this label run one at a time.
    pull_request: true # Pushed with that key too.
    caps: {runs: 20, day: {tokens: 50000000}}
