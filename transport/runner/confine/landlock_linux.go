package confine

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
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
	fd          int
	paths       Paths
	leastWithin map[string]Access
	level       Level
	handled     landlock.AccessFSSet
}

// restrict confines the calling thread, and so the program that it goes on to exec.
func restrict(paths Paths, level Level) error {
	config := presets[level.Landlock-1]
	config.HandledAccessNet = 0
	// Any directory can be listed. Tools look through the parents of their workspace, and a grant on a parent covers all that it holds.
	fd, flags, err := config.NewRulesetFD(landlock.PathAccess(ll.AccessFSReadDir, "/"))
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	r := ruleset{fd, paths, paths.leastWithin(), level, config.HandledAccessFS}
	for path, access := range paths {
		// With mounts, a writable directory is granted whole, so what it holds needs no rule in order to be read.
		if access == Hidden || access == Read && level.Namespaces && paths.at(filepath.Dir(path)) == Write {
			continue
		}
		if info, err := os.Lstat(path); err == nil {
			r.grant(path, info.Mode(), access)
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	// One ruleset must hold all the rules, or files could not be moved between the workspace's directories.
	return ll.LandlockRestrictSelf(fd, flags)
}

func (r *ruleset) grant(path string, mode fs.FileMode, access Access) {
	least, holdsListed := r.leastWithin[path]
	// Nothing can be created in a directory that is granted in parts. So if mounts protect its parts, a writable one is granted whole.
	whole := access == Write && r.level.Namespaces || !mode.IsDir() || !holdsListed || least >= access
	switch {
	case mode&fs.ModeSymlink != 0: // What it leads to has access of its own.
	case whole && path == tmp && holdsListed && least < access:
		// A read-only mount does not stop a connection to a socket in what the real /tmp holds. The run's own sockets need no grant.
		r.add(path, r.rights(mode, access)&^ll.AccessFSResolveUnix)
	case whole:
		r.add(path, r.rights(mode, access))
	default:
		entries, _ := os.ReadDir(path) // What cannot be listed is not granted.
		for _, entry := range entries {
			part := filepath.Join(path, entry.Name())
			if _, listed := r.paths[part]; !listed {
				r.grant(part, entry.Type(), access)
			}
		}
	}
}

// add leaves a path closed if no rule can be made for it, as for one that has gone or is another user's FUSE mount.
func (r *ruleset) add(path string, rights landlock.AccessFSSet) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	_ = ll.LandlockAddPathBeneathRule(r.fd, &ll.PathBeneathAttr{ParentFd: fd, AllowedAccess: uint64(rights)}, 0)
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
