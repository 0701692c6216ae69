package container

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Paths maps a directory on the host to the path at which a container sees it.
type Paths struct{ Host, Folder string }

// In rewrites the host's paths in a text to the container's paths. The text may be a single path.
func (p Paths) In(text string) string { return Mounts{p}.In(text) }

// Out undoes In.
func (p Paths) Out(text string) string { return Paths{Host: p.Folder, Folder: p.Host}.In(text) }

// Mounts are several directories that one container sees.
type Mounts []Paths

// In is Paths.In for several mounts. Each path is mapped by the deepest directory that contains it. It leaves alone a path that
// only has a directory's name in it, such as /x/dir, and a sibling such as /dir-2 or /dir.bak.
func (m Mounts) In(text string) string {
	var mapped strings.Builder
	done := 0
	for at := 0; at < len(text); at++ {
		var deepest Paths
		for _, p := range m {
			p = Paths{strings.TrimRight(p.Host, "/"), strings.TrimRight(p.Folder, "/")}
			after, found := strings.CutPrefix(text[at:], p.Host)
			if found && len(p.Host) > len(deepest.Host) && p.Folder != "" && beginsPath(text[:at]) && endsDirectory(after) {
				deepest = p
			}
		}
		if deepest.Host != "" {
			mapped.WriteString(text[done:at] + deepest.Folder)
			done = at + len(deepest.Host)
			at = done - 1
		}
	}
	return mapped.String() + text[done:]
}

// inName reports whether a character can be part of a file's name. Han characters do not count: Chinese is written without
// spaces, so a path may follow one directly.
func inName(c rune) bool {
	return (unicode.IsLetter(c) || unicode.IsDigit(c)) && !unicode.Is(unicode.Han, c) || strings.ContainsRune("_-+~@", c)
}

func beginsPath(before string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	return !inName(last) && last != '.' && last != '/' || strings.HasSuffix(before, "file://")
}

// endsDirectory reports whether a directory's name ends where after begins. A dot with no name after it counts as the end of a
// sentence.
func endsDirectory(after string) bool {
	next, _ := utf8.DecodeRuneInString(strings.TrimLeft(after, "."))
	leaves := after == "/.." || strings.HasPrefix(after, "/../")
	return !inName(next) && !leaves && (next != '/' || after[0] == '/')
}
