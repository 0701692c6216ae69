package runner

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/work"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/git"
)

// search gathers the evidence that the operation asks for, and leaves the judgement to it.
func (s *Service) search(c Call, search work.Search) (work.Found, error) {
	if len(s.shells.runningIn(s.locate(search.Workspace).Dir)) > 0 {
		return work.Found{InUse: true}, nil
	}
	if !search.Refs {
		return work.Found{}, nil
	}
	ctx, end := s.abortable(c.Abortable)
	defer end()
	return withWorkspace(s, search.Workspace, func(w *workspace) (work.Found, error) {
		evidence, err := s.gather(ctx, w, search, c.Env)
		return search.Judge(evidence), err
	})
}

func (s *Service) gather(ctx context.Context, w *workspace, search work.Search, env Environment) (e work.Evidence, err error) {
	if search.Digest != "" {
		saved, err := s.saveLocked(w, checkpoint.Guard{})
		if err != nil {
			return e, err
		}
		e.Digest = saved.Work
	}
	refs := s.refsOf(w, search.Source, env)
	refs.Delivered, refs.FilesDelivered = search.Pushed, search.AppliedAt != ""
	e.Refs, err = refs.Unique(ctx)
	if err != nil {
		return e, err
	}
	if left := cmp.Or(search.AppliedAt, search.EndedAt); left != "" {
		e.Since, err = w.Compare(ctx, checkpoint.Span{From: left}, nil)
		if err != nil {
			return e, err
		}
	}
	if search.Delivery != nil && search.NeedsPreview(e.Since) {
		e.Preview, err = s.preview(ctx, w, Delivery{Delivery: *search.Delivery, Env: env}, nil)
		if err != nil {
			return e, err
		}
		e.Ignored = e.Preview.Ignored
	}
	source := search.Source
	if search.OfClone() && has(w.Dir, ".git") {
		source = "" // A clone is under no rules but its own.
		branch, err := s.cloneOf(ctx, w, search.Clone, env)
		if err != nil {
			return e, err
		}
		// A clone's preview names whole directories, which may hold only by-products. If it names none, a push has taken them.
		branch.IncludeIgnored = search.Delivery != nil && len(e.Ignored) == 0
		e.Ignored, err = branch.LeftBehind(ctx)
		if err != nil {
			return e, err
		}
	}
	e.Patched = map[checkpoint.Path]bool{}
	installs := s.installsIn(w, s.environ(env))
	e.Ignored = slices.DeleteFunc(e.Ignored, func(at checkpoint.Path) bool {
		info, err := os.Lstat(filepath.Join(w.Dir, string(at)))
		if err == nil && info.Mode().IsRegular() {
			e.Patched[at] = installs.isPatch(at, info.ModTime())
		}
		return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) // Nothing is lost with a file that was removed.
	})
	e.Directories, err = s.describeDirectories(ctx, w, source, e.Ignored, env)
	return e, err
}

// describeDirectories looks at each directory on the way to the paths.
func (s *Service) describeDirectories(ctx context.Context, w *workspace, source string, paths []checkpoint.Path, env Environment) (work.Directories, error) {
	known := work.Directories{}
	var asked []checkpoint.Change
	for _, at := range paths {
		for _, dir := range work.DirectoriesOf(at) {
			if _, seen := known[dir]; seen {
				break
			}
			full := filepath.Join(w.Dir, dir)
			known[dir] = work.Directory{Environment: has(full, work.EnvironmentMarker), Repository: has(full, ".git")}
			// With a slash, git also answers for a rule that matches all that the directory holds.
			for _, name := range []string{dir, dir + "/"} {
				asked = append(asked, checkpoint.Change{Path: checkpoint.Path(name), Action: checkpoint.Added})
			}
		}
	}
	if len(asked) == 0 {
		return known, nil
	}
	ignores := git.Ignores{Git: git.Git{Env: s.environ(env)}, Source: disk.ExpandHome(source), Sandbox: w.Dir, Scratch: filepath.Join(w.Scratch(), gitScratch)}
	ignored, err := ignores.Among(ctx, asked)
	for _, at := range ignored {
		dir, slashed := strings.CutSuffix(string(at), "/")
		facts := known[dir]
		facts.AllIgnored = true
		facts.Ignored = facts.Ignored || !slashed
		known[dir] = facts
	}
	return known, err
}

func has(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// refsOf finds the commits of a workspace that exist nowhere else. source is its source's directory, if it has one here.
func (s *Service) refsOf(w *workspace, source string, env Environment) git.Refs {
	return git.Refs{Git: git.Git{Env: s.environ(env)}, Sandbox: w.Dir, Records: w.Scratch(), Source: disk.ExpandHome(source)}
}
