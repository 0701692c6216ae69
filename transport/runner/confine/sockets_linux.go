package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// hideSockets hides the sockets in the directories that the run can only read, since a read-only mount does not stop a connection.
//
// The kernel's table has names as they were when they were bound, and ssh renames the socket of a shared connection. So whole
// directories are searched. The table also lacks the sockets of other network namespaces, such as rootless Docker's or one that a
// container is given. Those are looked for where services keep them.
func hideSockets(paths Paths, runtimeDir string) {
	dirs := map[string]bool{"/run": true, runtimeDir: true}
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		if _, name, bound := strings.Cut(strings.TrimSuffix(line, "\n"), " /"); bound {
			dirs[filepath.Dir("/"+name)] = true
			hideIfSocket(paths, resolve("/"+name)) // Its directory may not be one that can be listed.
		}
	}
	for dir := range dirs {
		dir = resolve(dir)
		if paths.at(dir) != Read {
			continue
		}
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if !entry.IsDir() { // A socket that is mounted over a file is listed as that file.
				hideIfSocket(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
}

func hideIfSocket(paths Paths, path string) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket && paths.at(path) == Read {
		paths[path] = Hidden
	}
}
