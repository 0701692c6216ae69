# Three controllers on one machine. docs/deployment.md says how to start them.
# $AGENTSCTL_CLUSTER is the absolute path of what `cluster init` wrote, with the SSH files in ssh/.

x-node: &node
  image: localhost/agentsctl
  restart: unless-stopped
  networks: [cluster]
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]

services:
  a:
    <<: *node
    ports: ["127.0.0.1:7401:7400"]
    volumes:
      - ${AGENTSCTL_CLUSTER:?is not set}/a/node.yaml:/var/lib/agentsctl/node.yaml:ro
      - ${AGENTSCTL_CLUSTER:?is not set}/ssh:/var/lib/agentsctl/.ssh:ro
      - a:/var/lib/agentsctl/data
  b:
    <<: *node
    ports: ["127.0.0.1:7402:7400"]
    volumes:
      - ${AGENTSCTL_CLUSTER:?is not set}/b/node.yaml:/var/lib/agentsctl/node.yaml:ro
      - ${AGENTSCTL_CLUSTER:?is not set}/ssh:/var/lib/agentsctl/.ssh:ro
      - b:/var/lib/agentsctl/data
  c:
    <<: *node
    ports: ["127.0.0.1:7403:7400"]
    volumes:
      - ${AGENTSCTL_CLUSTER:?is not set}/c/node.yaml:/var/lib/agentsctl/node.yaml:ro
      - ${AGENTSCTL_CLUSTER:?is not set}/ssh:/var/lib/agentsctl/.ssh:ro
      - c:/var/lib/agentsctl/data

networks:
  cluster: {}

volumes:
  a: {}
  b: {}
  c: {}
