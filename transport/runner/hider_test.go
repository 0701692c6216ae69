package runner_test

import (
	"fmt"
	"strings"
	"testing"

	"agentsctl/domain/run"
	"agentsctl/domain/secret"
	"agentsctl/transport/runner"
)

func TestAllThatAReportQuotesIsMasked(t *testing.T) {
	const value = "walrus-tusk"
	hide := runner.Hider(secret.NewMask([]string{value}).Text)
	masked := hide.Report(run.Report{Message: value, Remark: value, Error: value, Stderr: value, Denied: []string{value}})
	if strings.Contains(fmt.Sprint(masked), value) {
		t.Errorf("got %+v", masked)
	}
}
