//go:build integration

package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestAnOrdinaryUsersAgentIsFoundThroughTheLoginShell(t *testing.T) {
	t.Parallel()
	const export = `export PATH="$HOME/tools:$PATH"; echo Welcome`
	for name, tc := range map[string]struct{ shell, file, text string }{
		"bash's profile":            {"bash", ".bash_profile", export},
		"bash, as nvm sets it up":   {"bash", ".bash_profile", "case $- in *i*) ;; *) return ;; esac\n" + export},
		"bash that becomes another": {"bash", ".bash_profile", export + "\ncase $- in *i*) exec true ;; esac"},
		"bash that leaves a daemon": {"bash", ".bash_profile", export + "\nsleep 600 &"},
		"zsh":                       {"zsh", ".zshrc", export},
		"dash":                      {"dash", ".profile", export},
		"fish":                      {"fish", ".config/fish/config.fish", "if status is-login; set -gx PATH $HOME/tools $PATH; echo Welcome; end"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			sshd := b.SSHDFor("box", tc.shell)
			b.Write(sshd.Home+"/"+tc.file, tc.text+"\necho >> $BED/logins\n")
			b.Write(sshd.Home+"/tools/helper", "#!/bin/sh\necho \"$(id -un) $WHERE\"")
			b.Shell(sshd.Home, "chown -R --reference=. .")
			config := quick + "agents: {helper: {kind: command, command: [helper]}}\nterminals:\n" + sshd.Terminal("box") + "    env: {WHERE: there}\n"
			b.Configure(config)
			file := b.Write("plan.yaml", "terminal: box\nsteps: [{agent: helper, prompt: One.}]")
			equal(t, "the answer", b.Plan("run", file).Steps[0].Message, "worker there")
			logins := b.Read("logins")
			b.Must("run", file)
			equal(t, "the start-up files were read again", b.Read("logins") != logins, false)

			b.Configure(config + "    login_shell: false\n")
			exits(t, b.Run("run", file), 1, "helper")
		})
	}
}

func TestACheckReadsTheLoginShellAgain(t *testing.T) {
	b := newBed(t)
	sshd := b.SSHDFor("box", "bash")
	b.Write(sshd.Home+"/.bash_profile", "exit 3")
	b.Configure(quick + "agents: {helper: {kind: command, command: [helper]}}\nterminals:\n" + sshd.Terminal("box") + noRealEngine)
	b.Shell(sshd.Home, "chown -R --reference=. .")
	outcomes, said := check(b, "box", "--agent", "helper")
	contains(t, outcomes, "root: ok", "environment: failed", "git: ok", "agent helper: failed")
	contains(t, said, "exit status 3", "login_shell: false")

	b.Write(sshd.Home+"/.bash_profile", "PATH=$HOME/tools")
	b.Write(sshd.Home+"/tools/helper", "#!/bin/sh\ngit --version")
	b.Shell(sshd.Home, "chown -R --reference=. .")
	outcomes, _ = check(b, "box", "--agent", "helper")
	contains(t, outcomes, "environment: ok", "git: ok", "agent helper: ok")
	b.Must("run", b.Write("plan.yaml", "terminal: box\nsteps: [{agent: helper, prompt: One.}]"))
}

// Root reads every file, so this needs another user.
func TestAnUnreadableFileFailsItsCheckpointByName(t *testing.T) {
	b := newBed(t)
	sshd := b.SSHDFor("box", "dash")
	b.Shell(sshd.Home, "chown -R --reference=. .")
	b.Configure(quick + "terminals:\n" + sshd.Terminal("box"))
	p := b.Plan("run", b.Write("plan.yaml", "terminal: box\nsteps: [{run: 'echo x > secret; chmod 0 secret'}]"))
	contains(t, p.Error, p.Sandbox+"/secret", "permission denied")
	equal(t, "checkpoints", kinds(b.Checkpoints(p.ID)), "pre_execute:-1")
}

func TestACheckFindsWhetherARealAgentIsLoggedIn(t *testing.T) {
	t.Parallel()
	for agent, model := range map[string]string{"codex": "gpt-5.5", "claude-code": "sonnet"} {
		t.Run(agent, func(t *testing.T) {
			b := newBed(t)
			sshd := b.SSHD("box")
			for want, script := range map[string][]testbed.Reply{
				"logged in; its model answered, for 110 tokens": {{Say: "OK"}},
				"Log in there": slices.Repeat([]testbed.Reply{{Status: http.StatusUnauthorized}}, 4),
			} {
				b.Configure(quick + "terminals:\n" + sshd.Terminal("box") + noRealEngine + b.Model(script...).Env(sshd) + "agents: {" + agent + ": {model: " + model + "}}")
				_, said := check(b, "box", "--agent", agent)
				contains(t, said, want)
			}
		})
	}
}

// behindRelay has terminals that are reached through the Link of another sshd. how is a line of ssh_config.
func behindRelay(b *testbed.Bed, relay *testbed.SSHD, how string, ports map[string]int, settings string) (terminals string) {
	hosts := fmt.Sprintf("Host relay\nPort %d\n", relay.Link.Port)
	for name, port := range ports {
		hosts += fmt.Sprintf("Host %s\nPort %d\n%s\n", name, port, how)
		terminals += fmt.Sprintf("  %s: {ssh: %[1]s, ssh_config: ssh_config, root: %s, %s}\n", name, b.Path(name), settings)
	}
	b.Write("ssh_config", hosts+fmt.Sprintf("Host *\nHostName 127.0.0.1\nIdentityFile %[1]s/id\nUserKnownHostsFile %[1]s/known_hosts\n", relay.Dir))
	return terminals
}

