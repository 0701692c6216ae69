package terminal

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/sftp"

	"agentsctl/domain/fault"
	"agentsctl/transport/runner"
)

// exitSSH is how ssh reports its own failures, as opposed to the command's.
const exitSSH = 255

// openSSH is a terminal that is reached through the system's ssh, with one process for each session. It serves the hosts that need
// something which the built-in client lacks.
type openSSH struct {
	link *link
	// flags end with the host.
	flags  []string
	system system
}

func dialOpenSSH(l *link, target Target, r route) (_ machine, err error) {
	m := &openSSH{link: l}
	m.flags, err = r.flagsOfSessions(l, target)
	if err == nil {
		m.system, err = describe(m.output) // Only a session shows whether ssh can log in.
	}
	return m, err
}

// onlyForPeople has the settings that would give a session something other than our command and its pipes, or would let in an unknown host. Each
// has its harmless value.
var onlyForPeople = map[string]string{
	"requesttty": "no", "remotecommand": "none", "sessiontype": "default", "stdinnull": "no", "forkafterauthentication": "no",
	"permitlocalcommand": "no", "forwardx11": "no", "tunnel": "no", "clearallforwardings": "yes", "escapechar": "none",
	"controlmaster": "no", "batchmode": "yes", "stricthostkeychecking": "yes", "updatehostkeys": "no", "nohostauthenticationforlocalhost": "no",
}

// flagsOfSessions has ssh do what the terminal's settings say, with no prompt. It may use a person's shared connection, but never starts one.
func (r route) flagsOfSessions(l *link, target Target) ([]string, error) {
	var flags []string
	// The first value of an option wins. One that `ssh -G` did not print is unset, or unknown to this version.
	override := func(name, value string) {
		if _, printed := r.options[name]; printed {
			flags = append(flags, "-o", name+"="+value)
		}
	}
	for name, value := range onlyForPeople {
		override(name, value)
	}
	override("serveraliveinterval", fmt.Sprint(max(1, int(target.LinkTimeout.Seconds()/2))))
	override("serveralivecountmax", "2")
	if target.Pinned != "" {
		file, err := writeTemporary([]byte("* " + target.Pinned + "\n"))
		if err != nil {
			return nil, err
		}
		l.closing(removal(file))
		override("userknownhostsfile", `"`+file+`"`)
	}
	if target.Pinned+target.KnownHosts != "" { // Nothing else may vouch for a key then.
		override("globalknownhostsfile", os.DevNull)
		override("knownhostscommand", "none")
		override("verifyhostkeydns", "no")
	}
	if target.IdentityFile != "" {
		override("identitiesonly", "yes")
	}
	if r.relay.ours && target.IdentityFile+target.KnownHosts != "" { // With ProxyJump, ssh would not pass those to the jump host.
		var words []string
		for _, word := range r.proxy {
			words = append(words, strings.ReplaceAll(quote(word), "%", "%%"))
		}
		flags = append(flags, "-o", "ProxyCommand="+strings.Join(words, " "))
	} else if target.Jump != "" {
		flags = append(flags, "-J", target.Jump)
	}
	return slices.Concat(flags, r.flags, []string{"--", r.alias}), nil
}

// removal is a file that closing removes.
type removal string

func (path removal) Close() error { return os.Remove(string(path)) }

// command returns an ssh that ends with l.
func (m *openSSH) command(l *link, before []string, last string) *exec.Cmd {
	cmd := exec.CommandContext(l, "ssh", slices.Concat(before, m.flags, []string{last})...)
	cmd.Env = append(os.Environ(), "SSH_ASKPASS_REQUIRE=never") // The ssh for a jump host is not told of BatchMode.
	endWithContext(cmd)
	return cmd
}

// endWithContext gives a helper no TTY to prompt on, and has it killed with whatever it has started.
func endWithContext(cmd *exec.Cmd) {
	cmd.WaitDelay = time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}

var refusedBySSH = regexp.MustCompile(`Permission denied|Host key verification failed|Too many authentication failures|Unable to negotiate`)

// output returns what a command printed, however it ended.
func (m *openSSH) output(line string) ([]byte, error) {
	var said stderrTail
	cmd := m.command(m.link, nil, line)
	cmd.Stderr = &said
	output, err := cmd.Output()
	m.link.heard()
	switch code := cmd.ProcessState.ExitCode(); {
	case code == exitSSH && refusedBySSH.MatchString(said.String()):
		return nil, fault.New(fault.Refused, "ssh was refused: %s", &said)
	case code == exitSSH || code < 0:
		return nil, fmt.Errorf("ssh failed: %s", cmp.Or(said.String(), err.Error()))
	}
	return output, nil
}

func (m *openSSH) describe() (system, error) { return m.system, nil }

func (m *openSSH) files() (*sftp.Client, error) {
	var said stderrTail
	from, to, err := startPiped(m.link, m.command(m.link, []string{"-s"}, "sftp"), &said, func(*exitStatus) {})
	if err != nil {
		return nil, err
	}
	client, err := newSFTP(heardReader{from, m.link.heard}, to)
	if err != nil {
		return nil, fmt.Errorf("%w (%s); its sshd_config needs `Subsystem sftp internal-sftp`", err, &said)
	}
	return client, nil
}

func (m *openSSH) start(l *link, on system, program string, stderr io.Writer, ended func(*exitStatus)) (io.Reader, io.WriteCloser, error) {
	line, err := on.shell.starting(program)
	if err != nil {
		return nil, nil, err
	}
	if !on.isWindows() { // Ssh reports a command that a signal ended as it does a broken link. A shell between them tells the two apart.
		line = "exec /bin/sh -c " + quote(`"$0" `+runner.ServeArg+"; exit") + " " + quote(program)
	}
	return startPiped(l, m.command(l, nil, line), stderr, func(status *exitStatus) {
		if status != nil && (status.code == exitSSH || status.signal != "") {
			status = nil
		}
		ended(status)
	})
}

// mayNeedOpenSSH reports whether the system's ssh might succeed where the built-in client has failed to connect. It might if the
// host answered and was refused, or refused us. If the host did not answer, it might only if ssh_config sets something that the built-in client ignores.
func mayNeedOpenSSH(ctx context.Context, r route, failure error) bool {
	_, missing := exec.LookPath("ssh")
	switch {
	case missing != nil || r.options == nil || fault.From(failure).Reason == wrongKey:
		return false
	case fault.Is(failure, fault.Refused):
		return true
	}
	return r.hasUnknownSettings(ctx)
}
