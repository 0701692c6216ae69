LINT := $(CURDIR)/.tools/golangci-lint-v2.15.0
# Only the race detector needs cgo. With one setting, each package is compiled once.
export CGO_ENABLED := 0

# A tag adds these tests to the others, which `make test` runs.
files_tagged = $(shell grep -rlx --include '*_test.go' '//go:build $(1)' cmd deploy transport)
tests_tagged = -run '^($(shell grep -ho '^func Test[A-Za-z0-9]*' $(files_tagged) | cut -c6- | paste -sd '|' -))$$' $(sort $(addprefix ./,$(dir $(files_tagged))))

PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64 windows-arm64
FOR_PLATFORM = GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*))

.PHONY: build dist runners platforms test race lint integration release-check fuzz chaos bench

build:
	go build -trimpath -o bin/ ./cmd/...

# Archives and Debian packages, in dist/. VERSION=1.2.3 overrides what git's tags say.
dist:
	GOFLAGS="$$GOFLAGS -trimpath" deploy/dist/build.sh dist $(PLATFORMS)

# A runner for every kind of terminal, beside agentsctl.
runners: $(PLATFORMS:%=runner-%)
runner-%:
	$(FOR_PLATFORM) go build -trimpath -o bin/agents-runner-$*$(if $(filter windows-%,$*),.exe) ./cmd/agents-runner

# Vets the runner, with its tests, and builds it for each.
platforms: $(PLATFORMS:%=platform-%)
platform-%:
	$(FOR_PLATFORM) go vet ./cmd/agents-runner ./transport/runner/...
	$(FOR_PLATFORM) go build -o /dev/null ./cmd/agents-runner

test:
	go test ./...

# `make test` gives the properties their 100 cases. Of the built binary's scenarios, those in
# which much happens at once are enough here. The git package spends its time in git, and has one
# goroutine, which reads the blobs of new files. The domain, the Markdown and the schema have none.
race: export CGO_ENABLED := 1
race:
	RAPID_CHECKS=20 go test -race -parallel 4 $$(go list ./... | grep -vx -e agentsctl/cmd/agentsctl -e agentsctl/transport/runner/git \
		-e 'agentsctl/domain/.*' -e '.*/markdown' -e '.*/schema/generate')
	go test -race -run Credentials ./transport/runner/git
	@while read -r name; do grep -qr "^func $$name(" cmd/agentsctl || { echo ".ci/race-scenarios names $$name, which is no test"; exit 1; }; done <.ci/race-scenarios
	go test -race -parallel 4 -run "^($$(paste -sd '|' .ci/race-scenarios))$$" ./cmd/agentsctl

lint: $(LINT)
	$(LINT) run

integration:
	deploy/testbed/install.sh
	go test -tags integration -count 1 -parallel 4 -timeout 20m -skip '^TestChaos$$' $(call tests_tagged,integration)

# What is too slow for every change.
release-check: platforms
	GOOS=darwin GOARCH=arm64 go build ./...
	deploy/testbed/install.sh release
	go test -tags integration,release -count 1 -parallel 3 -timeout 40m $(call tests_tagged,integration && release)
	go test -count 1 -timeout 20m -run '^TestWhateverAgentsAndPeopleDo' ./transport/runner/git -histories 100
	go test -count 1 -parallel 4 -run 'DamageToAnyFile|AtAnyWriteLosesNothing' ./cmd/agentsctl -writes.stride 1 -damage.all -damage.seed $(or $(SEED),$$(date +%s))
	$(MAKE) chaos

fuzz:
	grep -rHo --include '*_test.go' '^func Fuzz[A-Za-z]*' domain transport | while IFS=': ' read -r file _ name; do \
		go test "./$${file%/*}" -run '^$$' -fuzz "^$$name\$$" -fuzztime $(or $(FUZZTIME),10s) -fuzzminimizetime 1s || exit; \
	done

chaos:
	deploy/testbed/install.sh
	go test -tags integration -count 1 -v -timeout 90m -run '^TestChaos$$' ./cmd/agentsctl -chaos.faults $(or $(FAULTS),100) -chaos.seed $(or $(SEED),$$(date +%s))

bench:
	deploy/testbed/install.sh
	go test -tags integration -run '^$$' -bench . -benchtime 9x -timeout 60m ./bench

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(lastword $(subst -, ,$@))
	mv $(@D)/golangci-lint $@
