package checkpoint

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"strings"
)

// node is an entry as a scan found it. The last scan's nodes are the stat cache.
type node struct {
	entry
	stamp    stamp
	children []*node // By name.

	// The rest is known only to the scan that made the node.
	excluded, special []string
	// sheltering says that something at or below this directory is excluded.
	sheltering bool
	// littered says the same of sockets, pipes and devices, which the hash does not cover.
	littered bool
}

// stamp changes whenever a file's content does. The zero stamp matches no file.
type stamp struct{ mtime, ctime, inode uint64 }

func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	i, found := slices.BinarySearchFunc(n.children, name, func(c *node, name string) int { return strings.Compare(c.name, name) })
	if !found {
		return nil
	}
	return n.children[i]
}

// The cache file is cacheMagic, the nodes depth first, and the hash of all that. It
// only saves work, so it is never synced, and one that fails its hash is not used.
const cacheMagic = "agentsctl stat cache 1\n"

func (n *node) append(to []byte) []byte {
	to = n.entry.append(to)
	for _, number := range [...]uint64{n.stamp.mtime, n.stamp.ctime, n.stamp.inode, uint64(len(n.children))} {
		to = binary.AppendUvarint(to, number)
	}
	for _, child := range n.children {
		to = child.append(to)
	}
	return to
}

func (d *decoder) node() *node {
	n := &node{entry: d.entry(), stamp: stamp{d.number(), d.number(), d.number()}}
	for left := d.number(); left > 0 && !d.failed; left-- {
		n.children = append(n.children, d.node())
	}
	return n
}

func saveCache(path string, root *node) {
	data := root.append([]byte(cacheMagic))
	sum := hashOf(data)
	// Truncating or replacing a file would make ext4 flush it.
	_ = os.Remove(path)
	_ = os.WriteFile(path, append(data, sum[:]...), 0o600)
}

func loadCache(path string) *node {
	data, _ := os.ReadFile(path)
	end := len(data) - len(hash{})
	if end < len(cacheMagic) || !bytes.HasPrefix(data, []byte(cacheMagic)) || hashOf(data[:end]) != hash(data[end:]) {
		return nil
	}
	d := decoder{data: data[len(cacheMagic):end]}
	if root := d.node(); !d.failed {
		return root
	}
	return nil
}
