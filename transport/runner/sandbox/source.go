package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/transport/checkpoint"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/git"
)

// onDisk is a source, less the directories that hold agentsctl's own data.
type onDisk struct {
	top string
	own []string
}

func (d onDisk) List(dir string) (entries []checkpoint.Entry, err error) {
	dir = filepath.Join(d.top, dir)
	listed, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("%w; make it readable, or name it in `copy.exclude`", err)
	}
	for _, found := range listed {
		entry := checkpoint.Entry{Name: found.Name(), Type: found.Type()}
		if isLink(found) {
			entry.Type = fs.ModeSymlink
		}
		if isLink(found) || !slices.Contains(d.own, filepath.Join(dir, entry.Name)) {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

func (d onDisk) Read(file string) ([]byte, error) { return os.ReadFile(filepath.Join(d.top, file)) }

// Select decides how a copy of a source is to differ from it. The path must have no link in it.
func (m Maker) Select(ctx context.Context, source string) (Selection, error) {
	from := onDisk{top: source}
	for _, own := range m.Omit {
		from.own = append(from.own, resolve("/", own))
	}
	s := newSelector(from, m.Rules)
	s.leaves, s.ofSource = m.ForAnotherMachine, true
	s.rulesOf = func(dir string) (git.Rules, error) {
		return git.Git{Env: m.Env}.RulesOf(ctx, filepath.Join(source, dir))
	}
	return s.run()
}

// OnlyOmits reports whether a copy of source needs no change other than leaving paths out.
func (s Selection) OnlyOmits(source string) bool {
	return len(s.missing) == 0 && !slices.ContainsFunc(s.links, func(link trackable) bool {
		_, changes := newTarget(source, link.at, source)
		return changes
	})
}

// newTarget returns the target for the copy of a link, and whether it must change. final is the path that the
// copy of source will have.
func newTarget(source, at, final string) (string, bool) {
	info, errInfo := os.Lstat(filepath.Join(source, at))
	written, errLink := os.Readlink(filepath.Join(source, at))
	if errInfo != nil || errLink != nil {
		return "", false
	}
	written, isJunction := strings.CutPrefix(disk.LinkTarget(written, info), checkpoint.JunctionPrefix)
	target, changes := checkpoint.Relink(source, at, written)
	if isJunction { // It stays a junction, since not every user may make a symlink.
		target = checkpoint.JunctionPrefix + filepath.Join(final, filepath.Dir(at), target)
	}
	return target, changes
}

// adapt redirects the copy's links and hooks that lead into the source, so that they lead into the copy. It also keeps git in the
// copy from reporting those links, or the tracked files that were excluded, as changes.
func (m Maker) adapt(ctx context.Context, source, dir string, s Selection) error {
	missing, altered := map[string][]string{}, map[string][]string{}
	repositories := map[string]bool{}
	for _, file := range s.missing {
		repositories[file.repository.dir] = true
		missing[file.repository.dir] = append(missing[file.repository.dir], from(file.repository.dir, file.at))
	}
	for _, link := range s.links {
		target, changes := newTarget(source, link.at, cmp.Or(m.Final, dir))
		if !changes {
			continue
		}
		if err := retarget(filepath.Join(dir, link.at), target); err != nil {
			return fmt.Errorf("pointing the copy of %s away from the source: %w", link.at, err)
		}
		for _, file := range link.repository.trackedWithin(link.at) {
			in := file.repository.dir
			altered[in] = append(altered[in], from(in, link.at))
			repositories[in] = true
		}
	}
	for repository := range repositories {
		at := filepath.Join(dir, repository)
		if _, err := os.Lstat(filepath.Join(at, ".git")); err != nil { // It was excluded, or lies above the source.
			continue
		}
		// This fails if the index is locked or in the middle of a merge. `git status` then shows these paths,
		// but no apply depends on that.
		_ = git.Git{Env: m.Env}.AssumeUnchanged(ctx, at, missing[repository], altered[repository])
	}
	for _, repository := range s.repositories {
		if err := (git.Git{Env: m.Env}).KeepHooksWithin(ctx, source, dir, repository); err != nil {
			return fmt.Errorf("pointing core.hooksPath of the copy of %s away from the source: %w; make it a relative path", filepath.Join(source, repository), err)
		}
	}
	return ctx.Err()
}

// retarget replaces a link's target. It also works in a read-only directory.
func retarget(link, target string) error {
	dir, err := os.OpenRoot(filepath.Dir(link))
	if err != nil {
		return err
	}
	defer dir.Close()
	info, err := dir.Stat(".")
	if err != nil {
		return err
	}
	const ownerWrites = 0o200
	if err := os.Chmod(dir.Name(), info.Mode()|ownerWrites); err != nil {
		return err
	}
	if err := dir.Remove(filepath.Base(link)); err != nil {
		return err
	}
	if err := disk.MakeLink(dir, filepath.Base(link), target); err != nil {
		return err
	}
	return os.Chmod(dir.Name(), info.Mode())
}
