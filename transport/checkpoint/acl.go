package checkpoint

import (
	"encoding/binary"
	"io/fs"
	"path"
	"path/filepath"
)

// With an access control list, the group bits of a mode are its mask: the most that anyone in the list may do.
// A tree holds no lists, so it gets a source's modes with what the group itself may do. Whatever a step then
// renames or copies is open to nobody new.
const groupBits, otherBits = 0o070, 0o007

// acl is an access control list as Linux stores it. It is empty if a file has none.
type acl []byte

// The kinds of entry in a list.
const namedUser, ownGroup, namedGroup = 0x02, 0x04, 0x08

// least returns, as three bits, the rights that all entries of a kind give, within a mask.
func (list acl) least(kind uint16, mask uint32) uint32 {
	const headerSize, entrySize = 4, 8
	rights := uint32(otherBits)
	for at := headerSize; at+entrySize <= len(list); at += entrySize {
		if binary.LittleEndian.Uint16(list[at:]) == kind {
			rights &= uint32(binary.LittleEndian.Uint16(list[at+2:])) & mask
		}
	}
	return rights
}

// groupEntry returns, as the bits of a mode, what a file's access control list gives its own group.
func groupEntry(name string) (bits uint32, listed bool) {
	list := aclAt(name)
	return list.least(ownGroup, otherBits) << 3, len(list) > 0
}

// narrow returns a mode that, without the list, gives nobody more than they have with it.
// A user whom the list holds back may be in the file's group, or among the others.
func (list acl) narrow(mode uint32) uint32 {
	mask := mode & groupBits >> 3
	users := list.least(namedUser, mask)
	group, others := users&list.least(ownGroup, mask), users&list.least(namedGroup, mask)
	return mode & (^uint32(groupBits|otherBits) | group<<3 | others)
}

// narrowNew keeps the mask of a list that a step set from being applied as group bits. It drops the changes that were only that.
func (d *delta) narrowNew(sandbox string) *delta {
	// Where every file gets a list from above the sandbox, that is no reason to take rights from the source's.
	inherited := handsDownACL(filepath.Dir(sandbox))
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

// WithoutACL returns the mode that gives a file's group as much as it has, and no more, with no access control list.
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

// seeThroughACL gives what was found in a source the mode by which the trees know it.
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
	case same(d.old) && d.old.mode == masked: // As in a tree that was made with no regard to lists.
		d.found.mode = masked
	case same(d.new) && (d.new.mode^masked)&^groupBits == 0 && d.new.mode&^masked == 0 && d.found.mode&^d.new.mode == 0:
		d.found.mode = d.new.mode // It is what maskedMode makes of that.
	}
}

// maskedMode returns the mode to set on a file in a source for it to have one from a tree. If it has a list, the mask
// changes by as much as the group bits do, so that those whom the list names keep their rights.
func maskedMode(name string, has, wanted uint32) uint32 {
	own, listed := groupEntry(name)
	if !listed {
		return wanted
	}
	taken := has & own &^ wanted
	return wanted | has&groupBits&^taken
}
