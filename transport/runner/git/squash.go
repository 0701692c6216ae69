package git

import (
	"context"
	"errors"
	"strings"
)

// landed returns the commit at which our branch was merged, as far as that is known. It returns "" if the
// scratch repository lacks it.
func (y *syncer) landed(ctx context.Context) (string, error) {
	if y.remote == "" && y.has(ctx, y.Landed) {
		return y.Landed, nil
	}
	if has, err := y.contains(ctx, y.remote, y.Landed); err != nil || has {
		return y.Landed, err
	}
	return y.remote, nil
}

// squashed returns the sandbox's commit that was squash-merged into the base, or "" if there is none. That commit must be the
// merge base, or a merge would bring back whatever people have since undone on the base.
func (y *syncer) squashed(ctx context.Context) (string, error) {
	landed, err := y.landed(ctx)
	if err != nil || landed == "" {
		return "", err
	}
	ours, err := y.Run(ctx, "merge-base", y.head, landed)
	if err != nil {
		return "", ctx.Err() // They have nothing in common.
	}
	fork, err := y.Run(ctx, "merge-base", ours, y.baseTip())
	if err != nil || fork == ours || fork != y.forkPoint(ctx) {
		return "", ctx.Err() // It was a true merge, or the sandbox has taken in the base since.
	}
	// A forge may name a commit that was pushed after the merge, so confirm the squash from the base's history.
	const pathsAsked, commitsTried = 100, 50
	paths, err := y.differing(ctx, fork, ours)
	if err != nil {
		return "", err
	}
	args := append([]string{"rev-list", "--first-parent", "--reverse", fork + ".." + y.baseTip(), "--"}, texts(paths[:min(len(paths), pathsAsked)])...)
	listed, err := y.with(literalPaths).Run(ctx, args...)
	candidates := strings.Fields(listed)
	for _, commit := range candidates[:min(len(candidates), commitsTried)] {
		tree, err := y.mergeTrees(ctx, []string{fork}, commit, ours)
		if _, conflicted := errors.AsType[conflicts](err); conflicted {
			continue
		}
		if err != nil {
			return "", err
		}
		if changed, err := y.differing(ctx, commit, tree); err != nil || len(changed) == 0 {
			return ours, err
		}
	}
	return "", err
}
