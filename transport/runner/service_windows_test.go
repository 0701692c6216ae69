package runner_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentsctl/domain/fault"
	"agentsctl/domain/work"
	"agentsctl/transport/runner"
	"agentsctl/transport/runner/rundir"
)

func TestALogIsReadWhileItIsWritten(t *testing.T) {
	l := open(t)
	r := l.marked(1)
	l.start(l.script(r, "echo first\n"+idle))
	eventually(t, "the log", func() bool {
		part, err := l.ReadLog(l.ctx, runner.ReadLog{Dir: r.Dir(), File: rundir.StdoutFile, Offset: 1, Limit: 3})
		must(t, err)
		return string(part.Data) == "irs" && part.Size == int64(len("first\r\n"))
	})
}

func TestABusyProcessIsNamedWithOrWithoutExe(t *testing.T) {
	l := open(t)
	own := strings.TrimSuffix(filepath.Base(l.self), ".exe")
	for name, busy := range map[string]bool{own: true, strings.ToUpper(own) + ".EXE": true, l.self: true, own + "-not": false} {
		if condition, err := l.Survey(l.ctx, runner.Survey{Gate: runner.Gate{BusyProcesses: []string{name}}}); err != nil || (condition.Busy != "") != busy {
			t.Errorf("%s: got %+v and %v", name, condition, err)
		}
	}
}

func TestASourceIsCopiedFromADriveOrTheProfile(t *testing.T) {
	l := open(t)
	source, err := os.MkdirTemp(os.Getenv("USERPROFILE"), "source")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(source)) })
	deep := filepath.Join(strings.Repeat("d", 200), strings.Repeat("e", 200), "read-only")
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(source, deep)), 0o700))
	must(t, os.WriteFile(filepath.Join(source, deep), []byte("text"), 0o400))
	for name, dir := range map[string]string{"a": source, "b": filepath.ToSlash(source), "c": "~/" + filepath.Base(source), "d": `~\` + filepath.Base(source)} {
		saved, err := perform(l, work.Prepare{Workspace: work.Workspace{Name: name}, Dir: dir})
		must(t, err)
		if info, err := os.Stat(filepath.Join(saved.Dir, deep)); err != nil || info.Mode() != 0o444 || saved.Content.Bytes != 4 {
			t.Errorf("%s: got %+v, %v and %v", dir, saved, info, err)
		}
		must(t, errorOf(perform(l, work.Delete{Workspace: work.Workspace{Name: name}})))
	}
}

func TestGitIsFoundOnTheRunsPathAndEndsWithItsCall(t *testing.T) {
	b := newTools(t)
	prepare := work.Prepare{Workspace: work.Workspace{Name: "clone"}, URL: "file:///C:/nowhere"}
	env := runner.Environment{Extra: map[string]string{"PATH": b.bin, "SELF": b.self}}
	if _, err := b.Perform(b.ctx, prepare, env); err == nil || !strings.Contains(err.Error(), "git clone: executable file not found") {
		t.Errorf("with no git: got %v", err)
	}
	b.file("git.cmd", strings.ReplaceAll(`cd /d "`+b.path("")+"\"\n"+daemon+idle, "\n", "\r\n"))
	ctx, giveUp := context.WithCancel(b.ctx)
	ended := make(chan error, 1)
	go func() { ended <- errorOf(b.Perform(ctx, prepare, env)) }()
	helper := b.announced("daemon")[0]
	giveUp()
	if err := <-ended; !fault.Is(err, fault.Unreachable) {
		t.Errorf("got %v", err)
	}
	eventually(t, "git's helper to end", func() bool { return !running(helper) })
}

func TestAContainerIsRefused(t *testing.T) {
	l := open(t)
	_, err := l.StartContainer(l.ctx, runner.StartContainer{Container: runner.Container{Resource: "box", Location: owner, Intent: 1}})
	if err == nil || !strings.Contains(err.Error(), "use a Linux terminal") {
		t.Errorf("got %v", err)
	}
}

func TestTwoDiffsAreReadAtOnceAndLeaveNoFile(t *testing.T) {
	l, workspace := open(t), work.Workspace{Name: owner}
	compare := runner.Compare{Workspace: workspace, Patch: true}
	compare.From = l.save()
	l.write("file", "text\n")
	var patches []string
	for range 2 {
		compared, err := l.Compare(l.ctx, compare)
		must(t, err)
		patches = append(patches, compared.Patch)
	}
	for _, patch := range patches {
		if data, err := l.ReadPatch(l.ctx, runner.ReadPatch{Patch: patch}); !strings.Contains(string(data), "+text") {
			t.Errorf("got %q and %v", data, err)
		}
	}
	l.hangUp()
	eventually(t, "the files to go", func() bool {
		left, _ := filepath.Glob(filepath.Join(l.root, "checkpoints", "workspaces", owner, "*.tmp"))
		return len(left) == 0
	})
}
