package git

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The modes in a tree that need care.
const (
	absentMode     = "000000"
	executableMode = "100755"
	// repositoryMode marks a commit of another repository.
	repositoryMode = "160000"
)

// entry is a path of a tree or an index.
type entry struct{ path, mode, object string }

func (e entry) isFile() bool { return strings.HasPrefix(e.mode, "100") }

// indexed is an entry with what git knew of its file when it last compared the two.
type indexed struct {
	entry
	// tag is that of `git ls-files -v`.
	tag               string
	unmerged          bool
	modified, changed time.Time
	size              uint32
}

func (g Git) readIndex(ctx context.Context) (entries []indexed, err error) {
	listed, err := g.Run(ctx, "ls-files", "-z", "-v", "--stage", "--debug")
	for err == nil && listed != "" {
		var e indexed
		var line, stage string
		var changed, modified [2]int64
		line, listed, _ = strings.Cut(listed, "\x00")
		line, e.path, _ = strings.Cut(line, "\t")
		// Five lines follow each path: ctime, mtime, dev and ino, uid and gid, size and flags.
		details := append(strings.SplitN(listed, "\n", 6), "", "", "", "", "")
		_, err = fmt.Sscanf(line+details[0]+details[1]+details[4], "%s %s %s %s ctime: %d:%d mtime: %d:%d size: %d",
			&e.tag, &e.mode, &e.object, &stage, &changed[0], &changed[1], &modified[0], &modified[1], &e.size)
		e.unmerged, e.changed, e.modified = stage != "0", time.Unix(changed[0], changed[1]), time.Unix(modified[0], modified[1])
		entries = append(entries, e)
		listed = details[5]
	}
	if err != nil {
		return nil, fmt.Errorf("reading git's index: %w", err)
	}
	return entries, nil
}

// untouched reports whether a file is as git last saw it. It compares exact times, whereas git compares only whole seconds. Git
// records a size of zero when it wants to read the file again.
func (e indexed) untouched(dir string) bool {
	name := filepath.Join(dir, e.path)
	info, err := os.Lstat(name)
	return err == nil && info.ModTime().Equal(e.modified) && (e.size == 0 || e.size == uint32(info.Size())) && lastChangedAt(name, e.changed)
}

// adoptIndex copies into the scratch repository what the steps staged, including files added by force. Index flags can hide
// changes, so it clears them, except on the files that a sparse checkout leaves out.
func (b Branch) adoptIndex(ctx context.Context, s *snapshot) error {
	written, err := b.copyIndex()
	if errors.Is(err, fs.ErrNotExist) {
		_, err = s.Run(ctx, "read-tree", cmp.Or(s.head, s.base))
	}
	if err != nil {
		return err
	}
	entries, err := s.readIndex(ctx)
	if err != nil {
		return err
	}
	if err := s.findFiltered(ctx, entries); err != nil {
		return err
	}
	sparse, _ := b.own().Run(ctx, "config", "--bool", "core.sparseCheckout")
	var doubtful []entry
	for _, e := range entries {
		switch leftOut := strings.EqualFold(e.tag, "S") && sparse == "true" && !exists(b.Sandbox, e.path); {
		case e.unmerged || leftOut:
		case e.tag == "H" && s.filtered.unchanged[e.path]:
		case e.tag != "H" || !e.modified.Before(written) || !e.untouched(b.Sandbox):
			doubtful = append(doubtful, e.entry)
		}
	}
	// An entry that is set anew has no flag and no times, so git reads its file.
	return s.setEntries(ctx, doubtful)
}

// copyIndex copies the sandbox's index, and returns when that was written. A file that is no older may have
// changed without git noticing.
func (b Branch) copyIndex() (written time.Time, err error) {
	own := filepath.Join(b.Sandbox, ".git")
	info, err := os.Stat(filepath.Join(own, "index"))
	if err != nil {
		return written, err
	}
	names, _ := fs.Glob(os.DirFS(own), "sharedindex.*")
	for _, name := range append(names, "index") {
		content, err := os.ReadFile(filepath.Join(own, name))
		if err == nil {
			err = os.WriteFile(filepath.Join(b.Scratch, name), content, 0o600)
		}
		if err != nil {
			return written, err
		}
	}
	return info.ModTime(), os.Chtimes(filepath.Join(b.Scratch, "index"), time.Time{}, info.ModTime())
}

// setEntries writes entries to the index. An entry whose mode is absentMode is removed.
func (g Git) setEntries(ctx context.Context, entries []entry) error {
	if len(entries) == 0 {
		return nil
	}
	var input strings.Builder
	for _, e := range entries {
		input.WriteString(e.mode + " " + e.object + "\t" + e.path + "\x00")
	}
	_, err := g.feed(ctx, input.String(), "update-index", "-z", "--index-info")
	return err
}

// updateIndex does nothing if there are no paths.
func (g Git) updateIndex(ctx context.Context, paths []string, options ...string) error {
	if len(paths) == 0 {
		return nil
	}
	_, err := g.feed(ctx, strings.Join(paths, "\x00"), append(append([]string{"update-index"}, options...), "-z", "--stdin")...)
	return err
}

// blobOf returns the name that a file or a link of the work tree would have in git if nothing
// converted it. It is empty for anything else.
func (s snapshot) blobOf(at string) string {
	sum, name := sha1.New(), filepath.Join(s.Dir, at)
	if len(s.base) == 2*sha256.Size {
		sum = sha256.New()
	}
	if target, err := os.Readlink(name); err == nil {
		fmt.Fprintf(sum, "blob %d\x00%s", len(target), target)
		return fmt.Sprintf("%x", sum.Sum(nil))
	}
	info, err := os.Lstat(name)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	fmt.Fprintf(sum, "blob %d\x00", info.Size())
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// blobsOf returns the name that git would give each regular file among some paths, and stores nothing.
func (g Git) blobsOf(ctx context.Context, paths []string) (map[string]string, error) {
	paths = slices.DeleteFunc(slices.Clone(paths), func(at string) bool {
		info, err := os.Lstat(filepath.Join(g.Dir, at))
		return err != nil || !info.Mode().IsRegular() || strings.ContainsAny(at, "\r\n") // Git reads one path a line.
	})
	blobs := map[string]string{}
	if len(paths) == 0 {
		return blobs, nil
	}
	listed, err := g.feed(ctx, "./"+strings.Join(paths, "\n./")+"\n", "hash-object", "--stdin-paths")
	for n, blob := range strings.Fields(listed) {
		blobs[paths[n]] = blob
	}
	return blobs, err
}
