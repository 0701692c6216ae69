package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	record "agentsctl/domain/checkpoint"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner/disk"
)

const (
	// ownerAll is what a directory must allow while its entries change.
	ownerAll = 0o700
	// maxOpenSyncs bounds the files that are open while they are synced.
	maxOpenSyncs = 512
)

// rewrite makes the changes that a survey found due, in two passes. The first pass builds each new entry
// under a temporary name beside its destination, and makes it durable. Only the second pass destroys
// anything. It removes and renames, so it needs no space.
//
// So at any moment a path holds its old entry or its new entry. It can be briefly absent only if the new entry cannot be renamed
// over the old. No file is modified in place, since it may be a hard link to a file elsewhere.
type rewrite struct {
	survey
	store *Store
	root  *os.Root
	// prefix begins each temporary name. It is derived from the hashes of both trees, so neither tree can hold such a name, and a
	// retry can recognize the files that an earlier attempt left.
	prefix string
	staged map[*delta]string
	// guardsAccess fails a write that would let more people read a file. It is set only for a source, since a sandbox is private.
	guardsAccess bool
	// removed maps the content hash of each file that is to be removed to its path. It is used to detect renames.
	removed map[hash]string
	// acls has the access control lists that new entries had in the sandbox.
	acls map[*delta]acl
	// With syncEach, what is written is synced in the background, where the waits overlap.
	syncEach bool
	syncs    *errgroup.Group
}

func newRewrite(s survey, store *Store, root *os.Root, change record.TreeChange) *rewrite {
	s.resuming = true
	prefix := fmt.Sprintf(".agentsctl-%.12s-", hashOf([]byte(change.From+change.To)))
	return &rewrite{survey: s, store: store, root: root, prefix: prefix}
}

// look removes the temporary files of an earlier attempt, and surveys what is still to do.
func (r *rewrite) look(d *delta) error {
	if err := r.tidy(r.root, d); err != nil {
		return err
	}
	return r.top(r.root, d)
}

// make runs both passes. If a path has changed since look, make marks it as a conflict and leaves it alone.
func (r *rewrite) make(d *delta) error {
	changes := 0
	r.removed = map[hash]string{}
	d.walk("", func(at string, d *delta) bool {
		changes++
		if d.found.kind == file && d.found.size > 0 && d.new.kind == absent {
			r.removed[d.found.hash] = at
		}
		return true
	})
	r.staged, r.syncEach = map[*delta]string{}, changes <= maxSingleSyncs
	r.syncs = new(errgroup.Group)
	r.syncs.SetLimit(maxOpenSyncs)
	err := r.stage(r.root, d)
	if err == nil {
		err = r.syncAll()
	}
	if err == nil {
		err = r.commit(r.root, d)
	}
	if err != nil || len(r.staged) > 0 {
		err = errors.Join(err, r.tidy(r.root, d))
	}
	return errors.Join(err, r.syncAll())
}

func (r *rewrite) syncAll() error {
	if r.syncEach {
		return r.syncs.Wait()
	}
	return disk.SyncAll(r.root.Name())
}

// tidy removes temporary files, and restores the modes of the directories that were made writable for them.
func (r *rewrite) tidy(parent *os.Root, d *delta) error {
	info, err := parent.Lstat(d.name)
	if err != nil || !info.IsDir() || d.old.kind != directory && d.new.kind != directory {
		return nil //nolint:nilerr // It cannot hold our temporary files, and a survey reports it if it is unreadable.
	}
	return within(parent, d.name, func(dir *os.Root, names []string) (err error) {
		for _, name := range names {
			if strings.HasPrefix(name, r.prefix) {
				err = errors.Join(err, disk.RemoveAll(path.Join(dir.Name(), name)))
			}
		}
		for _, child := range d.children {
			if child.old.kind == directory || child.new.kind == directory {
				err = errors.Join(err, r.tidy(dir, child))
			}
		}
		if mode := modeOf(info); d.old.kind == directory && mode != d.old.mode && mode != d.new.mode && mode == d.old.mode|ownerAll {
			err = errors.Join(err, parent.Chmod(d.name, fileMode(d.old.mode)))
		}
		return err
	})
}

