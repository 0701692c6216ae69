package runner

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	record "agentsctl/domain/checkpoint"
	"agentsctl/domain/work"
	"agentsctl/transport/checkpoint"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/git"
	"agentsctl/transport/runner/sandbox"
)

// Filter asks for the parts of a workspace's trees that may be sent to another terminal. Files that git ignores are left out.
type Filter struct {
	work.Selection
	Abortable
	Trees []string
	// Live also filters the sandbox in its current state, including the paths that its checkpoints exclude.
	Live bool
	Env  Environment
}

// Filtered answers Filter. Its trees are durable and pinned.
type Filtered struct {
	// Aliases maps each requested tree to its filtered tree, and its TimesOf to the tree of its times, if those are known.
	// LeftOut has the first few omitted paths of each requested tree.
	Aliases checkpoint.Aliases
	LeftOut map[string][]record.Path
	// Tree, Times and Copied describe the sandbox in its current state. They are set only for a Live request.
	Tree, Times string
	Copied      record.Copied
	// Inherited has the commits that the sandbox began with.
	Inherited []string
	// Origin is to be passed on in the Arrival.
	Origin sandbox.Origin
}

// Filter filters a workspace's trees, and changes nothing in the sandbox. Unless the request is Live, it blocks checkpoints only
// while it stores its result.
func (c *Client) Filter(ctx context.Context, filter Filter) (Filtered, error) {
	return abortable[Filtered](ctx, c, "Filter", &filter, &filter.Abortable)
}

// Aliases returns the trees that came to a workspace with paths left out.
func (c *Client) Aliases(ctx context.Context, workspace work.Workspace) (checkpoint.Aliases, error) {
	return call[checkpoint.Aliases](ctx, c, "Aliases", workspace)
}

// Aliases implements Client.Aliases.
func (s *Service) Aliases(named work.Workspace, reply *Reply[checkpoint.Aliases]) error {
	if err := s.root.authorize(); err != nil {
		return reply.set(nil, err)
	}
	return reply.set(s.locate(named).Aliases())
}

// Origin returns the ignore rules that a workspace got from its source.
func (c *Client) Origin(ctx context.Context, workspace work.Workspace) (sandbox.Origin, error) {
	return call[sandbox.Origin](ctx, c, "Origin", workspace)
}

// Origin implements Client.Origin.
func (s *Service) Origin(named work.Workspace, reply *Reply[sandbox.Origin]) error {
	if err := s.root.authorize(); err != nil {
		return reply.set(sandbox.Origin{}, err)
	}
	notes, err := readCopyNotes(s.locate(named))
	return reply.set(notes.origin(), err)
}

// Filter implements Client.Filter.
func (s *Service) Filter(request Filter, reply *Reply[Filtered]) error {
	ctx, end := s.abortable(request.Abortable)
	defer end()
	job := &filtering{Filter: request, w: s.locate(request.Workspace), fileFilter: sandbox.FileFilter{Env: s.environ(request.Env), Rules: request.Rules}}
	err := s.root.authorize()
	if err == nil && request.Live {
		job.live, err = withWorkspace(s, request.Workspace, func(w *workspace) (*checkpoint.Tree, error) {
			if err := w.revive(); err != nil {
				return nil, err
			}
			w.Policy = record.Policy{}
			return w.Snapshot(ctx)
		})
	}
	if err == nil {
		err = job.w.Reading(func() error { return job.decide(ctx) })
	}
	if err == nil && (len(job.subsets) > 0 || job.decided) {
		err = s.locked(job.w, job.store)
	}
	return reply.set(job.result, err)
}

// filtering is the state of one Filter call.
type filtering struct {
	Filter
	w          checkpoint.Workspace
	fileFilter sandbox.FileFilter
	live       *checkpoint.Tree
	notes      copyNotes
	// decided says that notes has changed and must be written.
	decided bool
	subsets []*checkpoint.Subset
	result  Filtered
}

func (s *filtering) decide(ctx context.Context) error {
	aliases, err := s.w.Aliases()
	if err != nil {
		return err
	}
	s.notes, err = readCopyNotes(s.w)
	if err != nil {
		return err
	}
	s.fileFilter.Dir, s.fileFilter.Origin = s.w.Dir, s.notes.origin()
	if s.Baseline != "" {
		if err := s.settleBaseline(ctx, aliases.Of(s.Baseline)); err != nil {
			return err
		}
	}
	s.result = Filtered{Aliases: checkpoint.Aliases{}, LeftOut: map[string][]record.Path{}, Origin: s.fileFilter.Origin}
	for _, name := range s.Trees {
		if s.result.Aliases[name] != "" {
			continue
		}
		tree, err := s.w.OpenToCopy(name, aliases)
		if err != nil {
			return err
		}
		subset, omitted, err := s.one(ctx, tree)
		if err != nil {
			return err
		}
		s.result.Aliases[name] = subset.Tree
		if subset.Times != "" {
			s.result.Aliases[checkpoint.TimesOf(name)] = subset.Times
		}
		for _, o := range omitted[:min(len(omitted), record.Few)] {
			s.result.LeftOut[name] = append(s.result.LeftOut[name], o.Path)
		}
	}
	if s.live == nil {
		return nil
	}
	return s.decideLive(ctx)
}