func TestTerminalsThatAreDownInThreeWaysHoldUpNoOtherAndAreAdoptedAgain(t *testing.T) {
	b := newBed(t)
	healthy, refusing, hanging, relay := b.SSHD("healthy"), b.SSHD("refusing"), b.SSHD("hanging"), b.SSHD("relay")
	b.Configure(quick + "terminals:\n" + healthy.Terminal("healthy") + refusing.Terminal("refusing") + hanging.Terminal("hanging") + "    link_timeout: 4s\n" +
		behindRelay(b, relay, "ProxyJump relay", map[string]int{"behind": relay.Port}, ""))
	names, plans := []string{"behind", "hanging", "refusing"}, map[string]string{}
	for _, name := range names {
		plans[name] = b.Plan("run", planFile(b, logged(name, gate("go"))), "--terminal", name, "--detach").ID
	}
	b.Until("all are in flight", func() bool { return len(b.Status().Inflight) == len(names) })
	refusing.Link.Cut()
	hanging.Link.Hang()
	relay.Link.Cut()
	b.Until("all are down", func() bool {
		b.Must("run", b.Write("other.yaml", "terminal: healthy\nsteps: [{run: 'true'}]"))
		return slices.Equal(b.Status().Down, names)
	})
	if status := b.Status(); len(status.Inflight) != len(names) || len(status.Errors) > 0 {
		t.Errorf("got %+v", status)
	}
	b.Write("go", "")
	for _, sshd := range []*testbed.SSHD{refusing, hanging, relay} {
		sshd.Link.Heal()
	}
	for _, id := range plans {
		finishes(t, b, id)
	}
	equal(t, "starts", fmt.Sprint(slices.Sorted(strings.FieldsSeq(starts(b)))), fmt.Sprint(names))
}

func TestTerminalsBehindADeadRelayCostOneAttemptATick(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		how  string
		kill func(*testbed.Link)
	}{
		"a jump host that refuses": {"ProxyJump relay", (*testbed.Link).Cut},
		"a jump host that hangs":   {"ProxyJump relay", (*testbed.Link).Hang},
		"a proxy command":          {`ProxyCommand ssh -F "$BED/ssh_config" -W %h:%p relay`, (*testbed.Link).Cut},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			relay := b.SSHD("relay")
			tc.kill(relay.Link)
			terminals := "terminals:\n" + behindRelay(b, relay, tc.how, map[string]int{"a": relay.Port, "b": relay.Port, "c": relay.Port}, "link_timeout: 3s")
			b.Configure("tick: 1h\n" + terminals)
			var plans []string
			for _, name := range []string{"a", "b", "c"} {
				plans = append(plans, b.Plan("run", planFile(b, logged(name, "true")), "--terminal", name, "--detach").ID)
				if strings.HasPrefix(tc.how, "ProxyCommand") { // Only once it has failed is it known to be a relay.
					untilWaiting(b, plans[0], "is down")
				}
			}
			b.Until("all are down", func() bool { return len(b.Status().Down) == len(plans) })
			equal(t, "attempts", relay.Link.Dials(), 1)
			contains(t, b.Show(plans[2]).Waiting, "its relay")

			relay.Link.Heal()
			b.Configure(quick + terminals)
			for _, id := range plans {
				finishes(t, b, id)
			}
		})
	}
}

func TestADeadTerminalIsNotBlamedOnItsRelay(t *testing.T) {
	b := newBed(t)
	relay, hanging := b.SSHD("relay"), b.SSHD("hanging")
	hanging.Link.Hang()
	b.Configure("tick: 1h\nterminals:\n" + behindRelay(b, relay, "ProxyJump relay", map[string]int{"hanging": hanging.Link.Port, "dead": b.DeadPort(), "well": relay.Port}, "link_timeout: 1h"))
	file := planFile(b, logged("a", "true"))
	b.Must("run", file, "--terminal", "hanging", "--detach")
	b.Until("it hangs", func() bool { return hanging.Link.Dials() == 1 })
	untilWaiting(b, b.Plan("run", file, "--terminal", "dead", "--detach").ID, "dead is down")
	b.Must("run", file, "--terminal", "well")
}

func TestAQuietLinkIsKeptAliveAndOneThatHangsIsFoundBetweenTicks(t *testing.T) {
	b := newBed(t)
	sshd := b.SSHD("box", "LogLevel DEBUG1")
	b.Configure("tick: 1h\nterminals:\n" + sshd.Terminal("box") + "    link_timeout: 3s\n")
	p := b.Plan("run", planFile(b, logged("a", gate("go"))), "--terminal", "box", "--detach")
	b.Until("there have been keep-alives for longer than the time-out", func() bool { return strings.Count(b.Read("box/sshd.log"), "keepalive@openssh.com") >= 3 })
	equal(t, "dials", sshd.Link.Dials(), 1)
	sshd.Link.Hang()
	untilWaiting(b, p.ID, "box is down: silent for 3s")
}
