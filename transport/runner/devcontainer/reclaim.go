package devcontainer

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"agentsctl/transport/runner/disk"
)

const (
	reclaimLimit = 10 * time.Minute
	// maxNameBytes keeps the names for one helper within any system's limit on a command line.
	maxNameBytes = 96 << 10
)

// reclaimScript copies the owner from a directory of ours, since the host's user may have other ids inside a container.
const reclaimScript = `options=$1; shift
owner() { echo "$3:$4"; }
chown "$options" "$(owner $(ls -nd /agentsctl/reference))" "$@"`

// Reclaim asks for the files that containers wrote in a folder, as other users, to be made this user's.
type Reclaim struct {
	Folder string
	// Image has a shell, ls and chown.
	Image string
	// Reference is an empty directory of this user's.
	Reference string
	// RootsOnly reclaims only root's files. Another user, such as a running database, would lose access to its files.
	RootsOnly bool
	// Since skips the files that have not changed since then. In a user's directory, our containers did not write those.
	Since time.Time
}

// Foreign lists the files that a Reclaim covers, by paths relative to its folder.
type Foreign struct {
	// trees are covered with all that is under them, and entries only by themselves.
	trees, entries []string
}

// Any reports whether there is something to do.
func (f Foreign) Any() bool { return len(f.trees)+len(f.entries) > 0 }

// Find lists the files to reclaim. It changes nothing, and needs no engine.
func (r Reclaim) Find() (found Foreign) {
	if info, err := os.Lstat(r.Folder); err == nil && r.walk(".", info, &found) {
		found.trees = append(found.trees, ".")
	}
	return found
}

// walk reports whether all of a tree is to be reclaimed. If only parts of it are, walk adds those parts to found.
func (r Reclaim) walk(name string, info fs.FileInfo, found *Foreign) (whole bool) {
	owner, changed := disk.Owner(info)
	covered := owner != os.Geteuid() && (owner == 0 || !r.RootsOnly) && !changed.Before(r.Since)
	if !info.IsDir() {
		return covered
	}
	whole = covered
	var trees []string
	entries, _ := os.ReadDir(filepath.Join(r.Folder, name)) // Unreadable contents are reclaimed along with their directory.
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			continue
		}
		if child := path.Join(name, entry.Name()); r.walk(child, info, found) {
			trees = append(trees, child)
		} else {
			whole = false
		}
	}
	if whole {
		return true
	}
	found.trees = append(found.trees, trees...)
	if covered {
		found.entries = append(found.entries, name)
	}
	return false
}

// Reclaim changes the files' owner from a short-lived container, which sees only the folder and has no network. So the folder's
// own containers need not be running, or even exist.
func (e Engine) Reclaim(ctx context.Context, r Reclaim, found Foreign) error {
	const inside = "/agentsctl/folder"
	helper := []string{
		"run", "--rm", "--pull=never", "--network=none", "--user=0", "--security-opt=label=disable", "--entrypoint=" + shell,
		"--mount", bindOption(r.Folder, inside), "--mount", bindOption(r.Reference, "/agentsctl/reference"),
		r.Image, "-c", reclaimScript, scriptName,
	}
	for options, names := range map[string][]string{"-hR": found.trees, "-h": found.entries} {
		for len(names) > 0 {
			args := append(slices.Clone(helper), options)
			for size := 0; len(names) > 0 && size < maxNameBytes; names = names[1:] {
				args = append(args, path.Join(inside, names[0]))
				size += len(args[len(args)-1])
			}
			if _, err := e.run(ctx, reclaimLimit, args...); err != nil {
				return fmt.Errorf("a container wrote files in %s as another user, and they could not be taken back: %w; "+
					"on the terminal, run `sudo chown -hR %d %[1]s`", r.Folder, err, os.Geteuid())
			}
		}
	}
	return nil
}
