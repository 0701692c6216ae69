package testbed

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const sshdPath = "/usr/sbin/sshd"

// SSHD is a machine behind a real OpenSSH server, which logs in the current user
// with a home of its own.
type SSHD struct {
	bed *Bed
	// Dir holds its keys: id, and host-ed25519, host-ecdsa and host-rsa.
	Dir string
	// Home is $HOME there.
	Home string
	User string
	Port int
	// Link is a second way to it, through a relay that can be broken.
	Link *Link
}

// Keygen makes a key pair without a passphrase, unless args give one.
func (b *Bed) Keygen(name, kind string, args ...string) string {
	b.t.Helper()
	b.Spawn("ssh-keygen", append([]string{"-q", "-t", kind, "-f", b.Path(name), "-C", "testbed", "-N", ""}, args...)...).Succeed()
	return b.Path(name)
}

// SSHD starts a server. options are sshd_config lines, and override the defaults.
// A missing sshd fails the test.
func (b *Bed) SSHD(name string, options ...string) *SSHD {
	b.t.Helper()
	return b.sshd(name, nil, options)
}

// UserID is that of SSHDFor's account.
const UserID = 54321

// SSHDFor is SSHD for an ordinary account with a login shell. It needs root: the account is
// in an /etc/passwd that only this server sees.
func (b *Bed) SSHDFor(name, shell string, options ...string) *SSHD {
	b.t.Helper()
	shell, err := exec.LookPath(shell)
	b.check(err)
	accounts := b.Write(name+"/passwd", fmt.Sprintf("%sworker:*:%d:%[2]d::%s:%s\n", b.Read("/etc/passwd"), UserID, b.Path(name+"/home"), shell))
	s := b.sshd(name, []string{"unshare", "--mount", "/bin/sh", "-c", `/bin/mount --bind "$0" /etc/passwd && exec "$@"`, accounts}, options)
	s.User = "worker"
	b.check(errors.Join(os.Chown(s.Home, UserID, UserID), os.Chmod(b.Dir, 0o777), os.Chmod(s.Dir, 0o755), os.Chmod(s.Dir+"/id.pub", 0o644), os.Chmod(accounts, 0o644)))
	return s
}

// SSHDWithTmp is SSHD for a machine whose /tmp is a directory of the bed. It needs root. The bed keeps its path there.
func (b *Bed) SSHDWithTmp(name, tmp string) *SSHD {
	b.t.Helper()
	const script = `case $BED in /tmp/*) /bin/mount --mkdir --bind "$BED" "$0/${BED#/tmp/}";; esac && /bin/mount --rbind "$0" /tmp && exec "$@"`
	return b.sshd(name, []string{"unshare", "--mount", "/usr/bin/env", "BED=" + b.Dir, "/bin/sh", "-c", script, b.Mkdir(tmp)}, nil)
}

// rsaKey is shared by all servers, since one is slow to make.
var rsaKey struct {
	sync.Mutex
	private, public string
}

func (b *Bed) copyRSAKey(name string) {
	b.t.Helper()
	rsaKey.Lock()
	defer rsaKey.Unlock()
	if rsaKey.private == "" {
		b.Keygen(name, "rsa", "-b", "2048")
		rsaKey.private, rsaKey.public = b.Read(name), b.Read(name+".pub")
	}
	b.Write(name, rsaKey.private)
	b.Write(name+".pub", rsaKey.public)
}

func (b *Bed) sshd(name string, wrapper, options []string) *SSHD {
	b.t.Helper()
	if !exists(sshdPath) {
		b.t.Fatalf("%s is missing; `make integration` installs it", sshdPath)
	}
	current, err := user.Current()
	b.check(err)
	s := &SSHD{bed: b, Dir: b.Mkdir(name), Home: b.Mkdir(name + "/home"), User: current.Username}
	b.Keygen(name+"/id", "ed25519")
	b.Keygen(name+"/host-ed25519", "ed25519")
	b.Keygen(name+"/host-ecdsa", "ecdsa")
	b.copyRSAKey(name + "/host-rsa")

	var env []string
	for _, pair := range b.sharedEnv(s.Home) {
		env = append(env, strconv.Quote(pair))
	}
	if !strings.Contains(strings.Join(options, "\n"), "Subsystem") {
		options = append(options, "Subsystem sftp internal-sftp")
	}
	config := b.Write(name+"/sshd_config", strings.Join(options, "\n")+fmt.Sprintf(`
HostKey %[1]s/host-ed25519
HostKey %[1]s/host-ecdsa
HostKey %[1]s/host-rsa
AuthorizedKeysFile %[1]s/id.pub
SetEnv %[2]s
StrictModes no
UsePAM no
PermitUserRC no
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitRootLogin prohibit-password
`, s.Dir, strings.Join(env, " ")))

	// One sshd for each connection, as under inetd, so that no port has to be guessed.
	s.Port = b.listen(func(conn *net.TCPConn, ending <-chan struct{}) { serveSSH(wrapper, config, conn, ending) })
	s.Link = b.link(fmt.Sprint("127.0.0.1:", s.Port))
	key := b.Read(name + "/host-ed25519.pub")
	b.Write(name+"/known_hosts", fmt.Sprintf("[127.0.0.1]:%d,[127.0.0.1]:%d %s", s.Port, s.Link.Port, key))
	return s
}

func serveSSH(wrapper []string, config string, conn *net.TCPConn, ending <-chan struct{}) {
	socket, err := conn.File()
	_ = conn.Close()
	if err != nil {
		return
	}
	argv := slices.Concat(wrapper, []string{sshdPath, "-i", "-f", config, "-E", filepath.Join(filepath.Dir(config), "sshd.log")})
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Env = socket, socket, []string{}
	err = cmd.Start()
	_ = socket.Close()
	if err != nil {
		return
	}
	done := make(chan struct{})
	go func() {
		_ = cmd.Wait() // The client sees whatever went wrong.
		close(done)
	}()
	select {
	case <-done:
	case <-ending:
		_ = cmd.Process.Kill()
		<-done
	}
}

// Terminal returns a config entry for the machine, to go under `terminals:`. It
// goes through the Link.
func (s *SSHD) Terminal(name string) string { return s.TerminalAt(name, s.Link.Port) }

// TerminalAt is Terminal for a given port.
func (s *SSHD) TerminalAt(name string, port int) string {
	return fmt.Sprintf("  %s:\n    ssh: %s@127.0.0.1:%d\n    ssh_config: %s\n    identity_file: %s/id\n    known_hosts: %[5]s/known_hosts\n",
		name, s.User, port, os.DevNull, s.Dir)
}

// Root is where the default `root` leads.
func (s *SSHD) Root() string { return filepath.Join(s.Home, ".agentsctl") }

// DeadPort returns a loopback port that drops every connection.
func (b *Bed) DeadPort() int {
	return b.listen(func(conn *net.TCPConn, _ <-chan struct{}) { _ = conn.Close() })
}

// listen serves a loopback port until the test ends, and returns it.
func (b *Bed) listen(serve func(conn *net.TCPConn, ending <-chan struct{})) int {
	b.t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	b.check(err)
	var serving sync.WaitGroup
	ending := make(chan struct{})
	serving.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			serving.Go(func() { serve(conn, ending) })
		}
	})
	b.t.Cleanup(func() {
		close(ending)
		_ = listener.Close()
		serving.Wait()
	})
	address, _ := listener.Addr().(*net.TCPAddr)
	return address.Port
}
