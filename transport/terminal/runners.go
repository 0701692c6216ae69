package terminal

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/pkg/sftp"
	"github.com/zeebo/blake3"

	"agentsctl/domain/fault"
	"agentsctl/transport/runner"
)

const runnerName = "agents-runner"

// Runners finds the runner for each platform: agents-runner from beside this
// program, or else this program itself.
type Runners struct {
	// self stays open because `go run`, or an upgrade, can remove the file while a controller is running.
	self *os.File
	dir  string

	mu    sync.Mutex
	found map[string]binary
}

type binary struct {
	content *io.SectionReader
	name    string
}

// FindRunners looks beside the running program.
func FindRunners() (*Runners, error) {
	program, err := os.Executable()
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		return nil, fmt.Errorf("finding this program: %w", err)
	}
	self, err := os.Open(program)
	return &Runners{self: self, dir: filepath.Dir(program), found: map[string]binary{}}, err
}

// Prepare hashes the likeliest runner now, so that a new leader need not.
func (r *Runners) Prepare() { _, _ = r.find(localPlatform) }

func (r *Runners) find(platform string) (binary, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if b, ok := r.found[platform]; ok {
		return b, nil
	}
	goos, goarch, _ := strings.Cut(platform, "-")
	suffix := map[string]string{"windows": ".exe"}[goos]
	wanted := filepath.Join(r.dir, runnerName+"-"+platform+suffix)
	file, err := os.Open(wanted)
	if err != nil && platform == localPlatform {
		if file, err = os.Open(filepath.Join(r.dir, runnerName)); err != nil {
			file, err = r.self, nil
		}
	}
	if err != nil {
		return binary{}, fault.New(fault.Refused, "there is no runner for %s; in agentsctl's source, build one with: "+
			"CGO_ENABLED=0 GOOS=%s GOARCH=%s go build -o %s ./cmd/agents-runner", platform, goos, goarch, quote(wanted))
	}
	hash := blake3.New()
	size, err := io.CopyBuffer(hash, io.NewSectionReader(file, 0, 1<<62), make([]byte, 1<<20))
	if err != nil {
		return binary{}, err
	}
	r.found[platform] = binary{io.NewSectionReader(file, 0, size), fmt.Sprintf("%s-%x%s", runnerName, hash.Sum(nil)[:12], suffix)}
	return r.found[platform], nil
}

// install returns the path of the runner on a terminal, uploading it if it is missing.
func (r *Runners) install(files *sftp.Client, on system, root, terminal string) (string, error) {
	b, err := r.find(on.platform)
	if err != nil {
		return "", err
	}
	program := path.Join(root, runner.BinDir, b.name)
	if b.isAt(files, on.forSFTP(program)) {
		return program, nil
	}
	// The partial file is named after the terminal, so that interrupted uploads leave at most one file.
	err = b.upload(files, on, on.forSFTP(root), on.forSFTP(program+"."+url.PathEscape(terminal)+".partial"), on.forSFTP(program))
	if _, answered := errors.AsType[*sftp.StatusError](err); answered || errors.Is(err, os.ErrPermission) ||
		errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return "", fault.New(fault.Refused, "cannot write the runner to %s: %v; free some space there, or change the terminal's `root`", path.Dir(program), err)
	}
	if err == nil {
		removeOldRunners(files, on.forSFTP(path.Dir(program)))
	}
	return program, err
}

// removeOldRunners removes all but the newest few runners, which controllers of other versions may use. A controller whose runner
// was removed uploads it again.
func removeOldRunners(files *sftp.Client, dir string) {
	const kept = 3
	all, _ := files.ReadDir(dir)
	all = slices.DeleteFunc(all, func(info os.FileInfo) bool { return !strings.HasPrefix(info.Name(), runnerName+"-") })
	slices.SortFunc(all, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range all[min(kept, len(all)):] {
		_ = files.Remove(path.Join(dir, old.Name())) // Windows refuses to remove a running program.
	}
}

func (b binary) isAt(files *sftp.Client, program string) bool {
	info, err := files.Stat(program)
	return err == nil && info.Size() == b.content.Size()
}

func (b binary) upload(files *sftp.Client, on system, root, partial, program string) error {
	if _, err := files.Stat(root); err != nil && !on.isWindows() { // On Windows a directory inherits its parent's rights.
		// Prompts, logs and sources will be kept there.
		if err := errors.Join(files.MkdirAll(root), files.Chmod(root, 0o700)); err != nil {
			return err
		}
	}
	if err := files.MkdirAll(path.Dir(program)); err != nil {
		return err
	}
	file, err := files.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	const writesInFlight = 32
	_, err = file.ReadFromWithConcurrency(io.NewSectionReader(b.content, 0, b.content.Size()), writesInFlight)
	if _, canSync := files.HasExtension("fsync@openssh.com"); err == nil && canSync {
		err = file.Sync()
	}
	if !on.isWindows() {
		err = errors.Join(err, file.Chmod(0o700))
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if on.isWindows() {
		return b.publishOnWindows(files, partial, program)
	}
	return files.PosixRename(partial, program)
}

// publishOnWindows renames the upload without any SFTP extension. If someone else has just uploaded and started the same runner,
// that file cannot be replaced, and does not need to be.
func (b binary) publishOnWindows(files *sftp.Client, partial, program string) error {
	if b.isAt(files, program) {
		return files.Remove(partial)
	}
	_ = files.Remove(program) // It is damaged, if it is there at all.
	return files.Rename(partial, program)
}
