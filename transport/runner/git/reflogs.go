package git

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"agentsctl/domain/lazy"
)

// provenance is what a sandbox's repository remembers of where its commits came from.
type provenance struct {
	// made has the commits that a git command wrote here, new or as copies.
	made map[string]bool
	// fetched lists the tips that came from another repository.
	fetched []string
}

// makesCommit matches the message of a reflog's line if the command wrote the commit, and did not just move to it.
var makesCommit = lazy.Regexp(`^((commit( \([a-z-]+\))?|revert|cherry-pick|am|[^:]* \((pick|reword|edit|squash|fixup|continue|merge)\)):|[^:]*: Merge made by)`)

// provenance reads the reflogs of every ref and worktree. What cannot be read is left out.
func (b Branch) provenance() provenance {
	p := provenance{made: map[string]bool{}}
	top := os.DirFS(filepath.Join(b.Sandbox, ".git"))
	for _, start := range []string{"FETCH_HEAD", "logs", "worktrees"} {
		if info, err := fs.Lstat(top, start); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
			continue
		}
		_ = fs.WalkDir(top, start, func(name string, entry fs.DirEntry, _ error) error {
			isLog := strings.Contains("/"+name, "/logs/")
			if entry == nil || !entry.Type().IsRegular() || !isLog && entry.Name() != "FETCH_HEAD" {
				return nil
			}
			content, _ := fs.ReadFile(top, name)
			for line := range strings.Lines(string(content)) {
				p.note(line, isLog)
			}
			return nil
		})
	}
	return p
}

func (p *provenance) note(line string, ofReflog bool) {
	header, message, _ := strings.Cut(line, "\t")
	words := strings.Fields(header)
	switch {
	case !ofReflog:
		p.fetched = append(p.fetched, header)
	case len(words) < 2:
	case strings.HasPrefix(message, "fetch"):
		p.fetched = append(p.fetched, words[1])
	case makesCommit().MatchString(message) && !strings.HasSuffix(message, ": fast-forward\n"):
		p.made[words[1]] = true
	}
}
