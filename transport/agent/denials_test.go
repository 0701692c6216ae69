package agent_test

import (
	"io"
	"slices"
	"strings"
	"testing"

	"agentsctl/domain/run"
	"agentsctl/transport/agent"
)

func TestWhatConfinementRefusedIsFoundInAnyCLIsEvents(t *testing.T) {
	const events = `{"item":{"aggregated_output":"ok\nsh: 1: cannot create /srv/a: Read-only file system\ndone\n"}}
not JSON: Permission denied
{"content":[{"text":"cat: /home/dev/.ssh/id: Permission denied"}],"again":"Error: \ncat: /home/dev/.ssh/id: Permission denied"}
{"content":"Error: EACCES: permission denied, open '/srv/b'"}
{"content":"if err == \"open: permission denied\" {\nPermission denied is a common error."}
`
	var report run.Report
	err := agent.AddDenials(&report, io.NewSectionReader(strings.NewReader(events), 0, int64(len(events))))
	want := []string{
		"sh: 1: cannot create /srv/a: Read-only file system", "cat: /home/dev/.ssh/id: Permission denied", "Error: EACCES: permission denied, open '/srv/b'",
	}
	if err != nil || !slices.Equal(report.Denied, want) {
		t.Errorf("got %q, %v", report.Denied, err)
	}
}
