version: "2"

run:
  build-tags: [integration, release]

formatters:
  enable: [gofmt]

linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - forbidigo
    - misspell
    - nilerr
    - nilnil
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  exclusions:
    presets: [std-error-handling]
    rules:
      - path-except: ^domain/
        linters: [forbidigo]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
      ignore-types: ^io/fs\.FileMode$ # Bit flags.
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick)$
          msg: the domain is given the time
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        domain:
          files: ["**/domain/**"]
          deny:
            - { pkg: agentsctl/cluster, desc: the domain imports nothing else of ours }
            - { pkg: agentsctl/transport, desc: the domain imports nothing else of ours }
            - { pkg: agentsctl/actors, desc: the domain imports nothing else of ours }
            - { pkg: os, desc: the domain does no I/O }
            - { pkg: net$, desc: the domain does no I/O }
            - { pkg: net/http, desc: the domain does no I/O }
            - { pkg: syscall, desc: the domain does no I/O }
        cluster:
          files: ["**/cluster/**"]
          deny:
            - { pkg: agentsctl/transport, desc: cluster imports only the domain }
            - { pkg: agentsctl/actors, desc: cluster imports only the domain }
        transport:
          files: ["**/transport/**"]
          deny:
            - { pkg: agentsctl/cluster, desc: transport imports only the domain }
            - { pkg: agentsctl/actors, desc: transport imports only the domain }
        deploy:
          files: ["**/deploy/**"]
          list-mode: lax
          allow: [agentsctl/deploy]
          deny:
            - { pkg: agentsctl/, desc: the testbed sees only what a user sees }
        product:
          files: ["!$test", "!**/deploy/**"]
          deny:
            - { pkg: agentsctl/deploy, desc: the testbed is for tests }
        everywhere:
          deny:
            - { pkg: encoding/json, desc: use github.com/go-json-experiment/json/v1; it has the same API and decodes faster }
            - { pkg: github.com/asynkron/protoactor-go/cluster, desc: raft alone decides who leads }
            - { pkg: github.com/asynkron/protoactor-go/remote, desc: raft alone decides who leads }
