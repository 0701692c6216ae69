// Package checkpoint keeps workspaces in a content-addressed store, restores them,
// and applies their changes to a source. It never uses the project's git.
//
// An object is named by the BLAKE3 hash of its bytes. A file's content, or a
// directory's listing, is one object if it is short, and otherwise an object that
// lists its chunks. A checkpoint adds at most one pack, which holds the objects that
// the store lacked and is durable, and pinned, before Save returns.
//
// A restore and an apply are the same thing: the difference between two stored trees
// (delta.go) is checked against a directory (survey.go) and made in it (rewrite.go).
//
// A tree holds no owners, times, extended attributes or hard links. A file that is replaced
// hands on its owner and attributes, and times travel beside a tree (times.go). Access
// control lists are noted beside it too (aclnotes.go).
package checkpoint

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/zeebo/blake3"
)

type hash [32]byte

func hashOf(data []byte) hash { return blake3.Sum256(data) }

func (h hash) String() string { return hex.EncodeToString(h[:]) }

func parseHash(text string) (hash, error) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != len(hash{}) {
		return hash{}, fmt.Errorf("%q is not the hash of a tree", text)
	}
	return hash(raw), nil
}

type kind byte

const (
	absent    kind = 0
	file      kind = 'f'
	directory kind = 'd'
	symlink   kind = 'l'
	// special is a socket, a pipe or a device. Like absent, it is in no tree.
	special kind = 's'
)

// entry is one name in a directory. Equal entries have equal content, all the way down.
type entry struct {
	name string
	kind kind
	// mode holds the permission bits, with setuid, setgid and sticky.
	mode uint32
	size int64
	hash hash
	// target is set only for a symlink. A symlink has no mode, size or hash.
	target string
}

// matches compares two entries apart from their names. Any two directories match, whatever their contents and modes.
func (e entry) matches(other entry) bool {
	e.name = other.name
	return e == other || e.kind == directory && other.kind == directory
}

// rootName is the name of the only entry in a checkpoint's top object. That entry exists to store the mode of
// the workspace itself.
const rootName = "root"

func appendText(to []byte, text string) []byte {
	return append(binary.AppendUvarint(to, uint64(len(text))), text...)
}

func (e entry) append(to []byte) []byte {
	to = appendText(append(to, byte(e.kind)), e.name)
	if e.kind == symlink {
		return appendText(to, e.target)
	}
	to = binary.AppendUvarint(binary.AppendUvarint(to, uint64(e.mode)), uint64(e.size))
	return append(to, e.hash[:]...)
}

var errMalformed = errors.New("malformed")

// decoder reads what the append functions wrote. After a failure it yields zeros.
type decoder struct {
	data   []byte
	failed bool
}

func (d *decoder) take(n uint64) []byte {
	d.failed = d.failed || n > uint64(len(d.data))
	if d.failed {
		return make([]byte, len(hash{}))
	}
	taken := d.data[:n]
	d.data = d.data[n:]
	return taken
}

func (d *decoder) number() uint64 {
	value, n := binary.Uvarint(d.data)
	d.failed = d.failed || n <= 0
	if d.failed {
		return 0
	}
	d.data = d.data[n:]
	return value
}

func (d *decoder) text() string { return string(d.take(d.number())) }

func (d *decoder) entry() entry {
	e := entry{kind: kind(d.take(1)[0]), name: d.text()}
	switch e.kind {
	case symlink:
		e.target = d.text()
	case file, directory:
		e.mode, e.size, e.hash = uint32(d.number()), int64(d.number()), hash(d.take(uint64(len(e.hash))))
	default:
		d.failed = true
	}
	return e
}

// decodeTree refuses any name that could lead a restore out of its directory.
func decodeTree(data []byte) ([]*node, error) {
	var entries []*node
	for d := (decoder{data: data}); len(d.data) > 0; {
		e := d.entry()
		if d.failed || e.name == "" || e.name == "." || e.name == ".." || strings.ContainsAny(e.name, "/\x00") ||
			len(entries) > 0 && entries[len(entries)-1].name >= e.name {
			return nil, errMalformed
		}
		entries = append(entries, &node{entry: e})
	}
	return entries, nil
}
