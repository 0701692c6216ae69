package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/transport/runner/git"
)

// Clone clones a git URL, with its submodules, into dir. An empty branch is the remote's default.
func (m Maker) Clone(ctx context.Context, url, branch, dir string) error {
	args := []string{"clone", "--quiet", "--no-hardlinks", "--dissociate", "--recurse-submodules", "--origin=origin"}
	if branch != "" {
		args = append(args, "--branch="+branch)
	}
	// A sync writes the clone's refs as files.
	m.Env = append(slices.Clone(m.Env), "GIT_DEFAULT_REF_FORMAT=files")
	return m.git(ctx, append(args, "--", url, dir)...)
}

// StartOf returns the branch to clone for work on branch, which starts from the branch from. That is branch itself if the remote
// has it, and otherwise from. If from is empty, StartOf returns "" to select the remote's default.
func (m Maker) StartOf(ctx context.Context, url, branch, from string) (string, error) {
	if from == "" {
		return "", nil
	}
	listed, err := git.Git{Env: m.Env}.Run(ctx, "ls-remote", "--heads", "--", url, "refs/heads/"+branch, "refs/heads/"+from)
	if err != nil {
		return "", err
	}
	for _, name := range []string{branch, from} {
		if slices.Contains(strings.Fields(listed), "refs/heads/"+name) {
			return name, nil
		}
	}
	return "", fmt.Errorf("the repository has no branch %q to start from; push that branch, or name one that it has", from)
}

// SwitchTo switches a repository to a branch: the local branch of that name, else the remote's, else a new one. It leaves alone a
// directory that is not the top of a repository.
func (m Maker) SwitchTo(ctx context.Context, dir, branch string) error {
	if _, err := os.Lstat(filepath.Join(dir, ".git")); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	known, err := m.in(dir).Run(ctx, "for-each-ref", "refs/heads/"+branch, "refs/remotes/origin/"+branch)
	if err != nil {
		return err
	}
	if known == "" {
		return m.Branch(ctx, dir, branch)
	}
	_, err = m.in(dir).Run(ctx, "switch", "--quiet", "--guess", branch)
	return err
}

// Branch puts a repository on a new branch, at the commit that it has checked out.
func (m Maker) Branch(ctx context.Context, dir, branch string) error {
	_, err := m.in(dir).Run(ctx, "switch", "--quiet", "--create", branch)
	return err
}

func (m Maker) in(dir string) git.Git {
	return git.Git{Env: m.Env, Dir: dir, Flags: []string{"-c", "core.hooksPath=" + os.DevNull}}
}
