//go:build integration

package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// shareConnection logs in with a key that is then gone, as a second factor is, and leaves that connection for others to share.
func shareConnection(s *setUp) {
	s.options = "ControlMaster auto\nControlPath " + s.Path("shared")
	s.writeConfig()
	s.Spawn("ssh", "-F", s.Path("ssh_config"), "-N", "box")
	s.UntilExists("shared")
	s.Shell(".", "rm box/id")
}

// passDescriptor is a ProxyCommand for ProxyUseFdpass.
const passDescriptor = `#!/usr/bin/env python3
import socket, sys
connection = socket.create_connection((sys.argv[1], int(sys.argv[2])))
socket.send_fds(socket.socket(fileno=1), [b"\0"], [connection.fileno()])
`

func TestThroughTheSystemsSSHARunOutlivesItsLinkAndACrashIsToldFromACut(t *testing.T) {
	b := newBed(t)
	s := &setUp{Bed: b, sshd: b.SSHD("box")}
	s.options = fmt.Sprint("Port ", s.sshd.Link.Port, "\nIdentityFile ${BED}/moved")
	b.Shell(".", "mv box/id moved")
	s.writeConfig()
	b.Configure(quick + "terminals: {box: {ssh: box, ssh_config: ssh_config}}")
	p := b.Plan("run", onBox(b, "plan", logged("a", gate("go")), logged("b", "true")), "--detach")
	b.PID("go.pid")
	s.sshd.Link.Cut()
	untilWaiting(b, p.ID, "box is down")
	b.Write("go", "")
	s.sshd.Link.Heal()
	finishes(t, b, p.ID)
	equal(t, "starts", starts(b), "a b")

	b.Write("failpoints/runner-Save-"+p.ID+".kill", "")
	exits(t, b.Run("checkpoint", "create", p.ID), 1, "the runner died", "out of memory")

	// A pinned key holds there too.
	b.Must("terminal", "trust", "box", "--yes")
	b.Shell(".", "rm box/known_hosts")
	b.Must("run", onBox(b, "pinned", logged("c", "true")))
	b.Must("server", "stop")
	b.Until("no ssh is left", func() bool { return len(b.Descendants("ssh -")) == 0 })
}

func TestAForwardedAgentServesGitAndUnconfinedStepsAcrossConnections(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]string{"built in": "", "the system's ssh": "IdentityFile ${BED}/moved"} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			s, forge := &setUp{Bed: b, sshd: b.SSHD("box")}, b.SSHD("forge")
			s.options = fmt.Sprint("ForwardAgent yes\nPort ", s.sshd.Link.Port, "\n", options)
			if options != "" {
				b.Shell(".", "mv box/id moved")
			}
			s.writeConfig()
			s.startAgent()
			b.Shell(".", "ssh-add forge/id 2>&1; rm forge/id; git init -q origin; git -C origin -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first")
			b.Configure(quick + fmt.Sprintf("terminals: {box: {ssh: box, ssh_config: ssh_config, env: {GIT_SSH_COMMAND: 'ssh -F /dev/null -o IdentityFile=none -o UserKnownHostsFile=%s/known_hosts'}}}", forge.Dir))
			source := fmt.Sprintf("ssh://%s@127.0.0.1:%d%s", forge.User, forge.Port, b.Path("origin"))
			p := b.Plan("run", b.Write("plan.yaml", "terminal: box\nsource: "+source+"\nsteps:\n"+logged("own", gate("go")+"; git fetch")+
				`  - {permissions: workspace, run: 'test -z "$SSH_AUTH_SOCK"; ! SSH_AUTH_SOCK=~/.agentsctl/ssh-agent ssh-add -l'}`), "--detach")
			b.PID("go.pid")
			s.sshd.Link.Cut()
			untilWaiting(b, p.ID, "box is down")
			s.sshd.Link.Heal()
			b.Until("it is up again", func() bool { return !slices.Contains(b.Status().Down, "box") })
			b.Write("go", "")
			finishes(t, b, p.ID)
		})
	}
}

func TestACheckWarnsWhereLogindKillsRunsAtLogout(t *testing.T) {
	b := newBed(t)
	b.Write("bin/busctl", "#!/bin/sh\ncat \"$BED/logind\"")
	b.Write("bin/helper", "#!/bin/sh")
	b.Env = append(b.Env, "XDG_SESSION_ID=7", "PATH="+b.Path("bin")+":/usr/bin:/bin")
	b.Configure(quick + "agents: {helper: {kind: command, command: [helper]}}\nterminals:\n  local:\n" + noRealEngine)
	user := strings.TrimSpace(b.Shell(".", "id -un"))
	for _, c := range []struct {
		kills        bool
		only, spared string
		warns        bool
	}{{true, "", `"other"`, true}, {false, "", `"other"`, false}, {true, "", `"` + user + `"`, false}, {false, `"` + user + `"`, `"other"`, true}, {true, `"other"`, `"another"`, false}} {
		b.Write("logind", fmt.Sprintf("{\"type\":\"b\",\"data\":%t}\n{\"type\":\"as\",\"data\":[%s]}\n{\"type\":\"as\",\"data\":[%s]}\n", c.kills, c.only, c.spared))
		said := b.Must("terminal", "check", "local", "--agent", "helper").Stdout
		equal(t, fmt.Sprintf("with %+v, it warns", c), strings.Contains(said, "Add "+user+" to KillExcludeUsers"), c.warns)
	}
}
