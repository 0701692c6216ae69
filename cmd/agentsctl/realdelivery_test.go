//go:build integration

package main

import (
	"fmt"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestGitCryptsFilesAreNeverPushedInPlainText(t *testing.T) {
	d := onGitHub(t, `hooks: {after_create: 'git-crypt unlock "$BED/key"'}`)
	d.runs = 1
	d.person(`git-crypt init; git-crypt export-key ../key; echo 'vault/* filter=git-crypt diff=git-crypt' > .gitattributes
		mkdir vault; echo hunter2 > vault/db; git add -A; git commit -qm vault; git push -q`)
	d.round("grep -q hunter2 vault/db; touch -t 200101010000 vault/db; echo > one")
	d.ends("review")
	d.round("echo > two; rm .gitattributes")
	d.ends("review")
	equal(t, "what has changed", d.person("echo $(git diff --name-only origin/main origin/"+d.branch()+")"), ".gitattributes one two")

	d.round("git checkout -q origin/main .gitattributes; echo hunter3 > vault/db; echo hunter4 > vault/new")
	contains(t, d.ends("waiting"), `filter "git-crypt"`, "vault/db", "vault/new")
	d.round("echo A=hunter6 > vault/prod.env; git add vault")
	d.ends("review")
	equal(t, "what a person with the key reads", d.person("git checkout -q "+d.branch()+"; cat vault/*"), "hunter3\nhunter4\nA=hunter6")
	equal(t, "commits with plain text", d.person("git grep -l hunter $(git rev-list --remotes) || true"), "")

	// A plan's sandbox is locked, so there git itself would commit a new secret as it is.
	plan := func(script string) string {
		return d.bed.Plan("run", d.bed.Write("plan.yaml", fmt.Sprintf("source: %s\nsteps: [{run: %q}]", d.forge.Source(), script))).ID
	}
	exits(t, d.bed.Run("plan", "apply", plan("echo hunter5 > vault/x; git add -A; git commit -qm x"), "--yes"), 1, "in plain text", "vault/x")
	d.bed.Must("plan", "apply", plan(`git-crypt unlock "$BED/key"; echo > three`), "--yes")
	equal(t, "commits with plain text", d.person("git grep -l hunter $(git rev-list --remotes) || true"), "")
}

func TestFilesInGitLFSGoToARemoteOnThisMachineAndComeFromIt(t *testing.T) {
	b := newBed(t)
	exchangesLFSFiles(t, b, b.GitHub())
}

func exchangesLFSFiles(t *testing.T, b *testbed.Bed, forge testbed.Forge) {
	t.Helper()
	b.Shell(".", "git lfs install --skip-repo")
	d := newDelivery(t, b, forge)
	d.person("git lfs track '*.bin'; echo old > model.bin; git add -A; git commit -qm model; git push -q")
	d.round("echo changed > model.bin; " + commits("committed.bin"))
	d.ends("review")
	contains(t, d.forge.File(d.branch(), "model.bin"), "version https://git-lfs")
	equal(t, "what a person gets", d.person("git checkout -q "+d.branch()+"; cat *.bin"), "committed.bin\nchanged")

	d.person(commits("theirs.bin") + "git push -q")
	d.round("grep -x theirs.bin theirs.bin; echo > one")
	d.ends("review")

	p := b.Plan("run", b.Write("plan.yaml", "source: "+d.forge.Source()+"\nsteps: [{run: echo planned > model.bin}]"), "--apply")
	equal(t, "what a person gets of a plan", d.person("git checkout -q agents/"+p.ID+"; cat model.bin"), "planned")
}

func TestOurCommitIsSignedWithTheAddressThatTheRemoteHasInTheUsersConfig(t *testing.T) {
	b := newBed(t)
	forge := b.GitHub()
	b.Shell("home", fmt.Sprintf(`gpg -q --batch --passphrase '' --quick-generate-key work@example.com ed25519 2>&1
		git config --file work user.email work@example.com; git config --file work commit.gpgsign true
		git config --global 'includeIf.hasconfig:remote.*.url:%s.path' ~/work; git config --file work user.signingkey work@example.com`, forge.Source()))
	d := newDelivery(t, b, forge)
	d.round("echo > one")
	d.ends("review")
	signature := func(branch string) string { return d.person("git log -1 --format='%G? %ae %ce' origin/" + branch) }
	equal(t, "an issue's commit", signature(d.branch()), "G work@example.com work@example.com")

	pushed := b.PauseAt("after-Push")
	p := b.Plan("run", b.Write("plan.yaml", "source: "+forge.Source()+"\nsteps: [{run: echo > two}]"))
	apply := b.Start("plan", "apply", p.ID, "--yes")
	pushed.Reached()
	// The controller dies before it records the push. A signature holds the time, so the one that its successor
	// makes would differ; signing the pushed commit again stands for that.
	first := d.person("git checkout -q agents/" + p.ID + "; GIT_COMMITTER_DATE=2001-01-01T00:00 git commit -q --amend --no-edit; git push -qf; git rev-parse HEAD")
	equal(t, "a plan's commit", signature("agents/"+p.ID+"@{1}"), "G work@example.com work@example.com")
	apply.Kill()
	b.Kill(b.Status().Controller.PID)
	b.Server()
	b.Until("the plan is applied", func() bool { return b.Show(p.ID).State != "processing" })
	equal(t, "the plan", b.Show(p.ID).State, "applied")
	equal(t, "its branch", forge.Log("agents/" + p.ID)[0], first)
}
