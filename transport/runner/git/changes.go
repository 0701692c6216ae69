package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
)

// change is one path that differs between two trees. For a merge, old is the first parent's.
type change struct {
	entry
	old entry
}

func (c change) added() bool { return c.old.mode == absentMode }

// changes runs a command that prints git's raw diff format.
func (g Git) changes(ctx context.Context, input, command string, args ...string) (found []change, err error) {
	listed, err := g.feed(ctx, input, slices.Concat([]string{command, "--raw", "-r", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none"}, args)...)
	if err != nil {
		return nil, err
	}
	for pair := range slices.Chunk(fields(listed), 2) {
		// There is a mode for each side, then an object for each, then a status.
		words := strings.Fields(strings.TrimLeft(pair[0], ":"))
		sides := len(words) / 2
		found = append(found, change{entry{pair[1], words[sides-1], words[2*sides-1]}, entry{pair[1], words[0], words[sides]}})
	}
	return found, nil
}

// changesOf returns the changes that each of the commits made. For a merge, those are the changes that none of its parents had.
func (g Git) changesOf(ctx context.Context, commits ...string) ([]change, error) {
	if len(commits) == 0 {
		return nil, nil
	}
	return g.changes(ctx, strings.Join(commits, "\n")+"\n", "diff-tree", "--stdin", "--root", "--no-commit-id", "-c")
}

// differing returns the paths at which two trees differ, sorted.
func (g Git) differing(ctx context.Context, from, to string, options ...string) ([]checkpoint.Path, error) {
	listed, err := g.Run(ctx, slices.Concat([]string{"diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none"}, options, []string{from, to})...)
	return sortedPaths(listed), err
}

// blobStart is how many bytes of each file readBlobs passes on.
const blobStart = 256 << 10

// readBlobs calls use with the start of each entry's content.
func (g Git) readBlobs(ctx context.Context, entries []entry, use func(entry, []byte)) error {
	if len(entries) == 0 {
		return nil
	}
	var names strings.Builder
	for _, e := range entries {
		names.WriteString(e.object + "\n")
	}
	from, to := io.Pipe()
	defer from.Close()
	go func() { to.CloseWithError(g.stream(ctx, names.String(), to, "cat-file", "--batch=%(objectsize)")) }()
	blobs := bufio.NewReader(from)
	for _, e := range entries {
		var size int
		if _, err := fmt.Fscanln(blobs, &size); err != nil {
			return fmt.Errorf("reading %s from git: %w", checkpoint.Path(e.path), err)
		}
		start := make([]byte, min(size, blobStart))
		_, readErr := io.ReadFull(blobs, start)
		_, skipErr := blobs.Discard(size - len(start) + len("\n"))
		if err := errors.Join(readErr, skipErr); err != nil {
			return err
		}
		use(e, start)
	}
	_, err := io.Copy(io.Discard, blobs) // This waits for git to end.
	return err
}

func sortedPaths(listed string) (paths []checkpoint.Path) {
	for _, at := range fields(listed) {
		paths = append(paths, checkpoint.Path(at))
	}
	return sorted(paths)
}

func sorted(paths []checkpoint.Path) []checkpoint.Path {
	slices.Sort(paths)
	return slices.Compact(paths)
}

func among(sorted []checkpoint.Path, at checkpoint.Path) bool {
	_, ok := slices.BinarySearch(sorted, at)
	return ok
}

func texts(paths []checkpoint.Path) (list []string) {
	for _, at := range paths {
		list = append(list, string(at))
	}
	return list
}
