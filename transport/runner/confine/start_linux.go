package confine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	json "github.com/go-json-experiment/json/v1"
	"golang.org/x/sys/unix"
)

// starterFD is the helper's end of a socket to its starter. The request comes on it. The helper writes there only if it fails, and exec closes it.
//
// Its high number sizes the helper's table of open files before Go starts a second thread. The helper holds a file for each mount,
// and once threads share the table, the kernel waits about 10 ms each time that it has to double it.
const starterFD = 511

type request struct {
	Level Level
	Paths Paths
	// TmpDir is where Tmp is to appear, if the run has a /tmp of its own.
	Tmp, TmpDir string
	// Shown has the entries of the host's /tmp that appear there too. start chooses them, by the rest of the request and by mentions.
	Shown      []tmpEntry
	mentions   []string
	Dir        string
	Program    string
	Argv, Env  []string
	Foreground bool
}

// Start is like syscall.ForkExec, in a process group of its own and in the current directory. It returns once the program is confined and running.
// The caller must call Close, whether or not Start succeeds.
func (c *Confinement) Start(program string, argv, env []string, stdio [3]*os.File) (pid int, err error) {
	dir, err := syscall.Getwd()
	if err != nil {
		return 0, err
	}
	if err := c.makeScratch(); err != nil {
		return 0, fmt.Errorf("preparing its confinement: %w", err)
	}
	return start(c.request(dir, program, argv, env), stdio)
}

func (c *Confinement) request(dir, program string, argv, env []string) request {
	return request{
		Level: c.Level, Paths: c.Paths, Tmp: filepath.Join(c.Scratch, tmpDir), TmpDir: c.TmpDir, mentions: c.Mentions,
		Dir: dir, Program: program, Argv: argv, Env: env, Foreground: c.Foreground,
	}
}

func start(r request, stdio [3]*os.File) (pid int, err error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	ours := os.NewFile(uintptr(ends[0]), "helper")
	defer ours.Close()
	const closed = ^uintptr(0)
	files := slices.Repeat([]uintptr{closed}, starterFD+1)
	for i, file := range stdio {
		files[i] = file.Fd()
	}
	files[starterFD] = uintptr(ends[1])
	attributes, err := r.Level.attributes()
	if err == nil {
		attributes.Foreground = r.Foreground
		pid, err = syscall.ForkExec("/proc/self/exe", []string{os.Args[0], HelperArg}, &syscall.ProcAttr{
			Env: []string{"GOMAXPROCS=1"}, Files: files, Sys: attributes,
		})
	}
	_ = unix.Close(ends[1])
	if err != nil {
		return 0, err
	}
	if r.TmpDir != "" { // The helper is starting meanwhile.
		r.Shown = entriesToShow(tmp, slices.Concat(r.Env, r.Argv, r.mentions, []string{r.Program}, r.Paths.sorted()))
	}
	sent := errors.Join(json.NewEncoder(ours).Encode(r), unix.Shutdown(ends[0], unix.SHUT_WR))
	failure, err := io.ReadAll(ours)
	if len(failure) > 0 {
		sent, err = nil, errors.New(string(failure))
	}
	if err = errors.Join(sent, err); err != nil {
		_ = syscall.Kill(pid, syscall.SIGKILL)
		_, _ = syscall.Wait4(pid, nil, 0, nil)
		return 0, err
	}
	return pid, nil
}

// attributes puts the helper in new namespaces, if the level has them, where it keeps its ids and may mount.
func (l Level) attributes() (*syscall.SysProcAttr, error) {
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if !l.Namespaces {
		return attributes, nil
	}
	attributes.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWIPC
	attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN}
	var err, groupErr error
	attributes.UidMappings, err = sameIDs("/proc/self/uid_map", os.Geteuid())
	attributes.GidMappings, groupErr = sameIDs("/proc/self/gid_map", os.Getegid())
	return attributes, errors.Join(err, groupErr)
}

// sameIDs maps ids to themselves. An ordinary user may map only their own. Root maps all, to go on using files of any owner.
func sameIDs(table string, own int) (mappings []syscall.SysProcIDMap, err error) {
	if os.Geteuid() != 0 {
		return []syscall.SysProcIDMap{{ContainerID: own, HostID: own, Size: 1}}, nil
	}
	text, err := os.ReadFile(table)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(text)) {
		var first, outside, count int
		if _, err := fmt.Sscan(line, &first, &outside, &count); err != nil {
			return nil, err
		}
		mappings = append(mappings, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: count})
	}
	return mappings, nil
}

// Main is the helper. It returns only if it could not become the confined program.
func Main() error {
	runtime.LockOSThread() // Capabilities and Landlock belong to a thread, and exec keeps those of the thread that calls it.
	syscall.CloseOnExec(starterFD)
	starter := os.NewFile(starterFD, "starter")
	// It reads to the end. If exec closed the socket with a byte unread, the starter would get an error for a program that is running.
	text, err := io.ReadAll(starter)
	var r request
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	if err == nil {
		err = r.enter()
	}
	if err == nil {
		err = syscall.Exec(r.Program, r.Argv, r.Env)
	}
	_, _ = io.WriteString(starter, err.Error())
	return err
}

func (r request) enter() error {
	if r.Level.Namespaces {
		if err := mountAll(r); err != nil {
			return fmt.Errorf("confining it with mounts: %w", err)
		}
	}
	// The directory is entered after the mounts, or relative paths would lead around them.
	if err := os.Chdir(r.Dir); err != nil {
		return err
	}
	if r.Level.Landlock > 0 {
		if err := restrict(r.Paths, r.Level); err != nil {
			return fmt.Errorf("confining it with Landlock: %w", err)
		}
	}
	return dropPrivileges()
}

// rootKeeps are the capabilities that root needs for ordinary work on files. None of them gets past a mount or Landlock.
const rootKeeps = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
	1<<unix.CAP_KILL | 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID | 1<<unix.CAP_NET_BIND_SERVICE

// dropPrivileges also keeps sudo, or any later exec, from getting them back.
func dropPrivileges() error {
	header, held := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	var kept [2]unix.CapUserData
	if os.Geteuid() == 0 {
		kept[0].Permitted = held[0].Permitted & rootKeeps
		kept[0].Effective = kept[0].Permitted
	}
	return errors.Join(unix.Capset(&header, &kept[0]), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}
