package git

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/checkpoint"
	"agentsctl/transport/runner/disk"
)

const (
	// hookFilesName is in .git, so that a rollback or a mirror keeps it consistent with the files.
	hookFilesName = "agentsctl-hook-files"
	// beforeHookFile is in the Records directory. It lists the uncommitted paths that no hook had made when the last hook began.
	beforeHookFile = "before-hook"
	// manyFiles is how many files a hook must put in a new directory, such as node_modules, for it to be recorded as a whole.
	manyFiles = 100
	// excludeHeading begins our lines in .git/info/exclude, and excludeEnding ends them.
	excludeHeading = "# Made by the project's hooks. agentsctl rewrites these lines.\n"
	excludeEnding  = "# End of what the hooks made.\n"
)

// hookFiles records what a project's hooks did to set a workspace up. None of that counts as the agent's work. It includes
// ignored files, since an agent may change what git ignores.
type hookFiles struct {
	// Files maps each path to the blob of the content that a hook left there. The blob is empty for a file that a hook removed.
	Files map[checkpoint.Path]string `json:"files"`
	// Converted has the blob that git would store instead, where that differs, as with converted line endings.
	Converted map[checkpoint.Path]string `json:"converted"`
	// Directories each end in a slash. Those that are true count as a hook's whatever they hold,
	// and have no entries in Files: they are repositories, or git ignores them. See hookContents for what they held.
	Directories map[checkpoint.Path]bool `json:"directories"`
}

// readHookFiles reads the record, without the paths whose attribute says to push them anyway.
func (s snapshot) readHookFiles(ctx context.Context) (hookFiles, error) {
	// Ignore errors: there is no record until a hook has run, and an agent can corrupt it.
	var stored hookFiles
	content, _ := os.ReadFile(filepath.Join(s.Dir, ".git", hookFilesName))
	_ = json.Unmarshal(content, &stored)
	h := hookFiles{map[checkpoint.Path]string{}, map[checkpoint.Path]string{}, map[checkpoint.Path]bool{}}
	maps.Copy(h.Files, stored.Files)
	maps.Copy(h.Converted, stored.Converted)
	maps.Copy(h.Directories, stored.Directories)
	wanted, err := s.attribute(ctx, checkpoint.PushAttribute, texts(h.paths()))
	for at := range wanted {
		delete(h.Files, checkpoint.Path(at))
		delete(h.Converted, checkpoint.Path(at))
		delete(h.Directories, checkpoint.Path(at))
	}
	return h, err
}

func (h hookFiles) paths() []checkpoint.Path {
	return sorted(slices.AppendSeq(slices.Collect(maps.Keys(h.Files)), maps.Keys(h.Directories)))
}

// nameOf returns a path's directory, if that is one of the hooks', and otherwise the path.
func (h hookFiles) nameOf(at string) checkpoint.Path {
	for dir := range h.Directories {
		if strings.HasPrefix(at, string(dir)) {
			return dir
		}
	}
	return checkpoint.Path(at)
}

// fromHook returns the name under which a path is held back, or "" unless the path is just as a hook left it.
func (s snapshot) fromHook(at string) checkpoint.Path {
	name := s.hookFiles.nameOf(at)
	if blob, made := s.hookFiles.Files[checkpoint.Path(at)]; s.hookFiles.Directories[name] || made && blob == s.blobOf(at) {
		return name
	}
	return ""
}

// committedIn returns the hooks' files and directories that appear in changes.
func (h hookFiles) committedIn(changes []change) (made []checkpoint.Path) {
	within := map[checkpoint.Path]int{}
	for _, c := range changes {
		at, name := checkpoint.Path(c.path), h.nameOf(c.path)
		within[name]++
		// A few files that were added to such a directory by force are the agent's choice.
		if h.Files[at] == c.object || h.Converted[at] == c.object || h.Directories[name] && within[name] == manyFiles {
			made = append(made, name)
		}
	}
	return made
}

// NoteFiles is called before a hook that sets a workspace up, and again after it, to learn what it made.
func (b Branch) NoteFiles(ctx context.Context, afterHook bool) error {
	record := filepath.Join(b.Records, beforeHookFile)
	return b.withUncommitted(ctx, func(s snapshot, dir gitDir, now []checkpoint.Path) error {
		if !afterHook {
			enclosed, err := b.enclosed(ctx, s)
			if err != nil {
				return err
			}
			made := readHookContents(dir)
			enclosed = slices.DeleteFunc(enclosed, func(at checkpoint.Path) bool { return made.hasStamp(s, at) || made.hasContent(s, at) })
			return disk.Replace(record, []byte(strings.Join(texts(append(now, enclosed...)), "\x00")))
		}
		before, err := os.ReadFile(record)
		if err != nil {
			return err
		}
		return b.noteHookFiles(ctx, s, dir, sortedPaths(string(before)), now)
	})
}

// HasHookFiles reports whether the sandbox has a record of what hooks made, even an empty one.
func (b Branch) HasHookFiles() bool { return exists(b.Sandbox, filepath.Join(".git", hookFilesName)) }

