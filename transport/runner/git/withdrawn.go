package git

import (
	"context"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
)

// withoutWithdrawn rewrites the unpushed history to drop the file versions that our auto-commits added and the agent has since
// removed or changed. It returns the new head, whose tree is unchanged. Without this, a remote that refuses such a file, as for
// its size, would refuse every later push too.
func (y *syncer) withoutWithdrawn(ctx context.Context) (head string, err error) {
	commits, err := y.outgoing(ctx, y.head, "--reverse")
	if err != nil {
		return "", err
	}
	// formerly maps each version of a file that we committed to what was there before it.
	formerly, rewritten := map[entry]entry{}, map[string]string{}
	head = y.head
	for _, commit := range commits {
		ours := slices.Contains(y.ledger.AutoCommits, commit)
		if ours {
			if err := y.noteFormer(ctx, commit, formerly); err != nil {
				return "", err
			}
		}
		if head, err = y.rewrite(ctx, commit, formerly, rewritten); err != nil {
			return "", err
		}
		rewritten[commit] = head
		if ours {
			y.ledger.AutoCommits = withNew(y.ledger.AutoCommits, head)
		}
	}
	return head, nil
}

func (y *syncer) noteFormer(ctx context.Context, commit string, formerly map[entry]entry) error {
	changes, err := y.changesOf(ctx, commit)
	for _, c := range changes {
		if earlier, ok := formerly[c.old]; ok {
			c.old = earlier
		}
		if c.isFile() {
			formerly[c.entry] = c.old
		}
	}
	return err
}

// rewrite returns a copy of commit without the withdrawn files. It returns commit itself if neither its tree
// nor its parents change.
func (y *syncer) rewrite(ctx context.Context, commit string, formerly map[entry]entry, rewritten map[string]string) (string, error) {
	since, err := y.changes(ctx, "", "diff-tree", commit, y.head)
	if err != nil {
		return "", err
	}
	var replacements []entry
	for _, c := range since {
		if former, withdrawn := formerly[c.old]; withdrawn {
			replacements = append(replacements, former)
		}
	}
	facts, err := y.Run(ctx, "log", "-1", "--no-show-signature", "--no-use-mailmap", "--date=raw", "--format=%P%x00%an%x00%ae%x00%ad%x00%B", commit)
	if err != nil {
		return "", err
	}
	parts := strings.SplitN(facts, "\x00", 5)
	parents, moved := strings.Fields(parts[0]), false
	for n, parent := range parents {
		if now, ok := rewritten[parent]; ok && now != parent {
			parents[n], moved = now, true
		}
	}
	if !moved && len(replacements) == 0 {
		return commit, nil
	}
	aside, err := y.indexOf(ctx, commit)
	if err == nil {
		err = aside.setEntries(ctx, replacements)
	}
	if err != nil {
		return "", err
	}
	tree, err := aside.Run(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	author := y.dated(y.At).identified(ctx).with("GIT_AUTHOR_NAME="+parts[1], "GIT_AUTHOR_EMAIL="+parts[2], "GIT_AUTHOR_DATE="+parts[3])
	return author.signedCommit(ctx, tree, parts[4], parents)
}

// dropIgnored stops tracking the files that are tracked only because we committed them, if
// they are not yet pushed and the agent has since told git to ignore them.
func (y *syncer) dropIgnored(ctx context.Context) (err error) {
	if len(y.ledger.Unpushed) == 0 {
		return nil
	}
	listed, err := y.Run(ctx, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
	if err != nil {
		return err
	}
	ignored := slices.DeleteFunc(fields(listed), func(at string) bool { return !slices.Contains(y.ledger.Unpushed, checkpoint.Path(at)) })
	if err := y.updateIndex(ctx, ignored, "--force-remove"); err != nil {
		return err
	}
	y.tree, err = y.Run(ctx, "write-tree")
	return err
}
