package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"agentsctl/domain/checkpoint"
	"agentsctl/transport/runner/disk"
)

// snapshot is the sandbox as git objects.
type snapshot struct {
	Git
	// online is the same repository, for the commands that reach the remote.
	online Git
	// base is a tree or a commit. head is empty if there is no commit to build on.
	base, head, tree string
	// shared lists further commits that the remote has, whose content needs no check.
	shared []string
	// submodules maps the path of each checked-out submodule to the commit that was staged for it.
	submodules map[string]string
	// merged lists the commits that an unfinished merge brings in.
	merged    []string
	scratch   string
	settings  settings
	hookFiles hookFiles
	filtered  filtered
	held      checkpoint.Held
	// untracked has the files that git did not know of, and that a capture has added.
	untracked []string
	// copied is nil for a clone.
	copied *Copied

	url string
	// These are set by a fetch. origin maps the full name of each origin/* ref to its commit.
	baseBranch string
	origin     map[string]string
}

func (b Branch) snapshot(ctx context.Context, use func(snapshot) error) (err error) {
	defer func() { err = errors.Join(err, disk.RemoveAll(b.Scratch)) }()
	s, err := b.open(ctx)
	if err == nil {
		err = b.graft(ctx, &s)
	}
	if err == nil {
		err = b.capture(ctx, &s)
	}
	if err != nil {
		return err
	}
	return use(s)
}

// open returns a snapshot that has no tree yet. The caller removes the scratch repository.
func (b Branch) open(ctx context.Context) (s snapshot, err error) {
	s.base, s.copied = b.Base, b.Copied
	s.head, err = b.Head(ctx, b.Sandbox)
	if err != nil {
		return s, errNoRepository(err)
	}
	s.settings, err = b.readSettings(ctx)
	if err != nil {
		return s, err
	}
	s.online, err = b.borrowObjects(ctx)
	if err != nil {
		return s, err
	}
	s.online.Flags = append(s.online.Flags, s.settings.flags...)
	s.scratch = b.Scratch
	s.Git = s.online.offline()
	s.online.Dir = "" // As for the clone, run outside the sandbox, so that the programs git starts for a remote find no step's files.
	s.hookFiles, err = s.readHookFiles(ctx)
	if err != nil {
		return s, err
	}
	if s.base == "" {
		s.base, err = s.Run(ctx, "mktree")
		return s, err
	}
	if _, err := s.Run(ctx, "cat-file", "-e", s.base); err != nil {
		return s, fmt.Errorf("the sandbox has lost the commit that it began at: %w; roll back to before .git was changed", err)
	}
	s.head = cmp.Or(s.head, s.base)
	return s, nil
}

// graft resets the snapshot's head to the base if the steps started a new history, since a branch that shares
// no commit with the remote cannot be merged.
func (b Branch) graft(ctx context.Context, s *snapshot) error {
	if b.Base == "" {
		return nil
	}
	if _, err := s.Run(ctx, "merge-base", s.base, s.head); !Exited(err, answeredNo) {
		return err
	}
	shared, err := b.own().sharedBelow(ctx, []string{s.head})
	if len(shared) == 0 {
		s.head = s.base
	}
	return err
}

func errNoRepository(cause error) error {
	return fmt.Errorf("the sandbox is no longer a repository: %w; roll back to before .git was changed", cause)
}

// own returns a Git for the sandbox's own repository, for the few queries that need it. Those must not read any file's content.
func (b Branch) own() Git {
	return Git{Env: b.Env, Dir: b.Sandbox, Flags: []string{"--git-dir", ".git", "--work-tree", "."}}.offline()
}

func (b Branch) borrowObjects(ctx context.Context) (Git, error) {
	own := filepath.Join(b.Sandbox, ".git")
	format, err := b.Run(ctx, "--git-dir", own, "rev-parse", "--show-object-format")
	if err != nil {
		return b.Git, err
	}
	g, err := b.borrow(ctx, b.Scratch, b.Sandbox, "--object-format="+format)
	if err != nil {
		return g, err
	}
	ignoredHere, _ := os.ReadFile(filepath.Join(own, "info", "exclude"))
	config, err := os.ReadFile(filepath.Join(b.Scratch, "config"))
	if err != nil {
		return g, err
	}
	files := map[string][]byte{
		"config":                  append(config, lfsConfig(own)...),
		"objects/info/alternates": []byte(filepath.Join(own, "objects") + "\n"),
		"info/exclude":            []byte(withoutHookFiles(string(ignoredHere))), // An agent may have changed the hooks' files since.
	}
	for _, name := range []string{"shallow", "info/attributes"} {
		if content, err := os.ReadFile(filepath.Join(own, name)); err == nil {
			files[name] = content
		}
	}
	for name, content := range files {
		name = filepath.Join(b.Scratch, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, content, 0o600)); err != nil {
			return g, err
		}
	}
	return g, nil
}
