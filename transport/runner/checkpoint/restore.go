package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner/disk"
)

const (
	// incoming is the name under which a file is written before it takes its own. One
	// left by a crash is removed by the next restore, like any other stray file.
	incoming = ".agentsctl-restore"
	// ownerAll is what a directory must allow while its entries change.
	ownerAll = 0o700
	// maxSingleSyncs is the number of changes past which syncing the whole disk is quicker.
	maxSingleSyncs = 200
)

type action int

const (
	remove action = iota
	makeDir
	setMode
	write
)

type change struct {
	action action
	path   string
	entry  entry
	// temporary is where a write goes first.
	temporary string
}

// Restore makes the workspace equal to a saved tree, writing only what differs and
// leaving excluded paths alone. Everything that it needs is checked by hash before
// the workspace is touched. If it is cut short, calling it again finishes it.
func (w Workspace) Restore(ctx context.Context, tree string) error {
	changes, err := w.changesTo(ctx, tree)
	if err != nil {
		return fmt.Errorf("%w; the sandbox was not touched", err)
	}
	root, err := os.OpenRoot(w.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	syncEach := len(changes) <= maxSingleSyncs
	for _, c := range changes {
		failpoint.Reach("restoring")
		if err := w.apply(root, c, syncEach); err != nil {
			return err
		}
	}
	if !syncEach {
		return disk.SyncAll(w.Dir)
	}
	return nil
}

func (w Workspace) changesTo(ctx context.Context, tree string) ([]change, error) {
	name, err := parseHash(tree)
	if err != nil {
		return nil, err
	}
	top, err := w.Store.tree(name)
	if err != nil {
		return nil, err
	}
	if len(top) != 1 || top[0].kind != directory {
		return nil, fmt.Errorf("%s is not the top of a checkpoint", tree)
	}
	have, err := w.scan(ctx, nil)
	if err != nil {
		return nil, err
	}
	d := &differ{store: w.Store}
	err = d.compare(".", "", have, top[0])
	return d.changes, err
}

// differ lists, in the order of doing, the changes from a scan to a saved tree.
type differ struct {
	store   *Store
	changes []change
}

func (d *differ) add(action action, path string, e entry) {
	d.changes = append(d.changes, change{action: action, path: path, entry: e})
}

func errInTheWay(path string) error {
	return fmt.Errorf("%q is or holds an excluded path, where the checkpoint has something else; move it away", path)
}

// compare takes nil for a path that does not exist.
func (d *differ) compare(at, temporary string, have *node, want entry) error {
	if have != nil && have.entry == want && !have.littered {
		return nil
	}
	if have != nil && (have.kind == directory) != (want.kind == directory) {
		if have.sheltering {
			return errInTheWay(at)
		}
		d.remove(at, have)
		have = nil
	}
	if want.kind == directory {
		return d.directory(at, have, want)
	}
	d.changes = append(d.changes, change{write, at, want, temporary})
	if want.kind == symlink {
		return nil
	}
	return d.store.copyFile(io.Discard, want)
}

func (d *differ) directory(at string, have *node, want entry) error {
	entries, err := d.store.tree(want.hash)
	if err != nil {
		return err
	}
	if have == nil {
		d.add(makeDir, at, want)
		have = &node{}
	} else {
		d.open(at, have)
	}
	wanted := map[string]bool{}
	for _, e := range entries {
		wanted[e.name] = true
	}
	temporary := incoming
	for wanted[temporary] { // A checkpoint may hold that name too.
		temporary += "~"
	}
	for _, child := range have.children {
		if !wanted[child.name] {
			d.remove(path.Join(at, child.name), child)
		}
	}
	for _, e := range entries {
		child := path.Join(at, e.name)
		if slices.Contains(have.excluded, e.name) {
			return errInTheWay(child)
		}
		if err := d.compare(child, path.Join(at, temporary), have.child(e.name), e); err != nil {
			return err
		}
	}
	d.add(setMode, at, want)
	return nil
}

// open makes a directory changeable, and clears it of what no checkpoint holds.
func (d *differ) open(at string, dir *node) {
	if dir.mode&ownerAll != ownerAll {
		d.add(setMode, at, entry{mode: dir.mode | ownerAll})
	}
	for _, name := range dir.special {
		d.add(remove, path.Join(at, name), entry{})
	}
}

// remove keeps a directory that shelters excluded paths, with only those in it.
func (d *differ) remove(at string, have *node) {
	if have.kind == directory {
		d.open(at, have)
		for _, child := range have.children {
			d.remove(path.Join(at, child.name), child)
		}
	}
	if have.sheltering {
		d.add(setMode, at, have.entry)
	} else {
		d.add(remove, at, entry{})
	}
}

func fileMode(bits uint32) fs.FileMode {
	mode := fs.FileMode(bits).Perm()
	for i, flag := range [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if bits&(0o1000<<i) != 0 {
			mode |= flag
		}
	}
	return mode
}

func (w Workspace) apply(root *os.Root, c change, sync bool) error {
	switch c.action {
	case remove:
		return root.Remove(c.path)
	case makeDir:
		return root.Mkdir(c.path, ownerAll)
	case setMode:
		// The last change to each directory is its mode, so this syncs its entries too.
		dir, err := root.Open(c.path)
		if err != nil {
			return err
		}
		return seal(dir, c.entry, sync)
	default:
		return w.replace(root, c, sync)
	}
}

// replace never writes into the old file, which may be a hard link to one outside.
func (w Workspace) replace(root *os.Root, c change, sync bool) error {
	temporary := c.temporary
	if err := root.Remove(temporary); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if c.entry.kind == symlink {
		if err := root.Symlink(c.entry.target, temporary); err != nil {
			return err
		}
		return root.Rename(temporary, c.path)
	}
	out, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(w.Store.copyFile(out, c.entry), seal(out, c.entry, sync)); err != nil {
		return errors.Join(err, root.Remove(temporary))
	}
	return root.Rename(temporary, c.path)
}

func seal(f *os.File, e entry, sync bool) error {
	err := f.Chmod(fileMode(e.mode))
	if sync {
		err = errors.Join(err, f.Sync())
	}
	return errors.Join(err, f.Close())
}