// ownsMode reports whether the rewrite may set a directory's mode. A mode that matches neither tree was set
// by the user, and is kept.
func (d *delta) ownsMode() bool {
	for _, e := range []entry{d.old, d.new} {
		if e.kind == directory && (d.found.mode == e.mode || d.found.mode == e.mode|ownerAll) {
			return true
		}
	}
	return false
}

func (r *rewrite) stage(parent *os.Root, d *delta) error {
	if d.due && d.new.kind != absent {
		r.staged[d] = r.prefix + strconv.Itoa(len(r.staged))
		if err := r.build(parent, r.staged[d], d); err != nil {
			return cannotWrite(parent, d, err)
		}
	}
	if !d.entered || d.conflict {
		return nil
	}
	if d.found.mode&ownerAll != ownerAll && d.ownsMode() && slices.ContainsFunc(d.children, func(child *delta) bool { return child.due }) {
		if err := written(func() error { return parent.Chmod(d.name, fileMode(modeOf(d.info)|ownerAll)) }); err != nil {
			return cannotWrite(parent, d, err)
		}
	}
	return r.inside(parent, d.name, func(dir *os.Root) error {
		return eachChild(d, func(child *delta) error { return r.stage(dir, child) })
	})
}

func cannotWrite(parent *os.Root, d *delta, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok && !errors.Is(err, errDamaged) {
		err = pathError.Err
	} else if linkError, ok := errors.AsType[*os.LinkError](err); ok {
		err = linkError.Err
	}
	return fmt.Errorf("cannot write %q: %w", path.Join(parent.Name(), d.name), err)
}

// written makes one write that needs no space, at which a test may kill the process.
func written(write func() error) error {
	failpoint.Overwrite()
	return disk.RetryWhileOpen(write)
}

func (r *rewrite) inside(parent *os.Root, name string, use func(*os.Root) error) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(dir)
}

func eachChild(d *delta, do func(*delta) error) error {
	for _, child := range d.children {
		if err := do(child); err != nil {
			return err
		}
	}
	return nil
}

// build creates d's new entry, and everything below it, under an unused name.
func (r *rewrite) build(parent *os.Root, name string, d *delta) error {
	if err := failpoint.Write(); err != nil {
		return err
	}
	switch d.new.kind {
	case symlink:
		return disk.MakeLink(parent, name, d.new.target)
	case directory:
		if err := parent.Mkdir(name, ownerAll); err != nil {
			return err
		}
		if err := r.inside(parent, name, func(dir *os.Root) error {
			return eachChild(d, func(child *delta) error { return r.build(dir, child.name, child) })
		}); err != nil {
			return err
		}
		return r.sealDir(parent, name, d, d.new.mode)
	default:
		out, err := parent.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		if err := r.store.copyContent(faulty{out}, d.new); err != nil {
			return errors.Join(err, out.Close())
		}
		if err := r.inheritAccess(out, parent, d); err != nil && r.guardsAccess {
			return errors.Join(err, out.Close())
		}
		return r.seal(out, d, d.new.mode)
	}
}

// inheritAccess copies access rights to out from the file that d replaces or, for a renamed file, from the file at its old path.
// Copying the mode is not enough: with an ACL, the group bits are only the most that anyone in the ACL may do.
func (r *rewrite) inheritAccess(out *os.File, parent *os.Root, d *delta) error {
	name := d.name
	if d.found.kind != file {
		parent, name = r.root, r.removed[d.new.hash]
	}
	if name == "" {
		return nil
	}
	replaced, err := parent.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer replaced.Close()
	return keepAccess(out, replaced)
}

func (r *rewrite) sealDir(parent *os.Root, name string, d *delta, mode uint32) error {
	opened, err := parent.Open(name)
	if err != nil {
		return err
	}
	return r.seal(opened, d, mode)
}

