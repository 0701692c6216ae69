package main

import (
	"strings"
	"testing"
)

func TestARunsTitleComesBeforeItsOutput(t *testing.T) {
	b := newBed(t)
	launched, seen := b.PauseAt("after-launch"), b.PauseAt("seen-launching")
	follower := b.Start("run", planFile(b, logged("a", "echo early-bird; "+gate("go"))))
	launched.Reached()
	seen.Reached()
	launched.Release()
	id := onlyPlan(b).ID
	b.Until("the run's output can be read", func() bool { return strings.Contains(b.Must("logs", id).Stdout, "early-bird") })
	seen.Release()
	follower.UntilPrinted("early-bird")
	b.Write("go", "")
	untitled, rest, _ := strings.Cut(follower.Succeed().Stdout, "[1/1] a")
	equal(t, "output before the title", strings.Contains(untitled, "early-bird"), false)
	contains(t, rest, "early-bird")
}
