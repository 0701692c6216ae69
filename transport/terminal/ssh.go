package terminal

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"agentsctl/domain/fault"
)

// remote is a terminal behind sshd. Its login shell is given only a few commands of ours, never a user's text.
type remote struct {
	client       *ssh.Client
	forwardAgent bool
}

func dialSSH(l *link, target Target, route route) (machine, error) {
	trust, err := loadTrust(target, route)
	if err != nil {
		return nil, err
	}
	keys := loadKeys(l, route)
	client, err := route.handshake(l, &ssh.ClientConfig{
		User: route.user, Auth: []ssh.AuthMethod{ssh.PublicKeys(keys.signers...)},
		HostKeyCallback: trust.check, HostKeyAlgorithms: trust.algorithms(),
	})
	if err != nil && (strings.Contains(err.Error(), "unable to authenticate") || strings.Contains(err.Error(), "Too many authentication failures")) {
		return nil, keys.refusal(route)
	}
	if mismatch, found := errors.AsType[*ssh.AlgorithmNegotiationError](err); found {
		return nil, fault.New(fault.Refused, "%s has %v; check that `ssh %s` works", route.host, mismatch, route.alias)
	}
	if err != nil {
		return nil, err
	}
	go keepAlive(l, client, target.LinkTimeout.Duration)
	// As for ssh, an agent that does not answer is not forwarded, and that is no error.
	return remote{client, route.forwarded != "" && agent.ForwardToRemote(client, route.forwarded) == nil}, nil
}

func (r route) handshake(l *link, config *ssh.ClientConfig) (*ssh.Client, error) {
	relayUse, err := r.relays.enter(l, r)
	if err != nil {
		return nil, err
	}
	defer relayUse.leave(l)
	conn, err := r.connect(l, relayUse)
	if err != nil {
		return nil, err
	}
	l.closing(conn)
	session, channels, requests, err := ssh.NewClientConn(heardConn{relayUse.watch(conn), l}, r.keyAddress(), config)
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return nil, refusal
	}
	if err != nil && relayUse.said.String() != "" {
		return nil, fmt.Errorf("%w; its relay said: %s", err, &relayUse.said)
	}
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(session, channels, requests), nil
}

func (r route) connect(l *link, proxyStderr io.Writer) (net.Conn, error) {
	if len(r.proxy) == 0 {
		return new(net.Dialer).DialContext(l, "tcp", net.JoinHostPort(r.host, r.port))
	}
	cmd := exec.CommandContext(l, r.proxy[0], r.proxy[1:]...)
	near, far := net.Pipe()
	cmd.Stdout = far
	cmd.Stderr = proxyStderr
	endWithContext(cmd)
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fault.New(fault.Refused, "cannot start the relay to %s: %v; install it, or correct ssh_config", r.host, err)
	}
	go io.Copy(stdin, far) //nolint:errcheck // A broken relay shows as a broken connection.
	go func() {
		_ = cmd.Wait()
		_ = far.Close()
	}()
	return near, nil
}

// session tries again when refused, because sshd frees a closed session's slot late.
// That is safe: nothing ran.
func (m remote) session() (*ssh.Session, error) {
	for pause := 5 * time.Millisecond; ; pause *= 2 {
		session, err := m.client.NewSession()
		if _, refused := errors.AsType[*ssh.OpenChannelError](err); !refused || pause > time.Second {
			return session, err
		}
		time.Sleep(pause)
	}
}

func pipes(session *ssh.Session) (io.Reader, io.WriteCloser, error) {
	to, errTo := session.StdinPipe()
	from, errFrom := session.StdoutPipe()
	return from, to, errors.Join(errTo, errFrom)
}

func (m remote) files() (*sftp.Client, error) {
	session, err := m.session()
	if err != nil {
		return nil, err
	}
	from, to, err := pipes(session)
	if err != nil {
		return nil, err
	}
	if err := session.RequestSubsystem("sftp"); err != nil {
		return nil, fmt.Errorf("%w; its sshd_config needs `Subsystem sftp internal-sftp`", err)
	}
	return newSFTP(from, to)
}

func newSFTP(from io.Reader, to io.WriteCloser) (*sftp.Client, error) {
	return sftp.NewClientPipe(&sftpStart{Reader: bufio.NewReader(from)}, to)
}

// sftpStart skips to the server's first SFTP packet. An external sftp-server is
// started by the login shell, whose start-up files may print.
type sftpStart struct {
	*bufio.Reader
	found bool
}

func (r *sftpStart) Read(p []byte) (int, error) {
	for !r.found {
		// A length below 64 KiB, SSH_FXP_VERSION, and version 3.
		next, err := r.Peek(9)
		if err != nil {
			return 0, err
		}
		r.found = bytes.HasPrefix(next, []byte{0, 0}) && bytes.HasSuffix(next, []byte{2, 0, 0, 0, 3})
		if !r.found {
			_, _ = r.Discard(1)
		}
	}
	return r.Reader.Read(p)
}

func (m remote) start(l *link, on system, program string, stderr io.Writer, ended func(*exitStatus)) (io.Reader, io.WriteCloser, error) {
	line, err := on.shell.starting(program)
	if err != nil {
		return nil, nil, err
	}
	session, err := m.session()
	if err != nil {
		return nil, nil, err
	}
	l.closing(session)
	session.Stderr = stderr
	if m.forwardAgent {
		_ = agent.RequestAgentForwarding(session) // Sshd may forbid it, or may have granted it to the connection already.
	}
	from, to, err := pipes(session)
	if err == nil {
		err = session.Start(line)
	}
	if err != nil {
		return nil, nil, err
	}
	go func() { ended(remoteStatus(session.Wait())) }()
	return from, to, nil
}

// remoteStatus returns nil unless sshd said how the process ended, which it cannot do over a broken link.
func remoteStatus(waited error) *exitStatus {
	exit, reported := errors.AsType[*ssh.ExitError](waited)
	switch {
	case waited == nil:
		return &exitStatus{}
	case !reported:
		return nil
	case exit.Signal() != "":
		return &exitStatus{signal: "SIG" + exit.Signal()}
	}
	return &exitStatus{code: exit.ExitStatus()}
}

// quote makes one word for bash, zsh, dash and fish alike. Backslashes go outside
// the quotes because fish reads them as escapes inside.
func quote(word string) string {
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`).Replace(word) + "'"
}
