package main

import (
	"strings"
	"testing"
)

func TestARunsTitleComesBeforeItsOutput(t *testing.T) {
	b := newBed(t)
	b.Env = append(b.Env, "TERM=xterm")
	launched := b.PauseAt("after-launch")
	follower := b.StartOnTTY("run", planFile(b, logged("a", "echo early-bird; "+gate("go"))))
	launched.Reached()
	b.UntilExists("go.pid")
	// Nothing shows that the follower has chosen not to print. Over several frames of its status, it has had the chance.
	frames := func() int { return strings.Count(follower.Output(), "step 1/1") }
	before := frames()
	b.Until("the follower has drawn several frames", func() bool { return frames() >= before+8 })
	launched.Release()
	b.Write("go", "")
	untitled, rest, _ := strings.Cut(follower.Succeed().Stdout, "[1/1] a")
	equal(t, "output before the title", strings.Contains(untitled, "early-bird"), false)
	contains(t, rest, "early-bird")
}
