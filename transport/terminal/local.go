package terminal

import (
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/pkg/sftp"
	"golang.org/x/sys/unix"

	"agentsctl/transport/runner"
)

const localPlatform = runtime.GOOS + "-" + runtime.GOARCH

// local is the controller's own machine. It needs no sshd.
type local struct{ link *link }

func (local) describe() (system, error) {
	return system{platform: localPlatform, home: os.Getenv("HOME")}, nil
}

// files serves SFTP from within this process, so that uploads and logs have one code path.
func (m local) files() (*sftp.Client, error) {
	near, far := net.Pipe()
	m.link.closing(near)
	server, err := sftp.NewServer(far)
	if err != nil {
		return nil, err
	}
	go func() {
		_ = server.Serve() // It ends with the pipe, which the client then reports.
		_ = server.Close()
	}()
	return sftp.NewClientPipe(heardConn{near, m.link}, near, sftp.UseConcurrentWrites(true))
}

func (local) start(l *link, _ system, program string, stderr io.Writer, ended func(*exitStatus)) (io.Reader, io.WriteCloser, error) {
	cmd := exec.Command(program, runner.ServeArg)
	cmd.Stderr, cmd.Dir = stderr, "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C is for the controller alone.
	to, err := cmd.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	l.closing(to)
	from, err := cmd.StdoutPipe()
	if err != nil {
		return nil, nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	l.closing(from)
	go func() {
		_ = cmd.Wait() // The state says how it ended.
		ended(localStatus(cmd.ProcessState))
	}()
	return from, to, nil
}

func localStatus(state *os.ProcessState) *exitStatus {
	if state == nil {
		return nil
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return &exitStatus{signal: unix.SignalName(status.Signal())}
	}
	return &exitStatus{code: state.ExitCode()}
}

// heardConn calls link.heard after every read.
type heardConn struct {
	net.Conn
	link *link
}

func (c heardConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.link.heard()
	return n, err
}
