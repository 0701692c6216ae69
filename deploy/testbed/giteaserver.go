package testbed

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// nobody is the uid and gid that Gitea gets when the tests run as root, as which it refuses to run.
const nobody = 65534

// giteaConfig takes the directory and the public address. Hashing is cheap and nothing is
// synced, for speed. Notifications are not queued, so that a test can tell that there was none.
// A channel queue can take a job for still waiting after it has run, and a pull request then
// stays "checking" for ever, so that check keeps Gitea's usual queue.
const giteaConfig = `
[server]
PROTOCOL = http+unix
HTTP_ADDR = %[1]s/socket
ROOT_URL = %[2]s/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
LFS_JWT_SECRET = MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE
[database]
DB_TYPE = sqlite3
PATH = %[1]s/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[oauth2]
ENABLED = false
JWT_SIGNING_ALGORITHM = HS256
[service]
AUTO_WATCH_NEW_REPOS = false
[queue]
TYPE = channel
[queue.pr_patch_checker]
TYPE = level
[queue.notification-service]
TYPE = immediate
[indexer]
ISSUE_INDEXER_TYPE = db
[i18n]
LANGS = en-US
NAMES = English
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
[webhook]
ALLOWED_HOST_LIST = loopback
[log]
LEVEL = Error
`

// startGitea runs an empty server until the test ends.
func (b *Bed) startGitea() giteaServer {
	b.t.Helper()
	installed := Repository(".tools/gitea/bin/gitea")
	if !exists(installed) {
		b.t.Fatalf("%s is missing; `make integration` installs it", installed)
	}
	// Not in the bed, which another user cannot enter. The same may go for the repository.
	dir, err := os.MkdirTemp("", "gitea-")
	b.check(err)
	b.t.Cleanup(func() { b.check(os.RemoveAll(dir)) })
	program, config, socket := filepath.Join(dir, "gitea"), filepath.Join(dir, "app.ini"), filepath.Join(dir, "socket")
	b.check(copyProgram(installed, program))

	// Gitea cannot say which port it was given, so the port is ours and leads to its socket.
	port := b.listen(func(conn *net.TCPConn, ending <-chan struct{}) { relayToSocket(conn, socket, ending) })
	address := fmt.Sprint("http://127.0.0.1:", port)
	b.check(os.WriteFile(config, fmt.Appendf(nil, giteaConfig, dir, address), 0o600))

	var log buffer
	cmd := exec.Command(program, "web", "--work-path", dir, "--config", config)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, &log, &log, patience
	cmd.Env = []string{"HOME=" + dir, "TMPDIR=" + dir, "USER=git", "PATH=" + os.Getenv("PATH")}
	if os.Getuid() == 0 {
		b.check(os.Chown(dir, nobody, nobody))
		b.check(os.Chown(config, nobody, nobody))
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	b.check(cmd.Start())
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // Its log says why.
		close(ended)
	}()
	b.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-ended
		if b.t.Failed() {
			b.t.Logf("Gitea's log:\n%s", log.String())
		}
	})
	b.Until("Gitea listens", func() bool {
		select {
		case <-ended:
			b.t.Fatalf("Gitea ended: %v", cmd.ProcessState)
		default:
		}
		conn, err := net.Dial("unix", socket)
		return err == nil && conn.Close() == nil
	})
	return giteaServer{url: address, repositories: filepath.Join(dir, "data", "gitea-repositories")}
}

// copyProgram makes a copy that anyone can run.
func copyProgram(from, to string) error {
	if info, err := os.Lstat(from); err == nil && info.Mode().IsRegular() && info.Mode()&0o005 == 0o005 && os.Link(from, to) == nil {
		return nil
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	syscall.ForkLock.RLock() // For the reason that Write gives.
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(to, content, 0o700); err != nil {
		return err
	}
	return os.Chmod(to, 0o755)
}

func relayToSocket(client net.Conn, socket string, ending <-chan struct{}) {
	defer client.Close()
	server, err := net.Dial("unix", socket)
	if err != nil {
		return
	}
	defer server.Close()
	closed := make(chan struct{}, 2)
	pump := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		closed <- struct{}{}
	}
	go pump(server, client)
	go pump(client, server)
	select {
	case <-closed:
	case <-ending:
	}
}
