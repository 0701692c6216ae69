package git

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
)

// filtered lists the tracked files that git stores through a filter, such as git-crypt's. They need care because git stores a
// file unfiltered if its filter is not defined, and the scratch repository defines none of the sandbox's filters.
type filtered struct {
	// unchanged files keep their blobs, and are not read.
	unchanged map[string]bool
	// changed maps each of the others to its filter.
	changed map[string]string
}

// attribute maps the paths that have an attribute to its value.
func (g Git) attribute(ctx context.Context, name string, paths []string, options ...string) (map[string]string, error) {
	values := map[string]string{}
	if len(paths) == 0 {
		return values, nil
	}
	listed, err := g.feed(ctx, strings.Join(paths, "\x00"), slices.Concat([]string{"check-attr"}, options, []string{"-z", "--stdin", name})...)
	for triple := range slices.Chunk(strings.Split(listed, "\x00"), 3) {
		if len(triple) == 3 && triple[2] != "unspecified" && triple[2] != "unset" {
			values[triple[0]] = triple[2]
		}
	}
	return values, err
}

// filtersOf maps paths to their filters. It also uses the attributes that the sandbox was cloned with, because a file that a
// filter has decrypted stays decrypted even if a step removes its attribute.
func (s snapshot) filtersOf(ctx context.Context, paths []string) (map[string]string, error) {
	filters, err := s.attribute(ctx, "filter", paths)
	if err != nil || len(s.settings.sandboxFilters) == 0 {
		return filters, err
	}
	aside, err := s.indexOf(ctx, s.base)
	if err != nil {
		return nil, err
	}
	former, err := aside.attribute(ctx, "filter", paths, "--cached")
	for at, filter := range former {
		if s.onlyInSandbox(filter) {
			filters[at] = filter
		}
	}
	return filters, err
}

// indexOf returns a Git with a second index, which holds a tree.
func (s snapshot) indexOf(ctx context.Context, tree string) (Git, error) {
	aside := s.with("GIT_INDEX_FILE=" + filepath.Join(s.scratch, "second-index"))
	_, err := aside.Run(ctx, "read-tree", tree)
	return aside, err
}

func (s snapshot) onlyInSandbox(filter string) bool {
	return filter != lfs && s.settings.sandboxFilters[filter]
}

func (s *snapshot) findFiltered(ctx context.Context, entries []indexed) error {
	var paths []string
	for _, e := range entries {
		paths = append(paths, e.path)
	}
	filters, err := s.filtersOf(ctx, paths)
	s.filtered = filtered{map[string]bool{}, map[string]string{}}
	for _, e := range entries {
		filter, has := filters[e.path]
		if !has {
			continue
		}
		switch info, err := os.Lstat(filepath.Join(s.Dir, e.path)); {
		case err != nil || !info.Mode().IsRegular(): // No filter sees a removal or a link.
		case e.unmerged:
			s.filtered.changed[e.path] = filter
		case e.untouched(s.Dir), (info.Mode()&0o100 != 0) == (e.mode == executableMode) && s.holdsBlob(ctx, e.entry, filter):
			s.filtered.unchanged[e.path] = true
		default:
			s.filtered.changed[e.path] = filter
		}
	}
	return err
}

// gitCrypt is the name of git-crypt's filter. A hyphen and the name of a key may follow.
const gitCrypt = "git-crypt"

// holdsBlob reports whether a file whose times have changed is known to still match its stored blob.
func (s snapshot) holdsBlob(ctx context.Context, e entry, filter string) bool {
	key, encrypted := strings.CutPrefix(filter, gitCrypt)
	if same := s.blobOf(e.path) == e.object; same || !encrypted || !s.onlyInSandbox(filter) {
		return same
	}
	// Encrypt with the terminal's own git-crypt, not the command in the sandbox's config. The same text
	// always gives the same bytes.
	keyFile := filepath.Join(s.Dir, ".git", gitCrypt, "keys", cmp.Or(strings.TrimPrefix(key, "-"), "default"))
	plain, err := os.ReadFile(filepath.Join(s.Dir, e.path))
	var stored strings.Builder
	if err != nil || s.stream(ctx, string(plain), &stored, "crypt", "clean", "--key-file", keyFile) != nil {
		return false
	}
	blob, _ := s.feed(ctx, stored.String(), "hash-object", "--stdin", "--no-filters")
	return blob == e.object
}

// cleaning returns a Git that stores files through their filters, and fails if a filter fails. It refuses files whose filters are
// not defined by the terminal's own config.
func (s snapshot) cleaning(ctx context.Context, filters map[string]string) (Git, error) {
	g := s.Git
	for _, filter := range slices.Compact(slices.Sorted(maps.Values(filters))) {
		var paths []checkpoint.Path
		for at, its := range filters {
			if its == filter {
				paths = append(paths, checkpoint.Path(at))
			}
		}
		slices.Sort(paths)
		switch cleans, defined := s.settings.terminalFilters[filter]; {
		case filter == lfs && s.hasLFS(ctx):
			g = withLFS(g)
		case filter == lfs:
			return g, errNoLFS(paths)
		case !defined || s.onlyInSandbox(filter):
			return g, fault.New(fault.Refused, "git stores these files through the filter %q, which the terminal's own git config does not define alone, and so is not run:%s\n"+
				"Nothing was pushed. In %s, `git add` them where that filter works, or take their changes back.", filter, checkpoint.List(paths), s.Dir)
		case cleans:
			g = g.configured("filter." + filter + ".required=true")
		}
	}
	return g, nil
}

// smudging returns a Git that can check out paths through their filters. cannot lists the paths that need a
// filter from the sandbox's own config.
func (s snapshot) smudging(ctx context.Context, paths []checkpoint.Path, from string) (g Git, cannot []checkpoint.Path, err error) {
	aside, err := s.indexOf(ctx, from)
	if err != nil {
		return g, nil, err
	}
	filters, err := aside.attribute(ctx, "filter", texts(paths), "--cached")
	var large []string
	for _, at := range paths {
		if filters[string(at)] == lfs {
			large = append(large, string(at))
		}
		if s.onlyInSandbox(filters[string(at)]) {
			cannot = append(cannot, at)
		}
	}
	if len(large) > 0 && s.hasLFS(ctx) {
		// The checkout retries any file that this fetch misses. A file that still cannot be fetched stays a pointer, so that the
		// checkout does not stop half way.
		_ = s.transferLFS(ctx, "fetch", from, "--include="+strings.Join(large, ","))
		return withLFS(s.online.in(s.Dir)).configured("lfs.skipDownloadErrors=true"), cannot, err
	}
	return s.with(skipLFS), cannot, err
}

func (f filtered) all() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(f.unchanged)), maps.Keys(f.changed))
}
