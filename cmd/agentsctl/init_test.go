package main

import (
	"fmt"
	"regexp"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestWhatInitWritesWorksAsItIsAndWithItsCommentsTurnedOn(t *testing.T) {
	b := newBed(t)
	contains(t, b.Must("init").Stdout, "wrote plan.yaml", "wrote agents.yaml", "To try it: agentsctl run plan.yaml")
	equal(t, "a controller was started", b.Exists(b.Home), false)
	defaults := b.Must("config", "show").Stdout
	b.Must("config", "apply", "-f", "agents.yaml")
	equal(t, "the config", b.Must("config", "show").Stdout, defaults)
	contains(t, b.Must("run", "plan.yaml", "--arg", "who=you").Stdout, "Hello, you!")

	for _, name := range []string{"plan.yaml", "agents.yaml"} {
		schema := regexp.MustCompile(`^# yaml-language-server: \$schema=(\S+)\n`).FindStringSubmatch(b.Read(name))
		if schema == nil {
			t.Fatalf("%s names no schema", name)
		}
		equal(t, schema[1], b.Read(schema[1]), b.Read(testbed.Repository("transport/schema/"+schema[1])))
		b.Write(name, testbed.Uncomment(b.Read(name)))
	}
	contains(t, b.Must("config", "check", "-f", "agents.yaml").Stdout, "build1", "script", "APP")
	b.Configure("terminals: {build1: {ssh: 'nobody@127.0.0.1:1', concurrency: 0}}")
	p := b.Plan("plan", "create", "plan.yaml")
	equal(t, "terminal and steps", fmt.Sprint(p.Terminal, " ", p.TotalSteps), "build1 3")
}

func TestInitOverwritesNothing(t *testing.T) {
	b := newBed(t)
	b.Write("here/plan.yaml", "mine")
	b.Shell("here", "ln -s elsewhere agents.yaml")
	result := testbed.Decode[struct{ Written, Kept []string }](b, b.Must("init", "here", "--json", "--yes"))
	equal(t, "written and kept", fmt.Sprint(result), "{[here/plan.schema.json here/agents.schema.json] [here/plan.yaml here/agents.yaml]}")
	equal(t, "the plan", b.Read("here/plan.yaml"), "mine")
	equal(t, "the link was followed", b.Exists("here/elsewhere"), false)
	contains(t, b.Must("init", "here", "--json").Stdout, `"written": []`)
	refused := b.Run("init", "here/plan.yaml")
	exits(t, refused, 1, "not a directory")
	contains(t, obey(t, b, refused.Stderr, "init", "DIR", "there"), "wrote there/plan.yaml")
}
