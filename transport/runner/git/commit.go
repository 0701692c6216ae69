package git

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// commit returns a commit that has the snapshot's tree and contains all of parents. Empty parents are ignored. If one of the
// parents already qualifies, no new commit is made.
func (s snapshot) commit(ctx context.Context, push Push, parents ...string) (string, error) {
	parents, err := s.independent(ctx, parents)
	if err != nil {
		return "", err
	}
	if len(parents) < 2 {
		only := cmp.Or(parents...)
		if same, err := s.hasTreeOf(ctx, cmp.Or(only, s.base)); err != nil || same {
			return only, err
		}
	}
	return s.commitTree(ctx, s.tree, push.Message, push.At, parents...)
}

func (s snapshot) hasTreeOf(ctx context.Context, commit string) (bool, error) {
	tree, err := s.Run(ctx, "rev-parse", commit+"^{tree}")
	return tree == s.tree, err
}

// independent leaves out each commit that another contains, and keeps the order.
func (g Git) independent(ctx context.Context, commits []string) ([]string, error) {
	kept := withNew(nil, commits...)
	if len(kept) < 2 {
		return kept, nil
	}
	tips, err := g.Run(ctx, append([]string{"merge-base", "--independent"}, kept...)...)
	return slices.DeleteFunc(kept, func(commit string) bool { return !strings.Contains(tips, commit) }), err
}

func (g Git) commitTree(ctx context.Context, tree, message string, at time.Time, parents ...string) (string, error) {
	return g.dated(at).identified(ctx).signedCommit(ctx, tree, message, parents)
}

func (g Git) dated(at time.Time) Git {
	date := fmt.Sprintf("@%d +0000", at.Unix())
	return g.with("GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date)
}

// identified returns a Git with a default name and e-mail address, if the user's git has none configured.
func (g Git) identified(ctx context.Context) Git {
	for _, who := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		if _, err := g.configured("user.useConfigOnly=true").Run(ctx, "var", who+"_IDENT"); err != nil {
			g = g.with(who+"_NAME=agentsctl", who+"_EMAIL=agentsctl@localhost")
		}
	}
	return g
}

// signs reports whether `git commit` would sign.
func (g Git) signs(ctx context.Context) (bool, error) {
	setting, err := g.Run(ctx, "config", "--type=bool", "--default=false", "commit.gpgsign")
	return setting == "true", err
}

// signedCommit signs if `git commit` would. The plumbing does not read that setting by itself.
func (g Git) signedCommit(ctx context.Context, tree, message string, parents []string) (string, error) {
	args := []string{"commit-tree", tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	signs, err := g.signs(ctx)
	if err != nil {
		return "", err
	}
	if !signs {
		return g.feed(ctx, message, args...)
	}
	commit, err := g.feed(ctx, message, append(args, "--gpg-sign")...)
	if err != nil {
		return "", fmt.Errorf("%w\nThe terminal's git has commit.gpgsign; let it sign without a prompt, and try again", err)
	}
	return commit, nil
}
