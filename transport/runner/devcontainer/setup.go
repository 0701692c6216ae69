package devcontainer

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Setup is the part of a folder that decides what a start does on the host: devcontainer.json, and the files that it leads to.
// It leaves out what acts only inside the container, such as the scripts of hooks and what a build copies. It may hold secrets.
type Setup struct {
	Files map[string]SetupFile `json:"files,omitempty"`
	// Contexts are the directories that builds read.
	Contexts []string `json:"contexts,omitempty"`
	// Exposed has each path in the folder that is mounted, built from or written to, and the place that links take it to.
	Exposed map[string]string `json:"exposed,omitempty"`
	// Generated has the files that the initializeCommand changed, as it left them.
	Generated map[string]SetupFile `json:"generated,omitempty"`
}

// SetupFile is a file or a link.
type SetupFile struct {
	Content    []byte `json:"content,omitempty"`
	Executable bool   `json:"executable,omitempty"`
	Target     string `json:"target,omitempty"`
	// Unreadable is set for a file that is there but could not be read, and for a pipe or a device.
	Unreadable bool `json:"unreadable,omitempty"`
}

func (f SetupFile) equal(other SetupFile) bool {
	return bytes.Equal(f.Content, other.Content) && f.Executable == other.Executable && f.Target == other.Target && f.Unreadable == other.Unreadable
}

// differences returns the paths that the two do not have alike, in order.
func differences(a, b map[string]SetupFile) []string {
	paths := slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b)))
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(at string) bool { return alike(a, b, at) })
}

func alike(a, b map[string]SetupFile, at string) bool {
	inA, isInA := a[at]
	inB, isInB := b[at]
	return isInA == isInB && inA.equal(inB)
}

// ChangesIn returns the paths at which another setup differs from this one, other than by the initializeCommand.
// The lock file does not count, since the CLI writes it at each start.
func (s Setup) ChangesIn(now Setup) []string {
	return slices.DeleteFunc(differences(s.Files, now.Files), func(at string) bool {
		_, generated := s.Generated[at]
		return generated && alike(s.Generated, now.Files, at) || slices.Contains(lockNames, path.Base(at))
	})
}

// NoteGenerated records what the initializeCommand has done between two readings of the folder.
func (s *Setup) NoteGenerated(before, after Setup) {
	for _, at := range differences(before.Files, after.Files) {
		if made, exists := after.Files[at]; exists {
			if s.Generated == nil {
				s.Generated = map[string]SetupFile{}
			}
			s.Generated[at] = made
		}
	}
}

// CheckLinks fails if a path that a start uses has become a link to somewhere else on the host.
// An engine or a shell would follow it.
func (s Setup) CheckLinks(folder string) error {
	for _, at := range slices.Sorted(maps.Keys(s.Exposed)) {
		now, _ := follow(Folder(folder), at)
		if now != s.Exposed[at] && !isInside(now) {
			return fmt.Errorf("%s, which the start uses, has become a link to %s, outside its folder", at, now)
		}
	}
	return nil
}

func isInside(at string) bool { return filepath.IsLocal(filepath.FromSlash(at)) }

// follow resolves the links in a path, as far as they stay in the folder. It also returns those links.
func follow(files Files, at string) (resolved string, links map[string]string) {
	const mostLinks = 40
	links = map[string]string{}
	resolved, rest := ".", strings.Split(at, "/")
	for followed := 0; len(rest) > 0 && isInside(resolved); {
		next := path.Join(resolved, rest[0])
		rest = rest[1:]
		if !isInside(next) {
			resolved = next
			break
		}
		mode, target, err := files.Lstat(next)
		if err != nil || mode.Type() != fs.ModeSymlink || followed == mostLinks {
			resolved = next
			continue
		}
		followed++
		links[next] = target
		if path.IsAbs(target) {
			resolved = target
		} else {
			rest = append(strings.Split(target, "/"), rest...)
		}
	}
	return path.Join(append([]string{resolved}, rest...)...), links
}