// settleBaseline decides which paths of the baseline tree are left out. It records the decision and reuses it, since the user's
// own ignore file may change between two copies.
func (s *filtering) settleBaseline(ctx context.Context, name string) error {
	baseline, err := s.w.Open(name)
	if err != nil {
		return err
	}
	if !s.Whole && s.notes.Baseline != name {
		selection, err := s.fileFilter.Select(ctx, baseline)
		if err != nil {
			return err
		}
		s.notes.Baseline, s.notes.Stayed, s.decided = name, selection.Paths(), true
	}
	s.fileFilter.Baseline = baseline
	if !s.Whole {
		s.fileFilter.Stayed = s.notes.Stayed
	}
	return nil
}

func (s *filtering) one(ctx context.Context, tree *checkpoint.Tree) (*checkpoint.Subset, []record.Omission, error) {
	selection, err := s.fileFilter.Select(ctx, tree)
	if err != nil {
		return nil, nil, err
	}
	subset, err := tree.Without(selection.Paths(), s.w.Dir)
	if err == nil && !subset.Stored() {
		s.subsets = append(s.subsets, subset)
	}
	return subset, selection.Omitted, err
}

func (s *filtering) decideLive(ctx context.Context) error {
	subset, omitted, err := s.one(ctx, s.live)
	if err != nil {
		return err
	}
	s.result.Tree, s.result.Times = subset.Tree, subset.Times
	s.result.Inherited = git.Refs{Records: s.w.Scratch()}.Inherited()
	copied := &s.result.Copied
	copied.Notices = record.DescribeOmissions(omitted)
	for _, o := range omitted {
		inherited := s.fileFilter.Baseline != nil && s.live.Matches(s.fileFilter.Baseline, strings.TrimSuffix(string(o.Path), "/"))
		if !inherited && len(copied.Stranded) < record.Few {
			copied.Stranded = append(copied.Stranded, o.Path)
		}
	}
	return nil
}

func (s *filtering) store() error {
	if s.decided {
		if err := s.notes.write(s.w); err != nil {
			return err
		}
	}
	return s.w.Keep(s.subsets)
}

// copyNotesFile holds a workspace's copyNotes, if it has any.
const copyNotesFile = "copy"

// copyNotes is what a workspace remembers of how it was copied.
type copyNotes struct {
	// Notices say what was left out when the source was copied. A repeated Prepare returns them again.
	Notices []string
	// Outer and Excludes are those of the source's sandbox.Origin.
	Outer    *git.Rules
	Excludes map[string]git.RuleFile
	// Stayed holds the paths of the tree Baseline that are never sent to another terminal.
	Baseline string
	Stayed   map[string]bool
}

func (n copyNotes) origin() sandbox.Origin {
	return sandbox.Origin{Outer: n.Outer, Excludes: n.Excludes}
}

// noteOrigin records a workspace's Origin, unless it has one already. A source's Origin never changes.
func noteOrigin(w checkpoint.Workspace, origin sandbox.Origin) error {
	if origin.IsZero() {
		return nil
	}
	notes, err := readCopyNotes(w)
	if err != nil || !notes.origin().IsZero() {
		return err
	}
	notes.Outer, notes.Excludes = origin.Outer, origin.Excludes
	return notes.write(w)
}

func readCopyNotes(w checkpoint.Workspace) (notes copyNotes, err error) {
	path := filepath.Join(w.Scratch(), copyNotesFile)
	data, err := disk.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return notes, nil
	}
	if err != nil {
		return notes, err
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&notes); err != nil {
		return notes, fmt.Errorf("%s is damaged: %w; remove it", path, err)
	}
	return notes, nil
}

// write uses gob, since JSON would mangle a name that is not UTF-8.
func (n copyNotes) write(w checkpoint.Workspace) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(n); err != nil {
		return err
	}
	return disk.Replace(filepath.Join(w.Scratch(), copyNotesFile), data.Bytes())
}
