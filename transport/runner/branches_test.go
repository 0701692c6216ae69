//go:build unix

package runner_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/work"
	"agentsctl/transport/runner"
)

// forge is a repository with the branches main and release, and a runner that has yet to clone it.
type forge struct {
	*link
	url string
	env runner.Environment
}

func newForge(t *testing.T) forge {
	t.Parallel()
	home := t.TempDir()
	f := forge{link: (&link{t: t, root: t.TempDir()}).another(epoch), url: filepath.Join(home, "remote")}
	f.env.Base = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "GIT_CONFIG_NOSYSTEM=1"}
	must(t, os.Mkdir(f.url, 0o700))
	f.sh(`git config --global user.name Ann; git config --global user.email ann@example.com; git config --global maintenance.auto false
		git init -q --template= -b main; git commit -q --allow-empty -m base
		git switch -qc release; echo release >version; git add .; git commit -qm release; git switch -q main`)
	return f
}

func (f forge) sh(script string) string {
	f.t.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env, cmd.Stderr = f.url, f.env.Base, os.Stderr
	out, err := cmd.Output()
	must(f.t, err)
	return strings.TrimSpace(string(out))
}

func (f forge) clone(name, from string) (work.Prepared, error) {
	return runner.Perform(f.ctx, f.Client, work.Prepare{Workspace: work.Workspace{Name: name}, URL: f.url, Start: work.Start{Branch: "agents/1", From: from}}, f.env)
}

func (f forge) pushing(base string, intent uint64) work.Sync {
	return work.Sync{
		Workspace: work.Workspace{Name: owner, Intent: intent}, URL: f.url, Branch: "agents/1",
		Clone: work.Clone{Base: base}, Message: "round", At: time.Now(),
	}
}

func (f forge) push(ctx context.Context, sync work.Sync) (work.BranchPushed, error) {
	return runner.Perform(ctx, f.Client, work.PushBranch{Sync: sync}, f.env)
}

func TestAWorkspaceIsClonedPushedAndRolledBack(t *testing.T) {
	f := newForge(t)
	if _, err := f.clone(owner, "lease"); err == nil || !strings.Contains(err.Error(), `no branch "lease"`) {
		t.Errorf("from a missing branch: got %v", err)
	}
	cloned, err := f.clone(owner, "release")
	must(t, err)
	f.write("first", "")
	first, err := f.push(f.ctx, f.pushing(cloned.Commit, 1))
	must(t, err)

	move := checkpoint.TreeChange{From: f.save(), To: cloned.Content.Tree}
	must(t, errorOf(perform(f.link, work.Restore{Workspace: work.Workspace{Name: owner, Intent: 2}, TreeChange: move})))
	f.write("second", "")
	again := f.pushing(cloned.Commit, 3)
	again.Pushed = first.Commit
	second, err := f.push(f.ctx, again)
	must(t, err)
	if _, err := f.push(f.ctx, f.pushing(cloned.Commit, 2)); err == nil || !strings.Contains(err.Error(), "a later change") {
		t.Errorf("a delayed call: got %v", err)
	}
	if got := f.sh("echo $(git ls-tree --name-only agents/1) $(git log --format=%s agents/1)"); got != "second version round round release base" {
		t.Errorf("the branch has %q", got)
	}
	if next, err := f.clone(owner+".2", "lease"); err != nil || next.Commit != second.Commit {
		t.Errorf("once the branch is there, a clone has %q (%v), want %q", next.Commit, err, second.Commit)
	}
}

func TestASyncThatIsGivenUpEndsGit(t *testing.T) {
	f := newForge(t)
	cloned, err := f.clone(owner, "")
	must(t, err)
	f.sh(`mkdir .git/hooks; printf '#!/bin/sh\necho $$ >"%s"; exec sleep 60\n' "` + f.path("hook") + `" >.git/hooks/pre-receive; chmod +x .git/hooks/pre-receive`)
	f.write("work", "")
	ctx, giveUp := context.WithCancel(f.ctx)
	defer giveUp()
	go f.push(ctx, f.pushing(cloned.Commit, 1)) //nolint:errcheck // It is about to be given up.
	hook := f.announced("hook")[0]
	giveUp()
	eventually(t, "the hook to end", func() bool { return !running(hook) })
}
