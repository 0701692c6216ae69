package localsource

import (
	"context"
	"io"
	"os"
	"path/filepath"

	record "agentsctl/domain/checkpoint"
	"agentsctl/transport/runner/git"
)

const packFile = "branch.pack"

// FetchBranch checks that a branch can be made in the directory's repository, and keeps the git pack that download writes.
func (c *Changes) FetchBranch(ctx context.Context, name string, packed record.Packed, download func(io.Writer) error) error {
	if _, err := (git.Git{Env: c.gitEnv()}).FindBranch(ctx, c.workspace.Dir, name, packed); err != nil {
		return err
	}
	pack, err := os.OpenFile(filepath.Join(c.dir, packFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer pack.Close()
	return download(pack)
}

// MakeBranch makes the branch that FetchBranch has fetched, and returns its tip. Repeating it changes nothing.
func (c *Changes) MakeBranch(ctx context.Context, name string, packed record.Packed) (string, error) {
	pack, err := os.Open(filepath.Join(c.dir, packFile))
	if err != nil {
		return "", err
	}
	defer pack.Close()
	return git.Git{Env: c.gitEnv()}.MakeBranch(ctx, c.workspace.Dir, name, packed, pack)
}
