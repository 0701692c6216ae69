package git

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// TrackedTimes returns each tracked file's modification time as git last saw it. The time is zero for a file
// that was staged or committed after since. If git fails, the map is nil. Git is never made to read a file,
// since that could run a filter that a step defined.
func (g Git) TrackedTimes(ctx context.Context, dir string, since time.Time) (tracked map[string]time.Time) {
	g = g.inRepository(dir)
	var listed string
	var group errgroup.Group
	group.Go(func() (err error) {
		// The log of HEAD has whole seconds, and some repositories keep none.
		for _, commit := range []string{fmt.Sprintf("HEAD@{%d}", since.Unix()-1), "HEAD"} {
			if listed, err = g.Run(ctx, "diff-index", "--cached", "-z", "--name-only", commit, "--"); err == nil {
				break
			}
		}
		return err
	})
	group.Go(func() error {
		index, err := g.Run(ctx, "ls-files", "-z", "--debug", "--recurse-submodules")
		tracked = indexTimes(index)
		return err
	})
	if group.Wait() != nil {
		return nil
	}
	for _, name := range fields(listed) {
		tracked[name] = time.Time{}
	}
	return tracked
}

// Untracked returns the files that git neither tracks nor ignores. If git fails, it returns none.
func (g Git) Untracked(ctx context.Context, dir string) []string {
	listed, _ := g.inRepository(dir).Run(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	return fields(listed)
}

// indexTimes reads only the times, since readIndex would take several times as long.
func indexTimes(listed string) map[string]time.Time {
	times := make(map[string]time.Time, strings.Count(listed, "\x00"))
	for listed != "" {
		name, details, _ := strings.Cut(listed, "\x00")
		_, details, _ = strings.Cut(details, "mtime: ")
		whole, details, _ := strings.Cut(details, ":")
		part, details, _ := strings.Cut(details, "\n")
		seconds, _ := strconv.ParseInt(whole, 10, 64) // A time that cannot be read makes its file count as edited.
		nanoseconds, _ := strconv.ParseInt(part, 10, 64)
		times[name] = time.Unix(seconds, nanoseconds)
		_, details, _ = strings.Cut(details, "flags: ")
		_, listed, _ = strings.Cut(details, "\n")
	}
	return times
}
