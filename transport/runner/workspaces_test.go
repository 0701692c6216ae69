package runner_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/run"
	"agentsctl/transport/runner"
	"agentsctl/transport/runner/rundir"
)

func TestWorkChangesOnlyWithFilesOutsideTheRepository(t *testing.T) {
	for name, policy := range map[string]checkpoint.Policy{"on": {}, "off": {Off: true}} {
		t.Run(name, func(t *testing.T) {
			l, workspace := open(t), runner.Workspace{Owner: owner, Policy: policy}
			last, err := l.Prepare(l.ctx, runner.Prepare{Workspace: workspace})
			must(t, err)
			for _, file := range []string{".git/a", "dir/.git/a", ".git/b", "dir/.git/a"} {
				must(t, os.MkdirAll(filepath.Dir(l.path(file)), 0o700))
				l.write(file, l.read(file)+"more")
				saved, err := l.Save(l.ctx, runner.Save{Workspace: workspace})
				if err != nil || saved.Work == "" || (saved.Work == last.Work) != strings.HasPrefix(file, ".git/") {
					t.Errorf("after %s: got %q and %v, after %q", file, saved.Work, err, last.Work)
				}
				last = saved
			}
		})
	}
}

func TestAFreedWorkspaceKeepsItsLogsUntilItIsDeleted(t *testing.T) {
	l, workspace := open(t), runner.Workspace{Owner: owner}
	r := l.marked(1)
	l.start(l.script(r, "echo said"))
	l.expect(run.Exited)(l.Await(l.ctx, r))
	for range 2 {
		must(t, errorOf(l.Free(l.ctx, runner.Vacate{Workspace: workspace})))
	}
	log := l.dir(r).Path(rundir.StdoutFile)
	said, _ := os.ReadFile(log)
	if _, err := os.Stat(l.path("")); err == nil || string(said) != "said"+lineEnd {
		t.Errorf("the sandbox gives %v, and the log holds %q", err, said)
	}
	must(t, errorOf(l.Delete(l.ctx, workspace)))
	if _, err := os.Stat(log); err == nil {
		t.Error("the log outlasted the deletion")
	}
}
