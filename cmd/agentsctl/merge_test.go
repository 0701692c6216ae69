package main

import (
	"slices"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestAnApplyMergesTextAndRefusesOnlyATrueConflict(t *testing.T) {
	t.Parallel()
	t.Run("on the terminal", func(t *testing.T) { mergesText(t, newBed(t), "source: app\n") })
	t.Run("at the client", func(t *testing.T) {
		b := newBed(t)
		mergesText(t, b, "source: app\n", "--to", b.Path("app"))
	})
}

// mergesText tests a plan that begins with header. Each diff and apply is given flags.
func mergesText(t *testing.T, b *testbed.Bed, header string, flags ...string) {
	b.Shell("app", `mkdir dir; seq 20 | tee dir/text clash mode > private; seq 20 | awk '{printf "%s\r\n", $0}' > crlf; printf %s "$(seq 20)" > unended
		{ printf '\0\n'; seq 20; } > binary; seq 700000 > huge`)
	const edit = `for f in dir/text clash mode private crlf unended binary huge; do perl -pi -e 's/^17\b/plan/' $f; done; chmod +x mode`
	id := b.Plan("run", b.Write("plan.yaml", header+"steps:\n"+logged("a", edit))).ID
	command := func(words ...string) []string { return slices.Concat([]string{"plan"}, words, []string{id}, flags) }
	b.Shell("app", `cp -p clash binary huge ..; perl -pi -e 's/^2\b/mine/' dir/text mode crlf unended binary huge; perl -pi -e 's/^17/mine/' clash; chmod 600 private`)
	before := b.Tree("app")
	type diff struct{ Conflicts, Merged []string }
	const merged = "crlf dir/text mode private unended"
	found := testbed.Decode[diff](b, b.Must(command("diff", "--name-status", "--json")...))
	equal(t, "the conflicts", strings.Join(found.Conflicts, " "), "binary clash huge")
	equal(t, "the merges", strings.Join(found.Merged, " "), merged)
	exits(t, b.Run(command("apply", "--yes")...), 1, "conflict:\n  binary\n  clash\n  huge\n")
	sameTree(t, "the source after a conflict", b.Tree("app"), before)

	b.Shell(".", `cp -p clash binary huge app; cp -Rp app before; cp -Rp app wanted; cd wanted; `+edit)
	patch := b.Must(command("diff")...)
	contains(t, patch.Stderr, "are merged:\n  crlf\n")
	exits(t, b.Run(command("apply")...), 2, "are merged:\n  crlf\n")
	exits(t, b.Run(command("apply", "--yes")...), 0, "applied 8 changes", "merged with the source's own changes:\n  crlf\n  dir/text\n")
	sameTree(t, "the source", b.Tree("app"), b.Tree("wanted"))
	shown := testbed.Decode[struct{ Applied diff }](b, b.Must("plan", "show", id, "--json"))
	equal(t, "the merges in the plan's JSON", strings.Join(shown.Applied.Merged, " "), merged)
	equal(t, "the diff afterwards", b.Must(command("diff")...).Stdout, patch.Stdout)
	b.Write("change.patch", patch.Stdout)
	contains(t, b.Shell("app", "git apply -R --exclude=binary ../change.patch 2>&1 || true"), "cannot apply binary patch to 'huge'")
	b.Shell("app", `git apply -R --exclude=binary --exclude=huge ../change.patch 2>&1; cp -p ../binary ../huge .; chmod 600 private`)
	sameTree(t, "the source after git apply -R", b.Tree("app"), b.Tree("before"))
}

func TestAnApplyNeverWritesAMergeOverALaterEdit(t *testing.T) {
	b := newBed(t)
	b.Shell("app", "seq 5 > file")
	id := b.Plan("run", b.Write("plan.yaml", "source: app\nsteps:\n"+logged("a", "echo plan >> file"))).ID
	b.Write("app/file", "first\n2\n3\n4\n5\n")
	point := b.PauseAt("rewriting")
	apply := b.Start("plan", "apply", id, "--yes")
	point.Reached()
	b.Write("app/file", "first\n2\nlater\n4\n5\n")
	point.Release()
	exits(t, apply.Wait(), 1, "while the apply was under way", "Apply again")
	equal(t, "the source", b.Shell("app", "ls -A; cat file"), "file\nfirst\n2\nlater\n4\n5\n")

	// The next apply writes its merge, and the controller dies before it hears of that.
	point = b.PauseAt("after-Apply")
	apply = b.Start("plan", "apply", id, "--yes")
	point.Reached()
	b.Kill(b.Status().Controller.PID)
	contains(t, apply.Succeed().Stdout, "merged with the source's own changes:\n  file")
	equal(t, "the file", b.Read("app/file"), "first\n2\nlater\n4\n5\nplan\n")
}

func TestAnApplyWithoutCheckpointsHasNothingToMergeAgainst(t *testing.T) {
	b := newBed(t)
	b.Shell("app", "seq 5 > file")
	id := b.Plan("run", b.Write("plan.yaml", "source: app\ncheckpoint: false\nsteps:\n"+logged("a", "echo plan >> file"))).ID
	b.Write("app/file", "first\n2\n3\n4\n5\n")
	exits(t, b.Run("plan", "apply", id, "--yes"), 1, "conflict:\n  file\n")
	exits(t, b.Run("plan", "apply", id, "--yes", "--to", b.Path("app")), 1, "conflict:\n  file\n")
}
