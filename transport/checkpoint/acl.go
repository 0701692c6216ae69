package checkpoint

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
)

// When a file has an access control list (ACL), the group bits of its mode are the ACL's mask: the most that anyone in the ACL
// may do. A tree stores no ACLs, so for a source's file it stores the rights of the owning group in those bits instead. A file
// that a step then renames or copies is therefore open to nobody new.
const groupBits, otherBits = 0o070, 0o007

// acl is an access control list as Linux stores it. It is empty if a file has none.
type acl []byte

// The kinds of entry in a list.
const namedUser, ownGroup, namedGroup = 0x02, 0x04, 0x08

const aclHeaderSize, aclEntrySize = 4, 8

// entries returns the entries of some kinds. Each has its kind in two bytes, its rights in two, and an id in four.
func (list acl) entries(kinds ...uint16) (found [][]byte) {
	for at := aclHeaderSize; at+aclEntrySize <= len(list); at += aclEntrySize {
		if slices.Contains(kinds, binary.LittleEndian.Uint16(list[at:])) {
			found = append(found, list[at:at+aclEntrySize])
		}
	}
	return found
}

// least returns, as three bits, the rights that all entries of a kind give, within a mask.
func (list acl) least(kind uint16, mask uint32) uint32 {
	rights := uint32(otherBits)
	for _, e := range list.entries(kind) {
		rights &= uint32(binary.LittleEndian.Uint16(e[2:])) & mask
	}
	return rights
}

// sameEntries compares two lists, apart from what a file's mode sets.
func (list acl) sameEntries(other acl) bool {
	return slices.EqualFunc(list.entries(namedUser, ownGroup, namedGroup), other.entries(namedUser, ownGroup, namedGroup), bytes.Equal)
}

// groupEntry returns, as the bits of a mode, what a file's access control list gives its own group.
func groupEntry(name string) (bits uint32, listed bool) {
	list := aclAt(name)
	return list.least(ownGroup, otherBits) << 3, len(list) > 0
}

// narrow returns a mode that, without the ACL, gives nobody more rights than they have with the ACL. A user whom the ACL
// restricts may be in the file's group or among the others, so both sets of bits are narrowed.
func (list acl) narrow(mode uint32) uint32 {
	mask := mode & groupBits >> 3
	users := list.least(namedUser, mask)
	group, others := users&list.least(ownGroup, mask), users&list.least(namedGroup, mask)
	return mode & (^uint32(groupBits|otherBits) | group<<3 | others)
}

// narrowNew narrows the new modes in d, so that the mask of an ACL that a step set is not applied as group bits. It drops the
// changes in which nothing else differs.
func (d *delta) narrowNew(sandbox string) *delta {
	// If every file inherits an ACL from above the sandbox, that ACL is no reason to take rights from the source's files.
	inherited := len(defaultACL(filepath.Dir(sandbox))) > 0
	return d.without("", func(at string, d *delta) bool {
		if at == topName || d.new.kind != file && d.new.kind != directory {
			return false
		}
		mode := aclAt(filepath.Join(sandbox, at)).narrow(d.new.mode)
		if inherited && d.old.kind == d.new.kind {
			mode |= d.old.mode & d.new.mode
		}
		d.new.mode = mode
		return d.new == d.old
	})
}

// WithoutACL returns the mode that, with no access control list, gives a file's group exactly the rights that it has now.
func WithoutACL(name string, mode fs.FileMode) fs.FileMode {
	return mode&^fs.ModePerm | fs.FileMode(plainMode(name, uint32(mode.Perm())))
}

func plainMode(name string, mode uint32) uint32 {
	if mode&groupBits == 0 {
		return mode
	}
	if own, listed := groupEntry(name); listed {
		return mode & (own | ^uint32(groupBits))
	}
	return mode
}

// seeThroughACL corrects d.found.mode for a source's file that has an ACL, so that it can be compared with
// the modes in the trees.
func (d *delta) seeThroughACL(dir string) {
	if d.found.kind != file && d.found.kind != directory {
		return
	}
	own, listed := groupEntry(path.Join(dir, d.name))
	if !listed {
		return
	}
	masked := d.found.mode
	d.found.mode &= own | ^uint32(groupBits)
	same := func(e entry) bool { return e.kind == d.found.kind && (e.kind == directory || e.hash == d.found.hash) }
	switch {
	case same(d.old) && d.old.mode == d.found.mode:
	case same(d.old) && d.old.mode == masked: // The old tree was made without regard to ACLs.
		d.found.mode = masked
	case same(d.new) && (d.new.mode^masked)&^groupBits == 0 && d.new.mode&^masked == 0 && d.found.mode&^d.new.mode == 0:
		d.found.mode = d.new.mode // maskedMode turns the new mode into the mode that was found.
	}
}

// maskedMode returns the mode to set on a source's file when a tree gives it the mode wanted. If the file has an ACL, the mask
// changes only by as much as the group's own rights do, so that the users named in the ACL keep their rights.
func maskedMode(name string, has, wanted uint32) uint32 {
	own, listed := groupEntry(name)
	if !listed {
		return wanted
	}
	taken := has & own &^ wanted
	return wanted | has&groupBits&^taken
}
