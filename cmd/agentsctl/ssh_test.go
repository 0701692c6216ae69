//go:build integration

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func behindSSHD(b *testbed.Bed, settings string) (*testbed.SSHD, site) {
	sshd := b.SSHD("box")
	b.Configure(quick + "terminals:\n" + sshd.Terminal("box") + settings)
	return sshd, site{name: "box", root: sshd.Root(), cut: sshd.Link.Cut, heal: sshd.Link.Heal}
}

func sshSite(_ *testing.T, b *testbed.Bed) site {
	_, s := behindSSHD(b, "")
	return s
}

func TestEachStepStartsOnceOverSSH(t *testing.T) { atEveryBoundary(t, sshSite) }

func TestARollbackAndAnApplyOutliveEveryBoundaryOverSSH(t *testing.T) {
	requestsAtEveryBoundary(t, sshSite)
}

func TestAShimDelayedPastItsFenceStartsNothingOverSSH(t *testing.T) {
	b := newBed(t)
	delayLaunchPastFence(t, b, sshSite(t, b))
}

func TestALaunchHeldUpInTheNetworkStartsNothing(t *testing.T) {
	b := newBed(t)
	sshd, s := behindSSHD(b, "    link_timeout: 3s\n")
	point := b.PauseAt("after-marker")
	p := b.Plan("run", planFile(b, logged("a", "true")), "--terminal", "box", "--detach")
	point.Reached()
	sshd.Link.Delay()
	point.Release()
	finishes(t, b, p.ID)
	equal(t, "it ran in the second directory", b.Exists(s.root+"/runs/"+p.ID+"-1-r2/exit.txt"), true)

	// The old session now gets its launch. Holding the shim proves that it arrived.
	b.Until("no shim is left", func() bool { return len(b.Descendants("runner-shim")) == 0 })
	arrival := b.PauseAt("before-claim")
	sshd.Link.Heal()
	arrival.Reached()
	arrival.Release()
	b.Until("the late shim has ended", func() bool { return len(b.Descendants("runner-shim")) == 0 })
	equal(t, "starts", starts(b), "a")
}

func TestARunOutlivesALinkThatHangs(t *testing.T) {
	b := newBed(t)
	sshd, _ := behindSSHD(b, "    link_timeout: 3s\n")
	p := b.Plan("run", planFile(b, logged("a", gate("go")), logged("b", "true")), "--terminal", "box", "--detach")
	b.Until("the run is in flight", func() bool { return len(b.Status().Inflight) == 1 })
	sshd.Link.Hang()
	b.Write("go", "")
	b.Must("run", b.Write("other.yaml", "steps: [{run: true}]"))
	untilWaiting(b, p.ID, "box is down")
	if status := b.Status(); !slices.Equal(status.Down, []string{"box"}) || len(status.Inflight) != 1 || len(status.Errors) > 0 {
		t.Errorf("got %+v", status)
	}
	exits(t, b.Run("logs", p.ID), 1, "box is down")
	sshd.Link.Heal()
	finishes(t, b, p.ID)
	equal(t, "starts", starts(b), "a b")
}

func TestATerminalThatIsDownIsTriedOnceATick(t *testing.T) {
	b := newBed(t)
	sshd := b.SSHD("box")
	sshd.Link.Cut()
	b.Configure("tick: 1h\nterminals:\n" + sshd.Terminal("box"))
	for range 3 {
		untilWaiting(b, b.Plan("run", planFile(b, logged("a", "true")), "--terminal", "box", "--detach").ID, "box is down")
	}
	equal(t, "dials", sshd.Link.Dials(), 1)
}

