package main

import (
	"slices"
	"testing"
)

func TestTheContainerOfAPlanThatCanResumeIsNeverSurplus(t *testing.T) {
	b, engine := withFakeEngine(t, "containers: {keep: 1}\n")
	run := func(command string) (id, container string) {
		p := b.Plan("run", b.Write("plan.yaml", "source: local/api\ncontainer: true\nsteps: [{run: '"+command+"'}]"))
		return p.ID, untilState(b, "sandbox/"+p.ID, "stopped").ContainerID
	}
	errored, its := run(`test -e "$BED/go"`)
	_, surplus := run("true")
	run("true")
	b.Until("the older finished plan's container is gone", func() bool { return !slices.Contains(engine.Containers(), surplus) })
	b.Write("go", "")
	equal(t, "the container after a resume", b.Plan("plan", "resume", errored).Steps[0].ContainerID, its)
}
