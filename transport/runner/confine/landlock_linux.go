package confine

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// presets has the library's configuration for each version, from 1.
var presets = []landlock.Config{
	landlock.V1, landlock.V2, landlock.V3, landlock.V4, landlock.V5, landlock.V6, landlock.V7, landlock.V8, landlock.V9, landlock.V10, landlock.V11,
}

const (
	readRights = ll.AccessFSExecute | ll.AccessFSReadFile
	// fileRights are all that apply to something other than a directory.
	fileRights   = readRights | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev | ll.AccessFSResolveUnix
	deviceRights = ll.AccessFSMakeChar | ll.AccessFSMakeBlock
)

// ruleset turns Paths into Landlock's rules, which can only grant. To leave out a part of a directory, it grants each of the other parts.
type ruleset struct {
	paths   Paths
	level   Level
	handled landlock.AccessFSSet
	rules   []landlock.Rule
}

func restrict(paths Paths, level Level) error {
	config := presets[level.Landlock-1]
	config.HandledAccessNet = 0
	// Any directory can be listed. Tools look through the parents of their workspace, and a grant on a parent covers all that it holds.
	r := ruleset{paths, level, config.HandledAccessFS, []landlock.Rule{landlock.PathAccess(ll.AccessFSReadDir, "/")}}
	for path, access := range paths {
		if info, err := os.Lstat(path); err == nil && access != Hidden {
			r.grant(path, info.Mode(), access)
		}
	}
	// One call must make all the restrictions, or files could not be moved between the workspace's directories.
	return config.Restrict(r.rules...)
}

func (r *ruleset) grant(path string, mode fs.FileMode, access Access) {
	// Nothing can be created in a directory that is granted in parts. So if mounts protect its parts, a writable one is granted whole.
	whole := access == Write && r.level.Namespaces || !mode.IsDir() || !r.paths.narrowsWithin(path, access)
	switch {
	case mode&fs.ModeSymlink != 0: // What it leads to has access of its own.
	case whole:
		r.rules = append(r.rules, landlock.PathAccess(r.rights(mode, access), path).IgnoreIfMissing())
	default:
		entries, _ := os.ReadDir(path) // What cannot be listed is not granted.
		for _, entry := range entries {
			part := filepath.Join(path, entry.Name())
			if _, listed := r.paths[part]; !listed && reachable(entry) {
				r.grant(part, entry.Type(), access)
			}
		}
	}
}

// reachable is false for an entry that a rule could not be made for, such as another user's FUSE mount.
func reachable(entry fs.DirEntry) bool {
	_, err := entry.Info()
	return err == nil
}

func (r *ruleset) rights(mode fs.FileMode, access Access) landlock.AccessFSSet {
	switch {
	case access == Read:
		return readRights
	case mode.IsDir():
		return r.handled &^ deviceRights
	default:
		return r.handled & fileRights
	}
}
