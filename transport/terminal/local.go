package terminal

import (
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/pkg/sftp"

	"agentsctl/transport/runner"
)

const localPlatform = runtime.GOOS + "-" + runtime.GOARCH

// local is the controller's own machine. It needs no sshd.
type local struct{ link *link }

func (local) describe() (system, error) {
	return system{platform: localPlatform, home: os.Getenv("HOME")}, nil
}

// files serves SFTP from within this process, so that the runner is installed in one way everywhere.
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
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C is for the controller alone.
	return startPiped(l, cmd, stderr, ended)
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
