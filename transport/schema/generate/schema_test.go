package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"agentsctl/deploy/testbed"
	"agentsctl/domain/config"
	"agentsctl/domain/document"
	"agentsctl/domain/plan"
	"agentsctl/transport/schema"
	"agentsctl/transport/tracker/drivers"
)

// kind is a kind of file, with its two judges.
type kind struct {
	schema string
	parse  func(file document.File) error
}

var (
	plans = kind{schema.Plan, func(file document.File) error {
		_, err := plan.Parse(plan.Draft{File: file, Dir: "/"}, plan.World{Trackers: drivers.Products()})
		return err
	}}
	configs = kind{schema.Config, func(file document.File) error {
		_, err := config.Parse(file, "/", drivers.Products())
		return err
	}}
)

func fileOf(text string) document.File { return document.File{Name: "file", Data: []byte(text)} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (k kind) load(t *testing.T) (top *shape) {
	t.Helper()
	must(t, json.Unmarshal([]byte(k.schema), &top))
	return top
}

func (k kind) validate(t *testing.T, text string) error {
	t.Helper()
	resolved, err := k.load(t).Resolve(&jsonschema.ResolveOptions{})
	must(t, err)
	var value any
	must(t, yaml.Unmarshal([]byte(text), &value))
	return resolved.Validate(value)
}

func TestTheSchemasAreUpToDate(t *testing.T) {
	for kept, generate := range map[string]func() ([]byte, error){schema.Plan: planSchema, schema.Config: configSchema} {
		fresh, err := generate()
		must(t, err)
		if string(fresh) != kept {
			t.Error("a schema is stale; run: go generate ./transport/schema")
		}
	}
}

// A parser lists the keys that it knows when it meets one that is like none of them.
func TestEachMappingHasTheKeysThatItsParserReads(t *testing.T) {
	const strange = "zzzzzzzzzzzzzzzzzzzzzzzz"
	for _, k := range []kind{plans, configs} {
		top, compared := k.load(t), 0
		var visit func(s *shape, place string)
		visit = func(s *shape, place string) {
			switch {
			case s.Ref != "":
				visit(top.Definitions[strings.TrimPrefix(s.Ref, "#/definitions/")], place)
			case s.AnyOf != nil:
				visit(s.AnyOf[0], place)
			case s.Items != nil:
				visit(s.Items, fmt.Sprintf(place, "[%s]"))
			case s.Properties != nil:
				compared++
				text, names := fmt.Sprintf(place, "{"+strange+": 1}"), slices.Sorted(maps.Keys(s.Properties))
				if got := fmt.Sprintln(k.parse(fileOf(text))); !strings.Contains(got, "use one of: "+strings.Join(names, ", ")+"\n") {
					t.Errorf("in %s the schema has %v, but the parser says: %s", text, names, got)
				}
				for name, property := range s.Properties {
					visit(property, fmt.Sprintf(place, "{"+name+": %s}"))
				}
			case s.AdditionalProperties != nil:
				visit(s.AdditionalProperties, fmt.Sprintf(place, "{name: %s}"))
			}
		}
		visit(top, "%s")
		if compared < 4 {
			t.Errorf("only %d mappings of %q were compared", compared, top.Title)
		}
	}
}

func starter(t *testing.T, name string) []testbed.Sample {
	t.Helper()
	text, err := os.ReadFile(testbed.Repository("transport/cli/starter/" + name))
	must(t, err)
	return []testbed.Sample{{Where: name, Text: string(text)}, {Where: name + ", uncommented", Text: testbed.Uncomment(string(text))}}
}

func TestEveryExampleFitsItsSchema(t *testing.T) {
	somePlans, someConfigs := testbed.PlansAndConfigs(t)
	for _, sample := range append(somePlans, starter(t, "plan.yaml")...) {
		if err := plans.validate(t, sample.Text); err != nil {
			t.Errorf("%s: %v", sample.Where, err)
		}
	}
	for _, sample := range append(someConfigs, starter(t, "agents.yaml")...) {
		parsed, err := config.Parse(fileOf(sample.Text), "/", drivers.Products())
		must(t, err)
		shown, err := json.Marshal(parsed.OnHost(config.Host{Cores: 2, Root: "/root"}))
		must(t, err)
		for form, text := range map[string]string{"as written": sample.Text, "as `config show` gives it": string(shown)} {
			if err := configs.validate(t, text); err != nil {
				t.Errorf("%s, %s: %v", sample.Where, form, err)
			}
		}
	}
}

func TestTheSchemaAndTheParserAgree(t *testing.T) {
	const project = "projects: {GW: {routes: {bot: {agent: codex}}, tracker: {kind: github, repo: a/b, "
	for _, tc := range []struct {
		kind  kind
		text  string
		valid bool
	}{
		{plans, "steps: [{run: true, timeout: 1h 30m, container: false}]", true},
		{plans, "{x-step: &s {run: make}, steps: [*s], args: {n: 1, empty: }, protect: go.mod, checkpoint: false, budget: }", true},
		{plans, "steps: [{run: make, timout: 1h}]", false},
		{plans, "steps: [{run: make, timeout: 30}]", false},
		{plans, "steps: [{run: make, timeout: 30 minutes}]", false},
		{plans, "steps: [{run: make, retries: -1}]", false},
		{plans, "steps: [{run: make, retries: 101}]", false},
		{plans, "steps: [{run: [make, test]}]", false},
		{plans, "steps: [{run: make, agent: codex}]", false},
		{plans, "steps: [{run: make, agent: codex, prompt: Go.}]", false},
		{plans, "steps: [{name: idle}]", false},
		{plans, "steps: {run: make}", false},
		{plans, "steps: []", false},
		{plans, "name: empty", false},
		{plans, "goal: Go.", false},
		{plans, "{goal: Go., agent: codex, steps: [{run: make}]}", false},
		{plans, "{steps: [{run: make}], checkpoint: {off: true}}", false},

		{configs, "{terminals: , retention: 14d, runs: {retry_after: 2m}, agents: {s: {kind: command, command: [sh, x]}}}", true},
		{configs, "terminals: {local: {min_free_disk: 2GiB, capabilities: gpu, env: {CI: 1}}}", true},
		{configs, project + "token_env: T}, caps: {tokens: 5}, pull_request: false}}", true},
		{configs, "agents: {gemini: {mcp: {docs: {command: serve}}}, other: {kind: acp, command: [other, --acp]}}", true},
		{configs, "agents: {codex: {mcp: {docs: {}}}}", false},
		{configs, "notify: [{url_env: HOOK, format: slack}, {run: ./page.sh, events: needs_you}]", true},
		{configs, "notify: [{url_env: HOOK, run: ./page.sh}]", false},
		{configs, "notify: [{url_env: HOOK, events: [failed]}]", false},
		{configs, "notify: {url_env: HOOK}", false},
		{configs, "terminal: {box: {ssh: box}}", false},
		{configs, "terminals: [box]", false},
		{configs, "terminals: {box: {shh: box}}", false},
		{configs, "terminals: {box: {ssh: box, concurrency: two}}", false},
		{configs, "tick: 5", false},
		{configs, "agents: {a: {kind: claude}}", false},
		{configs, "agents: {codex: {permissions: readonly}}", false},
		{configs, "agents: {codex: {effort: High}}", false},
		{configs, "agents: {codex: {prices: {default: {input: 1}}}}", false},
		{configs, "projects: {GW: {routes: {bot: {agent: codex}}}}", false},
		{configs, project + "}}}", false},
		{configs, project + "token_env: $T}}}", false},
		{configs, project + "token_env: T, token: secret}}}", false},
		{configs, project + "token_env: T, token_file: t}}}", false},
		{configs, project + "token_env: T}, locale: fr}}", false},
	} {
		bySchema, byParser := tc.kind.validate(t, tc.text), tc.kind.parse(fileOf(tc.text))
		if (bySchema == nil) != tc.valid || (byParser == nil) != tc.valid {
			t.Errorf("%s\nwant valid: %t\nthe schema: %v\nthe parser: %v", tc.text, tc.valid, bySchema, byParser)
		}
	}
}
