# Tests, builds and packs a small Go program. It needs Go and nothing else.
#
#   agentsctl run deploy/examples/release.yaml --arg version=2.0.0
name: release
source: ./greeter # Copied into a sandbox; the original is never touched.
args:
  version: 1.0.0
steps:
  - name: test
    run: go vet . && go test .

  - name: build
    run: go build -o "dist/greeter-$ARG_VERSION" .
    verify: dist/greeter-"$ARG_VERSION" agentsctl

  - name: pack
    run: |
      set -e
      cd dist
      tar -czf "greeter-$ARG_VERSION.tar.gz" "greeter-$ARG_VERSION"
      ls
