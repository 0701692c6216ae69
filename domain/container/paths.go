package container

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Paths ties a directory of the host's to where a container sees it.
type Paths struct{ Host, Folder string }

// In gives the container's names to the paths in a text, which may be one path alone.
func (p Paths) In(text string) string { return repath(text, p.Host, p.Folder) }

// Out undoes In.
func (p Paths) Out(text string) string { return repath(text, p.Folder, p.Host) }

// repath leaves alone a path that only holds from, such as /x/from, and a sibling such as from-2 or from.bak.
func repath(text, from, to string) string {
	from, to = strings.TrimRight(from, "/"), strings.TrimRight(to, "/")
	if from == "" || to == "" {
		return text
	}
	var mapped strings.Builder
	done := 0
	for at := 0; ; {
		found := strings.Index(text[at:], from)
		if found < 0 {
			return mapped.String() + text[done:]
		}
		start, end := at+found, at+found+len(from)
		if at = start + 1; beginsPath(text[:start]) && endsDirectory(text[end:]) {
			mapped.WriteString(text[done:start] + to)
			done, at = end, end
		}
	}
}

// inName takes in no letter of a script that is written without spaces, since a path may follow one directly.
func inName(c rune) bool {
	return (unicode.IsLetter(c) || unicode.IsDigit(c)) && !unicode.Is(unicode.Han, c) || strings.ContainsRune("_-+~@", c)
}

func beginsPath(before string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	return !inName(last) && last != '.' && last != '/' || strings.HasSuffix(before, "file://")
}

// endsDirectory takes a dot that no name goes on after for the end of a sentence.
func endsDirectory(after string) bool {
	next, _ := utf8.DecodeRuneInString(strings.TrimLeft(after, "."))
	leaves := after == "/.." || strings.HasPrefix(after, "/../")
	return !inName(next) && !leaves && (next != '/' || after[0] == '/')
}
