package checkpoint

import (
	"io/fs"
	"path"
)

// With an access control list, the group bits of a mode are its mask: the most that anyone in the list may do.
// A tree holds no lists, so it gets a source's modes with what the group itself may do. Whatever a step then
// renames or copies is open to nobody new.
const groupBits = 0o070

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
