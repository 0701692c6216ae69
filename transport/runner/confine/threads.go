package confine

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"agentsctl/domain/agent"
	"agentsctl/domain/run"
)

// CarryThread lets a run continue a thread although its last run was confined and this one is not, or the reverse. It copies
// the thread between the CLI's real directory and threads, which is Run.Threads. A failure only costs the thread, which the
// run then reports as lost.
func CarryThread(command run.Command, env []string, threads string, confined bool) {
	for _, home := range agent.For(command.Kind).Confinement.Homes {
		if command.Thread == "" || home.ThreadFile == "" {
			continue
		}
		from, to := ThreadHome(home, env, threads, !confined), ThreadHome(home, env, threads, confined)
		_ = carry(from, to, fmt.Sprintf(home.ThreadFile, command.Thread))
	}
}

// ThreadHome returns the directory to which a run's ThreadFile is relative, as seen from outside the run.
func ThreadHome(home agent.Home, env []string, threads string, confined bool) string {
	if confined {
		return filepath.Join(threads, home.Variable)
	}
	return realHome(home, environmentOf(env))
}

// carry follows no link out of either directory, since a run has written one of them.
func carry(fromDir, toDir, pattern string) error {
	from, err := os.OpenRoot(fromDir)
	if err != nil {
		return err
	}
	defer from.Close()
	names, err := fs.Glob(from.FS(), pattern)
	if err != nil || len(names) == 0 {
		return err
	}
	if err := os.MkdirAll(toDir, 0o700); err != nil {
		return err
	}
	to, err := os.OpenRoot(toDir)
	if err != nil {
		return err
	}
	defer to.Close()
	return copyIfLonger(from, to, names[0])
}

// copyIfLonger relies on a thread's file only ever growing.
func copyIfLonger(from, to *os.Root, name string) error {
	source, err := from.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	if old, err := to.Stat(name); err == nil && old.Size() >= info.Size() {
		return nil
	}
	if err := to.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	_ = to.Remove(name) // Whatever is left makes the next call fail.
	target, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer target.Close()
	_, err = io.Copy(target, source)
	return err
}
