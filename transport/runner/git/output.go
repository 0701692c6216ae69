package git

import (
	"context"
	"slices"

	"agentsctl/domain/checkpoint"
)

// Ignored returns the sandbox's files that git ignores, but for those that a hook made and those that Exclude matches.
func (b Branch) Ignored(ctx context.Context) (paths []checkpoint.Path, err error) {
	err = b.withUncommitted(ctx, func(s snapshot, _ gitDir, uncommitted []checkpoint.Path) error {
		ignored, err := s.Run(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard")
		if err != nil {
			return err
		}
		excluded, err := b.excluded(ctx, s, "--others")
		paths = slices.DeleteFunc(sortedPaths(ignored), func(at checkpoint.Path) bool { return !among(uncommitted, at) || among(excluded, at) })
		return err
	})
	return paths, err
}

// excluded returns the paths that Exclude matches, among those that an option of ls-files chooses.
func (b Branch) excluded(ctx context.Context, s snapshot, which string) ([]checkpoint.Path, error) {
	if len(b.Exclude) == 0 {
		return nil, nil
	}
	list := []string{"ls-files", "-z", "--ignored", which}
	for _, pattern := range b.Exclude {
		list = append(list, "--exclude="+pattern)
	}
	listed, err := s.Run(ctx, list...)
	return sortedPaths(listed), err
}
