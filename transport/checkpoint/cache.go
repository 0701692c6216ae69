package checkpoint

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"strings"
	"sync"
)

// node is an entry and everything below it. A node from a scan has all its children, and the last scan's nodes are the stat
// cache. The children of a node from the store are read on demand.
type node struct {
	entry
	stamp    stamp
	children []*node // Sorted by name.
	// modified is in nanoseconds since 1970. It is set only by a scan, and by Tree.setTimes.
	modified int64

	// unstorable names the entries of this directory that a tree cannot hold: sockets, pipes, devices, and
	// names that Windows' own programs cannot use.
	unstorable []string
}

// stamp changes whenever a file's content does. The zero stamp matches no file.
type stamp struct{ mtime, ctime, inode uint64 }

// nothing stands for a path that does not exist.
var nothing = &node{}

func byName(n *node, name string) int { return strings.Compare(n.name, name) }

func named(nodes []*node, name string) *node {
	if i, found := slices.BinarySearchFunc(nodes, name, byName); found {
		return nodes[i]
	}
	return nothing
}

// The cache file holds cacheMagic, the nodes depth first, and the hash of both. The cache only saves work, so the file is never
// synced, and it is ignored if the hash does not match.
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
		return nothing
	}
	d := decoder{data: data[len(cacheMagic):end]}
	if root := d.node(); !d.failed {
		return root
	}
	return nothing
}

const (
	// The costs of opening a file and of saving a name in the cache, each as an equivalent number of bytes read.
	costOfOpening = 16 << 10
	costOfSaving  = 256
	// maxRemembered bounds the names that caches holds, at about 200 bytes each.
	maxRemembered = 200_000
)

// cache is a workspace's last scan.
type cache struct {
	path  string
	root  *node
	names int64
	// unsaved is how many bytes a scan would have to read again if it had only the cache file.
	unsaved int64
}

// caches keeps the most recently used caches in memory. Each stamp is checked against its file, so it does not matter if another
// process has scanned since.
type caches struct {
	mu     sync.Mutex
	recent []cache
}

func (cs *caches) take(path string) cache {
	cs.mu.Lock()
	i := slices.IndexFunc(cs.recent, func(c cache) bool { return c.path == path })
	if i < 0 {
		cs.mu.Unlock()
		return cache{path: path, root: loadCache(path)}
	}
	defer cs.mu.Unlock()
	c := cs.recent[i]
	cs.recent = slices.Delete(cs.recent, i, i+1)
	return c
}

// keep returns c to the caches in memory. It writes the cache file only when that would save more work than it costs.
func (cs *caches) keep(c cache) {
	if c.unsaved > c.names*costOfSaving {
		saveCache(c.path, c.root)
		c.unsaved = 0
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.recent = slices.Insert(cs.recent, 0, c)
	names := int64(0)
	for i, c := range cs.recent {
		names += max(c.names, maxRemembered/100)
		if names > maxRemembered && i > 0 {
			cs.recent = slices.Delete(cs.recent, i, len(cs.recent))
			break
		}
	}
}
