package checkpoint

import (
	"slices"
	"strings"

	record "agentsctl/domain/checkpoint"
)

// isGit ignores case, as some disks do.
func isGit(name string) bool { return strings.EqualFold(name, ".git") }

// Breaches returns the protected paths that differ between a stored tree and the baseline.
func (w Workspace) Breaches(guard record.Guard, tree string) (found []record.Breach, err error) {
	if len(guard.Patterns) == 0 {
		return nil, nil
	}
	err = w.Store.use(func() error {
		d, err := w.compareTrees(guard.Baseline, tree)
		found = d.breaches(guard.Patterns)
		return err
	})
	return found, err
}

// breaches returns the protected paths that d changes. The last pattern that covers a path decides. So, unlike in git, `!` can
// exempt a path within a protected directory.
func (d *delta) breaches(protect []string) (found []record.Breach) {
	rules := parsePatterns(protect)
	if len(rules) == 0 {
		return nil
	}
	for _, l := range d.leaves() {
		names := strings.Split(l.at, "/")
		// Git rewrites its own files even in read-only commands, so inside .git only a pattern that names .git counts.
		inGit := slices.ContainsFunc(names, isGit)
		for _, rule := range slices.Backward(rules) {
			if l.at == topName || inGit && !slices.ContainsFunc(strings.Split(rule.lead+string(rule.rest), "/"), isGit) || !rule.covers(names, l.isDir()) {
				continue
			}
			if !rule.negated {
				found = append(found, record.Breach{Path: l.path(), Rule: rule.written})
			}
			break
		}
	}
	return found
}
