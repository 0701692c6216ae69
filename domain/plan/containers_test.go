package plan_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"agentsctl/domain/container"
	"agentsctl/domain/document"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
)

var resources = map[string]container.Resource{
	"local/api":  {Name: "local/api", Type: container.Devcontainer, Terminal: "local", Location: "/srv/api"},
	"local/db":   {Name: "local/db", Type: container.Existing, Terminal: "local", Location: "postgres"},
	"local/repo": {Name: "local/repo", Type: container.Checkout, Terminal: "local", Location: "/srv/repo"},
	"local/bare": {Name: "local/bare", Type: container.Devcontainer, Terminal: "local"},
	"far/api":    {Name: "far/api", Type: container.Devcontainer, Terminal: "far", Location: "/srv/api"},
}

func parseWithResources(text string) (plan.Spec, error) {
	return plan.Parse(plan.Draft{File: document.File{Name: "plan.yaml", Data: []byte(text)}, Dir: "/plans"}, plan.World{Resources: (&harness{resources: resources}).Resource})
}

func startedWithResources(t *testing.T, text string) *harness {
	t.Helper()
	spec, err := parseWithResources(text)
	if err != nil {
		t.Fatal(err)
	}
	h := created(t, "steps: [{run: x}]")
	h.resources = maps.Clone(resources)
	h.do(func(m *plan.Machine) { m.Create("p", spec) })
	h.must(start)
	h.settle()
	return h
}

func TestAStepRunsWhereItSaysOrElseWhereItsPlanDoes(t *testing.T) {
	for _, tc := range []struct{ plan, step, want string }{
		{"", "", ""},
		{"container: yes", "", "sandbox/p"},
		{"container: true", "container: false", ""},
		{"container: true", "container: local/db", "local/db"},
		{"", "container: true", "sandbox/p"},
		{"container: local/api", "", "local/api in /srv/api"},
		{"container: local/api", "container: true", "local/api in /srv/api"},
		{"container: local/api", "container: false", " in /srv/api"},
	} {
		h := startedWithResources(t, tc.plan+"\nsteps: [{run: x, "+tc.step+"}]")
		if got := strings.TrimSuffix(h.run.Container.Resource+" in "+h.command.Dir, " in "); got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func TestAContainerThatCannotBeHadIsNamed(t *testing.T) {
	for header, want := range map[string]string{
		"container: local/apo":                "Resource not found: local/apo",
		"container: local/repo":               "has no container",
		"container: local/bare":               "has no location",
		"container: far/api\nterminal: local": "is on terminal far",
		"container: local/api\nsource: /x":    "its own sandbox",
		"source: local/db":                    "no files to copy",
		"source: local/repo\nterminal: far":   "is on terminal local",
	} {
		if _, err := parseWithResources(header + "\nsteps: [{run: x}]"); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", header, err, want)
		}
	}
}

func TestAStepCannotReachPastItsSandboxIntoANamedDevcontainer(t *testing.T) {
	if _, err := parseWithResources("source: local/api\nsteps: [{run: x, container: local/api}]"); !strings.Contains(fmt.Sprint(err), "its own sandbox") {
		t.Errorf("got %v", err)
	}
}

func TestAResourceGivesAPlanItsTerminalSourceAndCheckpoints(t *testing.T) {
	for header, want := range map[string]string{
		"source: local/repo":                      "local /srv/repo true",
		"source: ./local/repo":                    "local /plans/local/repo true",
		"container: far/api":                      "far  false",
		"container: local/api\nsource: local/api": "local  false",
		"container: local/api\ncheckpoint: true":  "local  true",
		"container: local/db\nsource: local/repo": "local /srv/repo true",
	} {
		spec, err := parseWithResources(header + "\nsteps: [{run: x}]")
		if got := fmt.Sprint(spec.Terminal, " ", spec.Settings.Source, " ", !spec.Settings.Checkpoint.Off); err != nil || got != want {
			t.Errorf("%q: got %q, %v", header, got, err)
		}
	}
}

func TestAPlanLetsGoOfItsContainersWhenItEndsOrFails(t *testing.T) {
	apply := func(h *harness) {
		h.play(success)
		h.must(func(m *plan.Machine) error { return m.Apply("request", plan.ApplyOptions{}) })
		h.act("")
	}
	for name, end := range map[string]func(*harness){
		"complete":           func(h *harness) { h.play(success) },
		"failed in a step":   func(h *harness) { h.play(crash) },
		"cancelled":          func(h *harness) { h.must((*plan.Machine).Cancel) },
		"applied":            func(h *harness) { apply(h); h.settle() },
		"failed in an apply": func(h *harness) { apply(h); h.act("the source is gone") },
	} {
		h := started(t, "container: true\n"+withSource)
		h.play(success)
		if !h.plan.UsesContainers() {
			t.Fatal("it let go between two steps")
		}
		end(h)
		if h.plan.UsesContainers() {
			t.Errorf("%s: it holds on as %s", name, h)
		}
	}
}
