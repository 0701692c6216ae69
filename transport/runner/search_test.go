//go:build unix

package runner_test

import (
	"strings"
	"testing"

	"agentsctl/domain/work"
	"agentsctl/transport/runner"
)

func TestIgnoredFilesAreFoundInACloneOfAnEmptyRepository(t *testing.T) {
	f := newForge(t)
	f.sh("git init -q --bare ../empty")
	workspace := work.Workspace{Name: owner}
	cloned, err := runner.Perform(f.ctx, f.Client, work.Prepare{Workspace: workspace, URL: f.url + "/../empty"}, f.env)
	must(t, err)
	pushed := f.sh("cd " + cloned.Dir + "; echo '*.csv' > .gitignore; echo > results.csv; git add -A; git commit -qm first; git rev-parse HEAD")
	found, err := runner.Perform(f.ctx, f.Client, work.Search{Workspace: workspace, Refs: true, Pushed: []string{pushed}}, f.env)
	must(t, err)
	if !strings.HasSuffix(found.Reason, ": results.csv") {
		t.Errorf("it is kept for %q", found.Reason)
	}
}
