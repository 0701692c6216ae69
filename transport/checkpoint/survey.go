package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"

	record "agentsctl/domain/checkpoint"
	"agentsctl/transport/runner/disk"
)

// verdict is what a survey found at a delta's path in a real directory. If none of its flags is set, the change is already made.
type verdict struct {
	found entry
	info  fs.FileInfo
	// due says that what is at this name must be removed, or have the new entry put in its place.
	due bool
	// entered says that this is a directory whose children have verdicts of their own.
	entered bool
	// stays says that this directory is due for removal, but holds something that must not be removed.
	stays bool
	// conflict says that what was found matches neither the old entry nor the new.
	conflict bool
}

// survey compares a delta with a real directory. It reads only the paths that the delta names, follows no
// link and writes nothing.
type survey struct {
	ctx context.Context
	// keep is given the content of each file that is read.
	keep objectSink
	// resuming accepts a missing path where the new entry cannot be renamed over the old. An earlier attempt may have crashed
	// between the removal and the rename.
	resuming bool
	// ofSource says that the directory is a user's source, not a sandbox.
	ofSource bool
}

// within calls use with a subdirectory, and the names in it.
func within(parent *os.Root, name string, use func(dir *os.Root, names []string) error) error {
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return unreadable(path.Join(parent.Name(), name), err)
	}
	defer dir.Close()
	listing, err := parent.Open(name)
	if err != nil {
		return unreadable(dir.Name(), err)
	}
	names, err := listing.Readdirnames(0)
	if err := errors.Join(err, listing.Close()); err != nil {
		return unreadable(dir.Name(), err)
	}
	slices.Sort(names)
	return use(dir, names)
}

func (s survey) top(root *os.Root, d *delta) error {
	if d == nil {
		return nil
	}
	return s.visit(root, []string{topName}, d)
}

// visit looks for d's name in the directory's listing first. On a disk that ignores case, opening one name could find another.
func (s survey) visit(dir *os.Root, names []string, d *delta) (err error) {
	d.verdict = verdict{}
	if _, listed := slices.BinarySearch(names, d.name); listed {
		d.found, d.info, err = s.probe(dir, d.name)
		if err != nil {
			return err
		}
		if s.ofSource {
			d.seeThroughACL(dir.Name())
		}
	}
	oldDir, newDir := d.old.kind == directory, d.new.kind == directory
	switch {
	case d.found.kind == directory && (oldDir || newDir):
		d.entered, d.due = true, !newDir
		return within(dir, d.name, func(dir *os.Root, names []string) error { return s.enter(dir, names, d) })
	case d.found.matches(d.new):
	case d.found.matches(d.old), d.found.kind == absent && oldDir != newDir && s.resuming,
		d.found.kind == absent && blocksRename(d.old, d.new) && s.resuming:
		d.due = true
	case d.found.kind == absent && oldDir && newDir:
		// The directory has been removed. That is a conflict only for the entries that should be in it.
		d.walk("", func(_ string, below *delta) bool {
			holds := below.new.kind == directory && len(below.children) > 0
			below.verdict = verdict{conflict: below.new.kind != absent && !holds}
			return holds
		})
	default:
		d.conflict = true
	}
	return nil
}

func (s survey) enter(dir *os.Root, names []string, d *delta) error {
	going := 0
	for _, child := range d.children {
		if err := s.visit(dir, names, child); err != nil {
			return err
		}
		if child.due && !child.stays {
			going++
		}
	}
	d.stays = d.due && going < len(names)
	if d.stays && d.new.kind != absent {
		d.due, d.conflict = false, true
	}
	return checkNames(dir.Name(), names, d)
}

func (s survey) probe(dir *os.Root, name string) (found entry, info fs.FileInfo, err error) {
	if err := s.ctx.Err(); err != nil {
		return found, nil, err
	}
	if info, err = dir.Lstat(name); errors.Is(err, fs.ErrNotExist) {
		return found, nil, nil
	}
	if err == nil {
		found, err = s.read(dir, name, info)
	}
	if _, reading := errors.AsType[readError](err); reading || info == nil {
		err = unreadable(path.Join(dir.Name(), name), err)
	}
	return found, info, err
}

func (s survey) read(dir *os.Root, name string, info fs.FileInfo) (entry, error) {
	found := entry{name: name}
	switch disk.TypeOf(info) {
	case fs.ModeDir:
		found.kind, found.mode = directory, modeOf(info)
	case fs.ModeSymlink:
		target, err := dir.Readlink(name)
		if err != nil {
			return found, readError{err}
		}
		found.kind, found.target = symlink, disk.LinkTarget(target, info)
	case 0:
		in, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return found, readError{err}
		}
		defer in.Close()
		found.kind, found.mode = file, modeOf(info)
		found.size, found.hash, err = s.keep.digest(in)
		return found, err
	default:
		found.kind = special
	}
	return found, nil
}

var highModes = [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid}

func modeOf(info fs.FileInfo) uint32 {
	mode := info.Mode()
	bits := uint32(mode.Perm())
	for i, flag := range highModes {
		if mode&flag != 0 {
			bits |= 0o1000 << i
		}
	}
	return keptMode(bits, info.IsDir())
}

// asKept returns an entry with the mode that this system's disks would store.
func (e entry) asKept() entry {
	if e.kind == file || e.kind == directory {
		e.mode = keptMode(e.mode, e.kind == directory)
	}
	return e
}

func fileMode(bits uint32) fs.FileMode {
	mode := fs.FileMode(bits).Perm()
	for i, flag := range highModes {
		if bits&(0o1000<<i) != 0 {
			mode |= flag
		}
	}
	return mode
}

// where returns the paths of the surveyed changes that satisfy the predicate.
func (d *delta) where(is func(*delta) bool) (paths []record.Path) {
	d.walk("", func(at string, d *delta) bool {
		if is(d) {
			paths = append(paths, record.Path(at))
		}
		return true
	})
	return paths
}

func (d *delta) conflicts() []record.Path { return d.where(func(d *delta) bool { return d.conflict }) }
