package checkpoint

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"agentsctl/transport/runner/disk"
)

// A workspace's tree has the mask of an ACL as a file's group bits, so a file that was made from the tree alone would be open to
// its group. A workspace therefore notes, in aclsFile, each ACL that gives someone less than the mode shows. A restore puts the
// ACL back. A copy to another terminal, where the ids in an ACL mean nothing, gets a narrower mode instead.
const aclsFile = "acls"

// aclKey names a version of a file, or a directory with some mode.
type aclKey struct {
	Path    string
	Mode    uint32
	Content hash
}

func aclKeyOf(at string, e entry) aclKey {
	key := aclKey{Path: path.Clean(at), Mode: e.mode}
	if e.kind == file {
		key.Content = e.hash
	}
	return key
}

type aclNotes map[aclKey]acl

func (w Workspace) aclsPath() string { return filepath.Join(w.Scratch(), aclsFile) }

func (w Workspace) notedACLs() (aclNotes, error) {
	notes := aclNotes{}
	data, err := disk.ReadFile(w.aclsPath())
	if errors.Is(err, os.ErrNotExist) {
		return notes, nil
	}
	if err != nil {
		return nil, err
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&notes); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w; remove it", w.aclsPath(), err)
	}
	return notes, nil
}

// aclFinder collects the ACLs that a scan meets. A nil finder looks for none.
type aclFinder struct {
	mu    sync.Mutex
	found aclNotes
}

// look reads the ACL of an entry that is open. A change of an ACL changes the file's stamp, so a scan does open that file.
func (f *aclFinder) look(open descriptor, at string, e entry) {
	if f == nil {
		return
	}
	if list := open.acl(); list.narrow(e.mode) != e.mode {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.found[aclKeyOf(at, e)] = list
	}
}

// noteACLs durably adds what a scan has found. It leaves out the ACL that every file inherits from above the workspace, which is
// no reason to take rights from the source's files.
func (w Workspace) noteACLs(f *aclFinder) error {
	if f == nil || len(f.found) == 0 {
		return nil
	}
	notes, err := w.notedACLs()
	if err != nil {
		return err
	}
	inherited := defaultACL(filepath.Dir(w.Dir))
	maps.DeleteFunc(f.found, func(key aclKey, list acl) bool { return list.sameEntries(inherited) || bytes.Equal(list, notes[key]) })
	if len(f.found) == 0 {
		return nil
	}
	maps.Copy(notes, f.found)
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(notes); err != nil {
		return err
	}
	return disk.Replace(w.aclsPath(), data.Bytes())
}

// forChanges returns the ACLs of the new entries in d.
func (notes aclNotes) forChanges(d *delta) map[*delta]acl {
	lists := map[*delta]acl{}
	d.walk("", func(at string, d *delta) bool {
		if list, noted := notes[aclKeyOf(at, d.new)]; noted {
			lists[d] = list
		}
		return len(notes) > 0
	})
	return lists
}

// narrowed returns n with modes that, without the noted ACLs, give nobody more than those did. It returns n itself if no mode
// changes.
func (t *Tree) narrowed(n *node, at string, keep objectSink) (*node, error) {
	if len(t.acls) == 0 {
		return n, nil
	}
	if err := t.load(n); err != nil {
		return nil, err
	}
	narrow := &node{entry: n.entry, modified: n.modified}
	narrow.mode = t.acls[aclKeyOf(at, n.entry)].narrow(n.mode)
	for _, child := range n.children {
		below, err := t.narrowed(child, path.Join(at, child.name), keep)
		if err != nil {
			return nil, err
		}
		narrow.children = append(narrow.children, below)
	}
	switch {
	case !slices.Equal(narrow.children, n.children):
		return narrow, keep.listing(narrow)
	case narrow.mode != n.mode:
		return narrow, nil
	}
	return n, nil
}
