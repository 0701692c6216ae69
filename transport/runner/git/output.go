package git

import (
	"context"
	"slices"

	"agentsctl/domain/checkpoint"
)

// LeftBehind returns the sandbox's files that no push takes, but for those that are as a hook left them and those that Exclude matches.
func (b Branch) LeftBehind(ctx context.Context) (paths []checkpoint.Path, err error) {
	err = b.withUncommitted(ctx, func(s snapshot, dir gitDir, uncommitted []checkpoint.Path) error {
		enclosed, err := b.enclosed(ctx, s)
		if err != nil {
			return err
		}
		made := readHookContents(dir)
		paths = slices.DeleteFunc(enclosed, func(at checkpoint.Path) bool { return made.hasContent(s, at) })
		if b.IncludeIgnored {
			return nil
		}
		ignored, err := s.Run(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard")
		if err != nil {
			return err
		}
		excluded, err := b.excluded(ctx, s, "--others")
		for _, at := range sortedPaths(ignored) {
			if among(uncommitted, at) && !among(excluded, at) {
				paths = append(paths, at)
			}
		}
		return err
	})
	return sorted(paths), err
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
