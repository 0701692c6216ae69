# A chore that ends in a pull request. Put your repository in `source` and `forge`, and export GITHUB_TOKEN.
#
#   agentsctl run deploy/examples/pull-request.yaml
#   agentsctl plan apply ID --pr
name: Add an .editorconfig
source: git@github.com:team/app.git
forge: {kind: github, repo: team/app, token_env: GITHUB_TOKEN}
steps:
  - name: write
    run: printf 'root = true\n\n[*]\ninsert_final_newline = true\n' > .editorconfig
