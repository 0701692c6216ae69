package readable

import (
	"strconv"
	"strings"

	"agentsctl/domain/checkpoint"
)

// PatchLine is the part that a line plays in a patch.
type PatchLine int

const (
	// Remark is a line about a file, such as its mode, or about a directory.
	Remark PatchLine = iota
	// Heading is a line that only says which file follows.
	Heading
	// HunkStart says where in a file the next lines are.
	HunkStart
	// AddedLine is a line that only the new file has.
	AddedLine
	// RemovedLine is a line that only the old file has.
	RemovedLine
	// SameLine is a line that both files have.
	SameLine
)

// FileStat is how much a patch changes one file.
type FileStat struct {
	Path        checkpoint.Path `json:"path"`
	RenamedFrom checkpoint.Path `json:"renamed_from,omitempty"`
	Added       int             `json:"added"`
	Removed     int             `json:"removed"`
	// Binary says that the file was not compared by line.
	Binary bool `json:"binary"`
}

// Name gives the file's path on one line, after its old path if it was renamed.
func (f FileStat) Name() string {
	if f.RenamedFrom != "" {
		return f.RenamedFrom.String() + " => " + f.Path.String()
	}
	return f.Path.String()
}

// PatchStat follows a patch in git's form, and counts what it changes.
type PatchStat struct {
	Files []FileStat
	// inHunk tells a removed line that begins with two dashes from a heading.
	inHunk bool
}

// Take reads the patch's next line, which is given without its newline.
func (p *PatchStat) Take(line string) PatchLine {
	if names, begins := strings.CutPrefix(line, "diff --git "); begins {
		// The line has the same name twice, except for a rename, whose names follow on lines of their own.
		at := checkpoint.Path(strings.TrimPrefix(string(unquoted(names[:len(names)/2])), "a/"))
		// A file that becomes a link is removed and then added, and counts once.
		if n := len(p.Files); n == 0 || p.Files[n-1].Path != at || p.Files[n-1].RenamedFrom != "" {
			p.Files = append(p.Files, FileStat{Path: at})
		}
		p.inHunk = false
		return Heading
	}
	if len(p.Files) == 0 || line == "" {
		return Remark
	}
	file := &p.Files[len(p.Files)-1]
	switch {
	case line[0] == '@':
		p.inHunk = true
		return HunkStart
	case !p.inHunk:
		return file.takeHeader(line)
	case line[0] == '+':
		file.Added++
		return AddedLine
	case line[0] == '-':
		file.Removed++
		return RemovedLine
	case line[0] == ' ':
		return SameLine
	}
	return Remark
}

func (f *FileStat) takeHeader(line string) PatchLine {
	if name, ok := strings.CutPrefix(line, "rename from "); ok {
		f.RenamedFrom = unquoted(name)
	}
	if name, ok := strings.CutPrefix(line, "rename to "); ok {
		f.Path = unquoted(name)
	}
	switch word, _, _ := strings.Cut(line, " "); word {
	case "---", "+++", "index":
		return Heading
	case "Binary", "GIT": // "Binary files a and b differ", or "GIT binary patch".
		f.Binary = true
	}
	return Remark
}

// unquoted undoes git's quoting of a name, which is C's.
func unquoted(name string) checkpoint.Path {
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return checkpoint.Path(plain)
	}
	return checkpoint.Path(name)
}
