package runner_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/windows"

	"agentsctl/domain/run"
	"agentsctl/transport/runner/process"
)

type jobLimits = windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION

var (
	binding = jobLimits{BasicLimitInformation: windows.JOBOBJECT_BASIC_LIMIT_INFORMATION{LimitFlags: windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE}}
	openSSH = jobLimits{BasicLimitInformation: windows.JOBOBJECT_BASIC_LIMIT_INFORMATION{
		LimitFlags: windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK,
	}}
)

// session puts the runner in a job, as sshd does, and returns what ends that session.
func (l *link) session(limits *jobLimits) (end func()) {
	job, err := windows.CreateJobObject(nil, nil)
	must(l.t, err)
	l.t.Cleanup(func() { l.hangUp(); must(l.t, windows.CloseHandle(job)) })
	must(l.t, errorOf(windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(limits)), uint32(unsafe.Sizeof(*limits)))))
	handle, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(l.pid))
	must(l.t, err)
	must(l.t, windows.AssignProcessToJobObject(job, handle))
	must(l.t, windows.CloseHandle(handle))
	return func() { must(l.t, windows.TerminateJobObject(job, 0)) }
}

func TestARunOutlivesTheJobOfItsSession(t *testing.T) {
	l := open(t)
	end, r, runner := l.session(&openSSH), l.marked(1), process.Identify(l.pid)
	l.start(l.script(r, plain+untilGo+"exit 3"))
	l.announced("plain")
	end()
	eventually(t, "the runner to end", func() bool { return !running(runner) })
	l = l.another(epoch)
	l.expect(run.Alive)(l.Fence(l.ctx, r))
	l.write("go", "")
	if exit := l.expect(run.Exited)(l.Await(l.ctx, r)).Exit; exit.Code != 3 {
		t.Errorf("got %+v", exit)
	}
}

func TestASessionThatAllowsNoBreakawayStartsNothing(t *testing.T) {
	l := open(t)
	l.session(&binding)
	_, err := l.Launch(l.ctx, l.script(l.marked(1), countIn("count")))
	if err == nil || !strings.Contains(err.Error(), "allow breakaway") {
		t.Errorf("got %v", err)
	}
	l.expect(run.Fenced)(l.Fence(l.ctx, l.marked(1)))
}

func TestAStopGivesCtrlCItsGrace(t *testing.T) {
	l := open(t)
	r := l.marked(1)
	r.Grace = patience
	launch := l.script(r, "")
	launch.Command.Kind, launch.Command.Program = run.Custom, []string{l.self, "helper", "be", "tidy"}
	l.start(launch)
	l.announced("tidy")
	if exit := l.expect(run.Exited)(l.Stop(l.ctx, r)).Exit; exit.Stopped != run.ByRequest || exit.Code != 0 || l.read("tidied") != "yes" {
		t.Errorf("got %+v and %q", exit, l.read("tidied"))
	}
}

func TestACommandsOwnCtrlCDoesNotStopItsRun(t *testing.T) {
	l := open(t)
	launch := l.script(l.marked(1), "")
	launch.Command.Kind, launch.Command.Program = run.Custom, []string{l.self, "helper", "interrupt", "go"}
	l.start(launch)
	eventually(t, "Ctrl-C", func() bool { return l.read("interrupted") == "yes" })
	l.write("go", "")
	if exit := l.expect(run.Exited)(l.Await(l.ctx, launch.Run)).Exit; exit.Stopped != "" || exit.Code != 0 {
		t.Errorf("got %+v", exit)
	}
}

func TestATreeDiesWithItsShimAndNoRunner(t *testing.T) {
	l := open(t)
	shim := l.start(l.script(l.marked(1), plain+deaf+daemon+idle))
	all := l.announced("plain", "deaf", "daemon")
	l.hangUp()
	must(t, signalProcess(shim, os.Kill))
	eventually(t, "the tree to end", func() bool { return !slices.ContainsFunc(all, running) })
}
