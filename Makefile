LINT := $(CURDIR)/.tools/golangci-lint-v2.15.0
# The tag adds these to the others, which `make test` runs.
INTEGRATION_TESTS = $(shell grep -rl --include '*_test.go' '^//go:build integration' cmd deploy transport | xargs grep -ho '^func Test[A-Za-z0-9]*' | cut -c6- | paste -sd '|' -)

PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64 windows-arm64
FOR_PLATFORM = CGO_ENABLED=0 GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*))

.PHONY: build dist runners platforms test lint integration fuzz chaos bench

build:
	CGO_ENABLED=0 go build -trimpath -o bin/ ./cmd/...

# Archives and Debian packages, in dist/. VERSION=1.2.3 overrides what git's tags say.
dist:
	GOFLAGS="$$GOFLAGS -trimpath" deploy/dist/build.sh dist $(PLATFORMS)

# A runner for every kind of terminal, beside agentsctl.
runners: $(PLATFORMS:%=runner-%)
runner-%:
	$(FOR_PLATFORM) go build -trimpath -o bin/agents-runner-$*$(if $(filter windows-%,$*),.exe) ./cmd/agents-runner

# Vets the runner, with its tests, and builds it for each. Three share what other checks
# compile. The rest are not optimized, which saves a quarter of their time.
platforms: $(PLATFORMS:%=platform-%)
platform-linux-arm64 platform-darwin-amd64 platform-windows-arm64: QUICK := '-gcflags=all=-N -l -dwarf=false'
platform-%:
	$(FOR_PLATFORM) GOGC=400 go vet $(QUICK) ./cmd/agents-runner ./transport/runner/...
	$(FOR_PLATFORM) GOGC=400 go build $(QUICK) -ldflags=-s -o /dev/null ./cmd/agents-runner

test:
	go test ./...

lint: $(LINT)
	$(LINT) run

integration:
	deploy/testbed/install.sh
	go test -tags integration -count 1 -parallel 4 -timeout 15m -run '^($(INTEGRATION_TESTS))$$' ./cmd/... ./deploy/... ./transport/...

fuzz:
	grep -rHo --include '*_test.go' '^func Fuzz[A-Za-z]*' domain transport | while IFS=': ' read -r file _ name; do \
		go test "./$${file%/*}" -run '^$$' -fuzz "^$$name\$$" -fuzztime $(or $(FUZZTIME),10s) -fuzzminimizetime 1s || exit; \
	done

chaos:
	deploy/testbed/install.sh
	go test -tags integration -count 1 -v -timeout 90m -run '^TestChaos$$' ./cmd/agentsctl -chaos.faults 216 -chaos.seed $(or $(SEED),$$(date +%s))

bench:
	deploy/testbed/install.sh
	go test -tags integration -run '^$$' -bench . -benchtime 9x -timeout 60m ./bench

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(lastword $(subst -, ,$@))
	mv $(@D)/golangci-lint $@
