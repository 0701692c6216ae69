package runner_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
	"agentsctl/transport/runner/rundir"
)

func TestWorkChangesOnlyWithFilesOutsideTheRepository(t *testing.T) {
	for name, policy := range map[string]checkpoint.Policy{"on": {}, "off": {Off: true}} {
		t.Run(name, func(t *testing.T) {
			l, workspace := open(t), work.Workspace{Name: owner, Policy: policy}
			made, err := perform(l, work.Prepare{Workspace: workspace})
			last := made.Saved
			must(t, err)
			for _, file := range []string{".git/a", "dir/.git/a", ".git/b", "dir/.git/a"} {
				must(t, os.MkdirAll(filepath.Dir(l.path(file)), 0o700))
				l.write(file, l.read(file)+"more")
				saved, err := perform(l, work.Save{Workspace: workspace})
				if err != nil || saved.Work == "" || (saved.Work == last.Work) != strings.HasPrefix(file, ".git/") {
					t.Errorf("after %s: got %q and %v, after %q", file, saved.Work, err, last.Work)
				}
				last = saved
			}
		})
	}
}

func TestAFreedWorkspaceKeepsItsLogsUntilItIsDeleted(t *testing.T) {
	l, workspace := open(t), work.Workspace{Name: owner}
	r := l.marked(1)
	l.start(l.script(r, "echo said"))
	l.expect(run.Exited)(l.Await(l.ctx, r))
	for range 2 {
		must(t, errorOf(perform(l, work.Delete{Workspace: workspace, KeepLogs: true})))
	}
	log := l.dir(r).Path(rundir.StdoutFile)
	said, _ := os.ReadFile(log)
	if _, err := os.Stat(l.path("")); err == nil || string(said) != "said"+lineEnd {
		t.Errorf("the sandbox gives %v, and the log holds %q", err, said)
	}
	must(t, errorOf(perform(l, work.Delete{Workspace: workspace})))
	if _, err := os.Stat(log); err == nil {
		t.Error("the log outlasted the deletion")
	}
}
