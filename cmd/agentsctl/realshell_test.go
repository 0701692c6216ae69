//go:build integration

package main

import (
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestAShellWorksOverSSHAndInAContainer(t *testing.T) {
	b := newBed(t)
	engine, _ := onPodman(b, "")
	id := b.Plan("run", b.Write("plan.yaml", "terminal: box\nsteps: [{run: 'true'}]")).ID
	worksOnATTY(t, b, id)
	worksInAPipe(t, b, id)

	engine.Devcontainer("source")
	id = b.Plan("run", b.Write("plan.yaml", "terminal: box\nsource: "+b.Path("source")+"\ncontainer: true\nenv: {COLOUR: red}\nsteps: [{run: 'true'}]")).ID
	untilState(b, "sandbox/"+id, "stopped")
	// One shell holds the container, so that it need not start again for each of the others.
	holder := b.StartOnTTY("plan", "shell", id, "--", "sh", "-c", `echo "$(id -un) $COLOUR $PWD"; read line`)
	holder.UntilPrinted("dev red /workspaces/" + id)
	worksOnATTY(t, b, id)
	worksInAPipe(t, b, id)
	holder.Type("\n")
	holder.Succeed()
	untilState(b, "sandbox/"+id, "stopped")
}

func TestARealAgentsThreadOpensByHand(t *testing.T) {
	withEachCLI(t, "", []testbed.Reply{{Say: "Walruses"}}, func(t *testing.T, b *testbed.Bed, _ *testbed.Model, header string) {
		b.Env = append(b.Env, "TERM=xterm-256color")
		p := b.Plan("run", b.Write("plan.yaml", header+"steps: [{prompt: Name an animal.}]"))
		cli := b.StartOnTTY(strings.Fields(threadCommand(t, b, p.ID))...)
		cli.UntilPrinted("Walruses")
	})
}