// NoteUnchanged creates the record of hook files after the fact, given the changes since the hook that set the clone up. An
// uncommitted path counts as the hook's if neither the work tree nor a commit has changed it since.
func (b Branch) NoteUnchanged(ctx context.Context, since []checkpoint.Change) error {
	return b.withUncommitted(ctx, func(s snapshot, dir gitDir, now []checkpoint.Path) error {
		committed, err := s.Run(ctx, "diff-tree", "-r", "-z", "--name-only", s.base, cmp.Or(s.head, s.base))
		if err != nil {
			return err
		}
		changed, err := b.excluded(ctx, s, "--cached") // No checkpoint shows whether these have changed.
		if err != nil {
			return err
		}
		changed = append(changed, sortedPaths(committed)...)
		for _, change := range since {
			changed = append(changed, change.Path)
		}
		changed = sorted(changed)
		now = slices.DeleteFunc(now, func(at checkpoint.Path) bool {
			return strings.HasSuffix(string(at), "/") && countUnder(changed, at) > 0
		})
		return b.noteHookFiles(ctx, s, dir, changed, now)
	})
}

func (b Branch) withUncommitted(ctx context.Context, use func(snapshot, gitDir, []checkpoint.Path) error) (err error) {
	dir, err := openGitDir(b.Sandbox)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.Close(), disk.RemoveAll(b.Scratch)) }()
	s, err := b.open(ctx)
	if err != nil {
		return err
	}
	now, err := b.uncommitted(ctx, &s)
	if err != nil {
		return err
	}
	return use(s, dir, now)
}

// uncommitted returns the paths that differ from HEAD, but for those that a hook made.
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
	paths, err := s.differingFromHead(ctx)
	return slices.DeleteFunc(paths, func(at checkpoint.Path) bool { return s.fromHook(string(at)) != "" }), err
}

// differingFromHead needs the index that uncommitted prepares. It lists an untracked repository as one path, with a slash.
func (s snapshot) differingFromHead(ctx context.Context) ([]checkpoint.Path, error) {
	tracked, err := s.Run(ctx, "diff-index", "-z", "--name-only", "--ignore-submodules=all", cmp.Or(s.head, s.base))
	if err != nil {
		return nil, err
	}
	untracked, err := s.Run(ctx, "ls-files", "-z", "--others")
	return sortedPaths(strings.Join(append(slices.Collect(maps.Keys(s.filtered.changed)), tracked, untracked), "\x00")), err
}

func (b Branch) noteHookFiles(ctx context.Context, s snapshot, dir gitDir, before, now []checkpoint.Path) error {
	h, made := s.hookFiles, slices.DeleteFunc(now, func(at checkpoint.Path) bool { return among(before, at) })
	newDirs, err := s.Run(ctx, "ls-files", "-z", "--others", "--directory")
	if err != nil {
		return err
	}
	listed, err := s.Run(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	unignored := sortedPaths(listed)
	for _, at := range sortedPaths(newDirs) {
		if strings.HasSuffix(string(at), "/") && countUnder(made, at) >= manyFiles && countUnder(before, at) == 0 {
			h.Directories[at] = countUnder(unignored, at) == 0
		}
	}
	var files []checkpoint.Path
	for _, at := range made {
		switch {
		case h.Directories[h.nameOf(string(at))]:
		case strings.HasSuffix(string(at), "/"): // Only a repository is listed so.
			h.Directories[at] = true
		default:
			h.Files[at] = s.blobOf(string(at))
			files = append(files, at)
		}
	}
	converted, err := s.blobsOf(ctx, texts(files))
	if err != nil {
		return err
	}
	for at, blob := range converted {
		if blob != h.Files[checkpoint.Path(at)] {
			h.Converted[checkpoint.Path(at)] = blob
		}
	}
	if err := b.noteHookContents(ctx, s, dir, before); err != nil {
		return err
	}
	text, err := json.Marshal(h)
	if err != nil {
		return err
	}
	if err := dir.write(hookFilesName, string(text)); err != nil {
		return err
	}
	// This keeps the files out of an agent's own `git add -A`.
	return dir.write("info/exclude", strings.TrimSpace(withoutHookFiles(dir.text("info/exclude")+"\n")+h.excludeLines(unignored)))
}

func countUnder(sorted []checkpoint.Path, dir checkpoint.Path) (count int) {
	first, _ := slices.BinarySearch(sorted, dir)
	for first+count < len(sorted) && strings.HasPrefix(string(sorted[first+count]), string(dir)) {
		count++
	}
	return count
}

// excludeLines has a pattern for each of the hooks' paths that git does not ignore already.
func (h hookFiles) excludeLines(unignored []checkpoint.Path) string {
	special := regexp.MustCompile(`[\\*?[ ]`)
	var lines []string
	for _, at := range h.paths() {
		if name := string(h.nameOf(string(at))); among(unignored, at) && !strings.ContainsAny(name, "\r\n") { // No pattern can hold those.
			lines = append(lines, "/"+special.ReplaceAllString(name, `\$0`)+"\n")
		}
	}
	return excludeHeading + strings.Join(slices.Compact(lines), "") + excludeEnding
}

// withoutHookFiles takes our lines out of .git/info/exclude.
func withoutHookFiles(exclude string) string {
	before, ours, _ := strings.Cut(exclude, excludeHeading)
	_, after, _ := strings.Cut(ours, excludeEnding)
	return before + after
}
