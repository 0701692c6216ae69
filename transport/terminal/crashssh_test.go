//go:build integration

package terminal

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
	"agentsctl/domain/fault"
)

func dialSSHD(t *testing.T, timeout time.Duration, options ...string) (*rig, *testbed.Link) {
	t.Helper()
	b := testbed.New(t)
	sshd := b.SSHD("box", options...)
	t.Setenv("SSH_AUTH_SOCK", "")
	var target Target
	target.SSH, target.SSHConfig = fmt.Sprintf("%s@127.0.0.1:%d", sshd.User, sshd.Link.Port), os.DevNull
	target.IdentityFile, target.KnownHosts = sshd.Dir+"/id", sshd.Dir+"/known_hosts"
	target.LinkTimeout.Duration = timeout
	return dial(t, b, target), sshd.Link
}

func TestCrashesOverSSH(t *testing.T) {
	for name, scenario := range crashScenarios {
		t.Run(name, func(t *testing.T) {
			r, _ := dialSSHD(t, time.Minute)
			scenario(r)
		})
	}
}

func TestABrokenLinkIsNoCrash(t *testing.T) {
	for name, tc := range map[string]struct {
		timeout, noticed time.Duration
		breakLink        func(*testbed.Link)
	}{
		"cut":  {time.Minute, 3 * time.Second, (*testbed.Link).Cut},
		"hung": {4 * time.Second, 7 * time.Second, (*testbed.Link).Hang},
	} {
		t.Run(name, func(t *testing.T) {
			r, link := dialSSHD(t, tc.timeout)
			first := r.inFlight(func() error { return r.inventory(r.conn) })
			point, separate := r.PauseAt("runner-Survey"), make(chan error, 1)
			go func() { separate <- r.conn.Separately(r.ctx, r.survey) }()
			point.Reached()
			began := time.Now()
			tc.breakLink(link)
			r.expect(first(), fault.Unreachable, "")
			r.expect(<-separate, fault.Unreachable, "")
			if took := time.Since(began); took > tc.noticed || isCrash(context.Cause(r.conn.Context())) {
				t.Errorf("after %s, the cause is %v", took, context.Cause(r.conn.Context()))
			}
		})
	}
}

func TestASeparateRunnerThatSSHDRefusesLeavesTheLinkAlone(t *testing.T) {
	r, _ := dialSSHD(t, time.Minute, "MaxSessions 2")
	r.expect(r.separateInventory(), fault.Failed, "", "MaxSessions")
	r.must(r.survey(r.conn))
}
