# Be told when work needs you, fails or is complete. Keep the entries that you want, then:
#
#   agentsctl config apply -f deploy/examples/notify.yaml
#   agentsctl notify test
notify:
  - url_env: SLACK_HOOK # The URL of an incoming webhook.
    format: slack
  - url_file: ~/.config/agentsctl/ntfy # Such as https://ntfy.sh/YOUR-TOPIC.
    format: ntfy
    events: [needs_you, errored]
  - run: cat >> ~/agentsctl-notices.jsonl # The notice is one line of JSON on stdin.