func TestAnUntrustedHostKeyIsRefusedUntilItIsPinned(t *testing.T) {
	for problem, knownKey := range map[string]string{"is unknown": "", "has changed": "box/id.pub"} {
		t.Run(problem, func(t *testing.T) {
			b := newBed(t)
			sshd := b.SSHD("box")
			// With these, the system's ssh would take the key.
			lenient := b.Write("ssh_config", "NoHostAuthenticationForLocalhost yes\nGlobalKnownHostsFile "+b.Write("global", b.Read("box/known_hosts")))
			b.Configure(quick + "terminals:\n" + strings.Replace(sshd.Terminal("box"), os.DevNull, lenient, 1))
			b.Write("box/known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s", sshd.Link.Port, b.Read(knownKey)))
			fingerprint := strings.Fields(b.Spawn("ssh-keygen", "-lf", "box/host-ed25519.pub").Succeed().Stdout)[1]
			p := b.Plan("run", planFile(b, logged("a", "true")), "--terminal", "box")
			contains(t, p.Error, fingerprint, problem, "agentsctl terminal trust box")
			if knownKey != "" {
				contains(t, p.Error, strings.Fields(b.Shell(".", "ssh-keygen -lf "+knownKey))[1])
			}
			equal(t, "something was uploaded", b.Exists(sshd.Root()), false)

			exits(t, b.Run("terminal", "trust", "box"), 2, fingerprint, "--yes")
			obey(t, b, p.Error, "terminal trust")
			obey(t, b, p.Error, "plan resume")

			b.Must("server", "stop")
			b.Spawn("sh", "-c", "rm box/host-ed25519*").Succeed()
			b.Keygen("box/host-ed25519", "ed25519")
			exits(t, b.Run("run", "plan.yaml", "--terminal", "box"), 1, "not the key that was pinned, "+fingerprint, strings.Fields(b.Shell(".", "ssh-keygen -lf box/host-ed25519.pub"))[1])
		})
	}
}

// setUp is a machine that plain ssh can reach as "box" through the file ssh_config.
type setUp struct {
	*testbed.Bed
	sshd *testbed.SSHD
	// options are added to that Host block, before the defaults.
	options string
}

func (s *setUp) writeConfig() {
	s.Write("included", fmt.Sprintf("Host box\n%s\nHost box relay\nHostName 127.0.0.1\nPort %d\nIdentityFile %[3]s/id\nUserKnownHostsFile %[3]s/known_hosts\n",
		s.options, s.sshd.Port, s.sshd.Dir))
	s.Write("ssh_config", "Include "+s.Path("included"))
}

func (s *setUp) knownHosts(line string) { s.Write("box/known_hosts", line) }

func (s *setUp) hostName() string { return fmt.Sprintf("[127.0.0.1]:%d ", s.sshd.Port) }

func (s *setUp) startAgent() {
	s.Spawn("ssh-agent", "-D", "-a", s.Path("agent"))
	s.UntilExists("agent")
	s.Env = append(s.Env, "SSH_AUTH_SOCK="+s.Path("agent"))
}

func throughShell(shell string) []string {
	return []string{
		"Subsystem sftp /usr/lib/openssh/sftp-server",
		`ForceCommand printf 'Welcome, with no newline'; echo noise >&2; exec ` + shell + ` -c "$SSH_ORIGINAL_COMMAND"`,
	}
}

