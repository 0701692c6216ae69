package git

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/transport/runner/disk"
)

const (
	// hookFilesName is in .git, so that a rollback or a mirror takes it along with the files.
	hookFilesName = "agentsctl-hook-files"
	// wholeDirectory is how many files a hook puts in a new directory for all of that to count as the hook's, as node_modules does.
	wholeDirectory = 100
	// excludeHeading begins our lines in .git/info/exclude, and excludeEnding ends them.
	excludeHeading = "# Made by the project's hooks. agentsctl rewrites these lines.\n"
	excludeEnding  = "# End of what the hooks made.\n"
)

// hookFiles is what a project's hooks have done to set a workspace up, none of which is work.
type hookFiles struct {
	// Files maps each path to the blob that a hook left there; empty for one that it removed.
	Files map[checkpoint.Path]string `json:"files,omitempty"`
	// Directories each end in a slash.
	Directories []checkpoint.Path `json:"directories,omitempty"`
	// Work is what was uncommitted, and no hook's, when the last hook began.
	Work []checkpoint.Path `json:"work,omitempty"`
}

func readHookFiles(content []byte) (h hookFiles) {
	if json.Unmarshal(content, &h) != nil { // An agent can write it too.
		return hookFiles{}
	}
	return h
}

// directoryOf returns nothing for a path that is in none of the hooks'.
func (h hookFiles) directoryOf(at string) checkpoint.Path {
	for _, dir := range h.Directories {
		if strings.HasPrefix(at, string(dir)) {
			return dir
		}
	}
	return ""
}

// fromHook returns the name under which a path is held back, if only a hook has made it what it is.
func (s snapshot) fromHook(at string) checkpoint.Path {
	if blob, made := s.hookFiles.Files[checkpoint.Path(at)]; made && blob == s.blobOf(at) {
		return checkpoint.Path(at)
	}
	return s.hookFiles.directoryOf(at)
}

// NoteFiles is called before a hook that sets a workspace up, and again after it, to learn what it made.
func (b Branch) NoteFiles(ctx context.Context, afterHook bool) (err error) {
	dir, err := openGitDir(b.Sandbox)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.Close(), disk.RemoveAll(b.Scratch)) }()
	s, err := b.open(ctx)
	if err != nil {
		return err
	}
	paths, err := b.uncommitted(ctx, &s)
	if err != nil {
		return err
	}
	h := s.hookFiles
	if afterHook {
		h, err = s.attributeToHook(ctx, slices.DeleteFunc(paths, func(at checkpoint.Path) bool { return among(h.Work, at) }))
	} else {
		h.Work = paths
	}
	if err != nil {
		return err
	}
	text, err := json.Marshal(h)
	if err != nil {
		return err
	}
	if err := dir.write(hookFilesName, string(text)); err != nil || !afterHook {
		return err
	}
	// This keeps the files out of an agent's own `git add -A`.
	return dir.write("info/exclude", strings.TrimSpace(withoutHookFiles(dir.text("info/exclude")+"\n")+h.excludeLines()))
}

// uncommitted returns the paths that differ from HEAD, but for those that git ignores or a hook made.
func (b Branch) uncommitted(ctx context.Context, s *snapshot) ([]checkpoint.Path, error) {
	if err := b.adoptIndex(ctx, s); err != nil {
		return nil, err
	}
	if err := s.updateIndex(ctx, s.filtered.all(), "--assume-unchanged"); err != nil {
		return nil, err
	}
	if _, err := s.Run(ctx, "update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh"); err != nil {
		return nil, err
	}
	tracked, err := s.Run(ctx, "diff-index", "-z", "--name-only", "--ignore-submodules=all", cmp.Or(s.head, s.base))
	if err != nil {
		return nil, err
	}
	untracked, err := s.Run(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	paths := sortedPaths(strings.Join(append(slices.Collect(maps.Keys(s.filtered.changed)), tracked, untracked), "\x00"))
	return slices.DeleteFunc(paths, func(at checkpoint.Path) bool { return s.fromHook(string(at)) != "" }), err
}

func (s snapshot) attributeToHook(ctx context.Context, made []checkpoint.Path) (hookFiles, error) {
	h := s.hookFiles
	listed, err := s.Run(ctx, "ls-files", "-z", "--others", "--exclude-standard", "--directory")
	for _, dir := range sortedPaths(listed) {
		if strings.HasSuffix(string(dir), "/") && countUnder(made, dir) >= wholeDirectory && countUnder(h.Work, dir) == 0 {
			h.Directories = append(h.Directories, dir)
		}
	}
	if h.Files == nil {
		h.Files = map[checkpoint.Path]string{}
	}
	for _, at := range made {
		switch {
		case h.directoryOf(string(at)) != "":
		case strings.HasSuffix(string(at), "/"): // A repository.
			h.Directories = append(h.Directories, at)
		default:
			h.Files[at] = s.blobOf(string(at))
		}
	}
	return h, err
}

func countUnder(sorted []checkpoint.Path, dir checkpoint.Path) (count int) {
	first, _ := slices.BinarySearch(sorted, dir)
	for first+count < len(sorted) && strings.HasPrefix(string(sorted[first+count]), string(dir)) {
		count++
	}
	return count
}

func (h hookFiles) excludeLines() string {
	special := regexp.MustCompile(`[\\*?[ ]`)
	lines := []string{excludeHeading}
	for _, at := range slices.Concat(h.Directories, slices.Sorted(maps.Keys(h.Files))) {
		if !strings.ContainsAny(string(at), "\r\n") { // No pattern can name such a file.
			lines = append(lines, "/"+special.ReplaceAllString(string(at), `\$0`)+"\n")
		}
	}
	return strings.Join(append(lines, excludeEnding), "")
}

// withoutHookFiles takes our lines out of .git/info/exclude.
func withoutHookFiles(exclude string) string {
	before, ours, _ := strings.Cut(exclude, excludeHeading)
	_, after, _ := strings.Cut(ours, excludeEnding)
	return before + after
}
