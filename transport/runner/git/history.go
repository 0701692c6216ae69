package git

import (
	"context"
	"strings"
)

// isName reports whether text is a full object name. Text that was read in a sandbox could otherwise be taken for an option.
func isName(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

func (g Git) has(ctx context.Context, commit string) bool {
	if !isName(commit) {
		return false
	}
	_, err := g.Run(ctx, "cat-file", "-e", commit+"^{commit}")
	return err == nil
}

// contains reports whether commit is tip or an ancestor of tip. It reports false for a commit that the repository lacks.
func (g Git) contains(ctx context.Context, tip, commit string) (bool, error) {
	if tip == "" || commit == "" || tip == commit {
		return tip != "" && tip == commit, nil
	}
	_, err := g.Run(ctx, "merge-base", "--is-ancestor", commit, tip)
	if Exited(err, answeredNo) || Exited(err, gaveUp) && strings.Contains(err.Error(), "Not a valid commit name "+commit) {
		return false, nil
	}
	return err == nil, err
}

// tips maps the full name of each origin/* ref to its commit.
func (g Git) tips(ctx context.Context) (map[string]string, error) {
	listed, err := g.Run(ctx, "for-each-ref", "--format=%(refname) %(objectname)", originRefs)
	tips := map[string]string{}
	for line := range strings.Lines(listed) {
		if name, commit, _ := strings.Cut(strings.TrimSpace(line), " "); name != originRefs+"HEAD" {
			tips[name] = commit
		}
	}
	return tips, err
}

// sharedBelow returns the remote's commits that heads are built on. A head that the remote already has is returned itself.
func (g Git) sharedBelow(ctx context.Context, heads []string) (shared []string, err error) {
	for _, head := range heads {
		listed, err := g.Run(ctx, "rev-list", "--boundary", head, "--not", "--remotes")
		if err != nil {
			return nil, err
		}
		if listed == "" {
			shared = append(shared, head)
		}
		for _, line := range strings.Fields(listed) {
			if commit, ok := strings.CutPrefix(line, "-"); ok {
				shared = append(shared, commit)
			}
		}
	}
	return shared, nil
}
