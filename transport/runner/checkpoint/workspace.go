package checkpoint

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	record "agentsctl/domain/checkpoint"
)

// maxSkipped bounds the report on sockets and devices.
const maxSkipped = 10

// Workspace is a directory that is checkpointed. The caller lets one operation at a
// time use it.
type Workspace struct {
	Store *Store
	Dir   string
	// Scratch is a directory of this workspace's own, outside it, on the store's disk.
	Scratch string
	Policy  record.Policy
}

// Save stores the workspace as it is, and changes nothing in it.
func (w Workspace) Save(ctx context.Context) (record.Content, error) {
	pack := &packWriter{store: w.Store, path: filepath.Join(w.Scratch, "pack.tmp"), taken: map[hash]bool{}}
	defer pack.close()
	root, err := w.scan(ctx, pack)
	if err != nil {
		return record.Content{}, err
	}
	top := root.entry.append(nil)
	if err := pack.put(hashOf(top), top); err != nil {
		return record.Content{}, err
	}
	if err := pack.commit(); err != nil {
		return record.Content{}, err
	}
	content := record.Content{Tree: hashOf(top).String()}
	root.tally("", &content)
	return content, nil
}

// scan may cache hashes whose objects never reach the store, which is why a scan
// that keeps contents asks the store as well as the cache.
func (w Workspace) scan(ctx context.Context, pack *packWriter) (*node, error) {
	began, err := w.now()
	if err != nil {
		return nil, err
	}
	s := &scan{
		ctx: ctx, root: w.Dir, exclude: parseExclusions(w.Policy.Exclude),
		pack: pack, contents: pack != nil && !w.Policy.Off, began: began,
	}
	cache := filepath.Join(w.Scratch, "cache")
	root, stale, err := s.run(loadCache(cache))
	if stale {
		saveCache(cache, root)
	}
	return root, err
}

// now reads the file system's clock, which is coarser than the process's and, on a
// network disk, another machine's.
func (w Workspace) now() (uint64, error) {
	var stat unix.Stat_t
	err := unix.Utimes(w.Scratch, nil)
	if err == nil {
		err = unix.Stat(w.Scratch, &stat)
	}
	return uint64(stat.Ctim.Nano()), os.NewSyscallError("touch "+w.Scratch, err)
}

func (n *node) tally(rel string, content *record.Content) {
	for _, name := range n.special {
		if len(content.Skipped) < maxSkipped {
			content.Skipped = append(content.Skipped, strconv.Quote(path.Join(rel, name)))
		}
	}
	for _, child := range n.children {
		if child.kind == directory {
			child.tally(path.Join(rel, child.name), content)
		} else {
			content.Files++
			content.Bytes += child.size
		}
	}
}