// seal sets f's ACL and mode, syncs f if syncEach is set, and closes it. It sets the mode only if it differs, since a
// directory may belong to another user.
func (r *rewrite) seal(f *os.File, d *delta, mode uint32) error {
	if mode == d.new.mode {
		if err := setACL(f, r.acls[d]); err != nil {
			return errors.Join(err, f.Close())
		}
	}
	info, err := f.Stat()
	if err == nil && r.ofSource {
		mode = maskedMode(f.Name(), modeOf(info), mode)
	}
	if err == nil && modeOf(info) != mode {
		err = written(func() error { return f.Chmod(fileMode(mode)) })
	}
	if err != nil || !r.syncEach {
		return errors.Join(err, f.Close())
	}
	if info.IsDir() && runtime.GOOS == "windows" { // An open directory would be in the way of what follows.
		return errors.Join(disk.SyncDir(f), f.Close())
	}
	r.syncs.Go(func() error { return errors.Join(f.Sync(), f.Close()) })
	return nil
}

func (r *rewrite) commit(parent *os.Root, d *delta) error {
	if d.entered && !d.conflict {
		if err := r.inside(parent, d.name, func(dir *os.Root) error { return r.commitChildren(dir, d) }); err != nil {
			return err
		}
		mode := d.found.mode
		if d.new.kind == directory && d.ownsMode() {
			mode = d.new.mode
		}
		// Decide by the trees whether to sync, not by what is due. An earlier attempt may have made the
		// changes and died before syncing them.
		if d.differsOnlyBelow() && mode == d.found.mode {
			return nil
		}
		if err := r.sealDir(parent, d.name, d, mode); err != nil {
			return cannotWrite(parent, d, err)
		}
	}
	if !d.due || d.stays {
		return nil
	}
	failpoint.Reach("rewriting")
	if same, err := r.stillAsFound(parent, d); err != nil || !same {
		d.conflict = err == nil
		return err
	}
	var err error
	if d.new.kind == absent || d.found.kind != absent && (d.found.kind == directory || d.new.kind == directory || blocksRename(d.found, d.new)) {
		err = written(func() error { return parent.Remove(d.name) })
	}
	if errors.Is(err, fs.ErrExist) { // A directory that is not empty.
		d.conflict = d.new.kind != absent
		return nil
	}
	if err == nil && d.new.kind != absent {
		err = written(func() error { return parent.Rename(r.staged[d], d.name) })
		delete(r.staged, d)
	}
	if err != nil {
		return cannotWrite(parent, d, err)
	}
	return nil
}

// differsOnlyBelow reports whether a directory differs only within its subdirectories.
func (d *delta) differsOnlyBelow() bool {
	staysDir := func(d *delta) bool { return d.old.kind == directory && d.new.kind == directory }
	return staysDir(d) && d.old.mode == d.new.mode && !slices.ContainsFunc(d.children, func(child *delta) bool { return !staysDir(child) })
}

// commitChildren commits removals first. On a disk that ignores case, a removed name may be the same as an added name.
func (r *rewrite) commitChildren(dir *os.Root, d *delta) error {
	for _, removals := range []bool{true, false} {
		for _, child := range d.children {
			if (child.new.kind == absent) != removals {
				continue
			}
			if err := r.commit(dir, child); err != nil {
				return err
			}
		}
	}
	return nil
}

// stillAsFound reports whether a path is still as the survey found it. It is called just before the path is destroyed.
func (r *rewrite) stillAsFound(parent *os.Root, d *delta) (bool, error) {
	info, err := parent.Lstat(d.name)
	if err == nil && d.info != nil && os.SameFile(info, d.info) && info.ModTime().Equal(d.info.ModTime()) &&
		info.Size() == d.info.Size() && info.Mode() == d.info.Mode() {
		return true, nil
	}
	found, info, err := survey{ctx: r.ctx, keep: keepNothing}.probe(parent, d.name)
	if info != nil && d.info != nil && info.Mode() == d.info.Mode() { // The survey may have corrected the mode for an ACL.
		found.mode = d.found.mode
	}
	return found.matches(d.found), err
}