func TestIfSSHWorksTheTerminalWorks(t *testing.T) {
	t.Parallel()
	onlyKey := func(kind string) func(*setUp) {
		return func(s *setUp) { s.knownHosts(s.hostName() + s.Read("box/host-"+kind+".pub")) }
	}
	for name, tc := range map[string]struct {
		sshd    []string
		prepare func(*setUp)
	}{
		"bash that prints":  {sshd: throughShell("bash")},
		"zsh that prints":   {sshd: throughShell("zsh")},
		"fish that prints":  {sshd: throughShell("fish")},
		"dash that prints":  {sshd: throughShell("dash")},
		"a banner":          {sshd: []string{"Banner /etc/passwd"}},
		"two sessions":      {sshd: []string{"MaxSessions 2"}},
		"only an RSA key":   {prepare: onlyKey("rsa")},
		"only an ECDSA key": {prepare: onlyKey("ecdsa")},
		"hashed entries among broken ones": {prepare: func(s *setUp) {
			s.Spawn("ssh-keygen", "-H", "-f", "box/known_hosts").Succeed()
			s.knownHosts("not a line of known_hosts\n" + s.Read("box/known_hosts"))
		}},
		"a jump host": {prepare: func(s *setUp) { s.options = "ProxyJump relay\nPort " + fmt.Sprint(s.sshd.Port) }},
		"a proxy command": {prepare: func(s *setUp) {
			s.options = "ProxyCommand ssh -F " + s.Path("ssh_config") + " -W %h:%p relay"
		}},
		"a shared connection": {prepare: shareConnection},
		"a proxy that passes its descriptor": {prepare: func(s *setUp) {
			s.options = "ProxyUseFdpass yes\nProxyCommand " + s.Write("pass", passDescriptor) + " %h %p"
		}},
		"a command for known hosts": {prepare: func(s *setUp) {
			s.Shell("box", "mv known_hosts listed")
			s.options = "KnownHostsCommand /bin/cat " + s.Path("box/listed")
		}},
		"a variable in the key's path, behind a jump host": {prepare: func(s *setUp) {
			s.Shell(".", "mv box/id moved")
			s.options = "ProxyJump relay\nHost box relay\nIdentityFile ${BED}/moved"
		}},
		"a known host without its port, and a wish for a TTY": {prepare: func(s *setUp) {
			s.knownHosts("127.0.0.1 " + s.Read("box/host-ed25519.pub"))
			s.options = "RequestTTY force"
		}},
		"a cipher that only OpenSSH has": {sshd: []string{"Ciphers aes256-cbc"}, prepare: func(s *setUp) { s.options = "Ciphers aes256-cbc" }},
		"a key in ssh-agent only": {prepare: func(s *setUp) {
			s.startAgent()
			s.Spawn("sh", "-c", "ssh-add box/id && rm box/id").Succeed()
		}},
		"certificates on both sides": {prepare: func(s *setUp) {
			authority := s.Keygen("ca", "ecdsa")
			s.Spawn("ssh-keygen", "-s", authority, "-I", "user", "-n", s.sshd.User, "box/id.pub").Succeed()
			s.Spawn("ssh-keygen", "-s", authority, "-I", "host", "-h", "-n", "127.0.0.1", "box/host-ed25519.pub").Succeed()
			s.Write("box/sshd_config", fmt.Sprintf("AuthorizedKeysFile none\nTrustedUserCAKeys %s.pub\n%sHostCertificate %s\n",
				authority, s.Read("box/sshd_config"), s.Path("box/host-ed25519-cert.pub")))
			s.knownHosts("@cert-authority " + s.hostName() + s.Read("ca.pub"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			s := &setUp{Bed: b, sshd: b.SSHD("box", tc.sshd...)}
			if tc.prepare != nil {
				tc.prepare(s)
			}
			s.writeConfig()
			b.Spawn("ssh", "-F", b.Path("ssh_config"), "-o", "BatchMode=yes", "-o", "UpdateHostKeys=no", "box", "true").Succeed()

			const root = `it's a "root" \ $HOME`
			b.Configure(fmt.Sprintf("terminals: {box: {ssh: box, ssh_config: ssh_config, root: %q, env: {WHERE: there}}}", "~/"+root))
			exits(t, b.Run("run", planFile(b, logged("a", `echo "$WHERE $PWD"`)), "--terminal", "box"), 0, "there "+s.sshd.Home+"/"+root+"/workspaces/")
		})
	}
}

func TestAKeyWithAPassphraseSaysToUseTheAgent(t *testing.T) {
	b := newBed(t)
	behindSSHD(b, "")
	b.Spawn("ssh-keygen", "-p", "-N", "a passphrase", "-f", "box/id").Succeed()
	exits(t, b.Run("run", planFile(b, logged("a", "true")), "--terminal", "box"), 1, "needs a passphrase", "ssh-add")
}

func TestATerminalGetsNoneOfTheCallersEnvironment(t *testing.T) {
	b := newBed(t)
	b.Env = append(b.Env, "PRIVATE=yes")
	sshd, _ := behindSSHD(b, "")
	b.Write(sshd.Home+"/app/file", "there")
	b.Must("run", b.Write("plan.yaml", "terminal: box\nsource: ~/app\nsteps: [{run: 'test -z \"$PRIVATE\" -a -e file'}]"))
}

func TestATerminalShowsALiveLineAndLeavesCleanOnes(t *testing.T) {
	b := newBed(t)
	file := planFile(b, logged("slow", "echo working; "+gate("go")))
	tmux := func(args ...string) string {
		return b.Spawn("tmux", append([]string{"-u", "-f", os.DevNull, "-S", b.Path("tmux")}, args...)...).Succeed().Stdout
	}
	tmux("new-session", "-d", "-x", "200", b.Program+" run "+file+"; cat")
	b.Until("the elapsed time is shown", func() bool { return strings.Contains(tmux("capture-pane", "-p"), "s  [1/1] slow") })
	b.Write("go", "")
	b.Until("the plan is complete", func() bool { return strings.Contains(tmux("capture-pane", "-p"), "1 step complete") })
	contains(t, tmux("capture-pane", "-p"), "\n[1/1] slow\n    working\n[1/1] slow done in ")
}
