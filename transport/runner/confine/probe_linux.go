package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner/disk"
)

// Probe finds the strongest level by trying each on a real command: a kernel that has a mechanism may still refuse it. It works in a
// new directory in parent. An error means that nothing could be tried.
func Probe(parent string) (Level, error) {
	abi := landlockABI()
	var lacks []string
	if abi == 0 {
		lacks = append(lacks, "no Landlock, which needs Linux 5.19 and to be among its security modules")
	}
	for _, level := range []Level{{Namespaces: true, Landlock: abi}, {Landlock: abi}} {
		if !level.Confines() {
			continue
		}
		refusal, err := level.try(parent)
		if refusal == nil || err != nil {
			level.Lacks = strings.Join(lacks, "; ")
			return level, err
		}
		mechanism := "Landlock"
		if level.Namespaces {
			mechanism = "user namespaces"
		}
		lacks = append(lacks, fmt.Sprintf("no %s: %v", mechanism, refusal))
	}
	return Level{Lacks: strings.Join(lacks, "; ")}, nil
}

func landlockABI() int {
	abi, err := ll.LandlockGetABIVersion()
	abi = min(abi, len(presets))
	for abi > 0 && failpoint.Off(fmt.Sprint("landlock-", abi)) {
		abi--
	}
	if err != nil || abi < leastABI {
		return 0
	}
	return abi
}

const probeScript = `echo >own/file && ! (echo >file) && ! (read -r line <hidden/file)`

// try returns why a command is not confined at this level, if it is not.
func (l Level) try(parent string) (refusal, err error) {
	if l.Namespaces && failpoint.Off("namespaces") {
		return syscall.EPERM, nil
	}
	dir, err := os.MkdirTemp(resolve(parent), "probe-")
	if err != nil {
		return nil, err
	}
	defer disk.RemoveAll(dir) //nolint:errcheck // Old directories there are removed anyway.
	own, hidden := filepath.Join(dir, "own"), filepath.Join(dir, "hidden")
	if err := errors.Join(os.Mkdir(own, 0o700), os.Mkdir(hidden, 0o700), os.WriteFile(filepath.Join(hidden, "file"), []byte("\n"), 0o600)); err != nil {
		return nil, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	p := planner{Run: Run{Workspace: own}, resolver: resolver{}, env: environment{}}
	p.Confinement = Confinement{Level: l, Paths: Paths{"/": Read, own: Write, hidden: Hidden}, Scratch: filepath.Join(dir, "scratch")}
	p.openTemporary()
	p.openSystem()
	p.grant()
	defer p.Close()
	if err := p.makeScratch(); err != nil {
		return nil, err
	}
	pid, refusal := start(p.request(dir, "/bin/sh", []string{"sh", "-c", probeScript}, nil), [3]*os.File{null, null, null})
	if refusal != nil {
		return refusal, nil
	}
	var status syscall.WaitStatus
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		_, err = syscall.Wait4(pid, &status, 0, nil)
	}
	if err == nil && status != 0 {
		return errors.New("a command was not held to its directory"), nil
	}
	return nil, err
}
