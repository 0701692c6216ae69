# Work the issues of a Plane project. Put an API key of a member's in the file, then:
#
#   agentsctl config apply -f deploy/examples/trackers/plane.yaml
#   agentsctl project setup GW    # creates Review and Waiting, and checks the accounts
#   agentsctl server
projects:
  GW:
    tracker:
      kind: plane
      url: https://plane.example.com
      workspace: acme # As in https://plane.example.com/acme/
      project: GW
      token_file: ~/.config/agentsctl/plane-key
    source: https://git.example.com/team/app.git
    routes: # An account is a member's email, or a display name that no other has.
      build-bot@example.com: {agent: codex}
    owner: maintainer@example.com
