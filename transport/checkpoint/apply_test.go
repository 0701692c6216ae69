package checkpoint_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	record "agentsctl/domain/checkpoint"
	"agentsctl/transport/checkpoint"
)

// pair is a sandbox, and the source that it is a copy of.
type pair struct {
	source, sandbox *fixture
	checkpoint.Delivery
}

func copyOf(source *fixture) pair {
	sandbox := in(source.t, source.base, "sandbox")
	baseline := source.save()
	sandbox.restore(baseline)
	return pair{source, sandbox, checkpoint.Delivery{Guard: record.Guard{Baseline: baseline}, Source: source.Dir}}
}

func (p pair) apply() error {
	staged, err := p.sandbox.Stage(context.Background(), p.Delivery)
	if err != nil || staged.TreeChange.From == "" {
		return err
	}
	return p.sandbox.Apply(context.Background(), p.Source, staged.TreeChange, 1)
}

func inGit(name string) bool { return slices.Contains(strings.Split(name, "/"), ".git") }

// files leaves out directories, whose modes and leftovers are no conflict.
func files(v map[string]string) map[string]string {
	v = maps.Clone(v)
	maps.DeleteFunc(v, func(_, content string) bool { return content[0] == 'd' })
	return v
}

// modeAndContent merges three descriptions of a file. The random edits replace a file's whole content, so its lines never merge.
func modeAndContent(old, ours, theirs string) (merged string, ok bool) {
	var parts [2][3]string
	for i, described := range []string{old, ours, theirs} {
		if strings.HasPrefix(described, "-> ") || described == "" {
			return "", false
		}
		parts[0][i], parts[1][i], _ = strings.Cut(described, " ")
	}
	var results []string
	for _, versions := range parts {
		changed := slices.Compact(slices.DeleteFunc(versions[1:], func(version string) bool { return version == versions[0] }))
		if len(changed) > 1 {
			return "", false
		}
		results = append(results, append(changed, versions[0])[0])
	}
	return strings.Join(results, " "), true
}

// Both sides are edited at random. What should come of it is worked out a file at a time.
func TestAnApplyMergesByPathOrWritesNothing(t *testing.T) {
	eachCase(t, func(t *rapid.T, base string) {
		source := in(t, base, "source")
		editSome(t, source)
		p, was := copyOf(source), source.look()
		editSome(t, p.sandbox)
		for range rapid.IntRange(0, 3).Draw(t, "edits of the source") {
			edit(t, source)
		}
		theirs, ours := source.look(), p.sandbox.look()
		old, mine, want := files(was.content), files(ours.content), files(theirs.content)
		clash, holdsGit := "", false
		for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(mine)) {
			if now := files(theirs.content)[name]; old[name] != mine[name] && !inGit(name) {
				want[name] = mine[name]
				if now != old[name] && now != mine[name] {
					var merges bool
					if want[name], merges = modeAndContent(old[name], mine[name], now); !merges {
						clash = name
					}
				}
			}
		}
		for name := range theirs.content {
			holdsGit = holdsGit || inGit(name)
		}

		preview, err := p.sandbox.Preview(context.Background(), p.Delivery, nil)
		must(t, err)
		if err := p.apply(); err != nil {
			if maps.Equal(was.content, theirs.content) && !holdsGit {
				t.Fatalf("the source has not changed, and yet: %v", err)
			}
			expectSame(t, "after "+err.Error(), source.look().content, theirs.content)
			return
		}
		if clash != "" || len(preview.Conflicts) > 0 {
			t.Fatalf("it was applied over %q; the preview had %q", clash, preview.Conflicts)
		}
		got := source.look()
		expectSame(t, "after the apply", files(got.content), want)
		for name := range files(got.content) {
			listed := slices.ContainsFunc(preview.Changes, func(c record.Change) bool { return string(c.Path) == name })
			if written := got.identity[name] != theirs.identity[name]; written != listed {
				t.Fatalf("%q: written %t, and in the preview %t", name, written, listed)
			}
		}
		if maps.Equal(was.content, theirs.content) && !holdsGit && !slices.ContainsFunc(slices.Collect(maps.Keys(ours.content)), inGit) {
			ours.content["."] = theirs.content["."]
			expectSame(t, "with its directories", got.content, ours.content)
		}
	})
}

func TestAnApplyThatMeetsALateConflictIsUndoneWhole(t *testing.T) {
	source := in(t, t.TempDir(), "source")
	source.write("old", "a", "dir/gone", "same", "z")
	p := copyOf(source)
	p.sandbox.write("new", "a", "added/file", "same", "z")
	must(t, os.RemoveAll(p.sandbox.path("dir")))
	source.write("new", "same") // A person made this change too, so no undo may take it back.
	want := source.look().content
	staged, err := p.sandbox.Stage(t.Context(), p.Delivery)
	must(t, err)

	// As if a first try had died just before its end, and then a person had edited the last file.
	must(t, p.sandbox.Apply(t.Context(), p.Source, staged.TreeChange, 1))
	source.write("by hand", "z")
	want["z"] = source.look().content["z"]
	err = p.sandbox.Apply(t.Context(), p.Source, staged.TreeChange, 1)
	if _, undone := errors.AsType[checkpoint.Undone](err); !undone {
		t.Errorf("got %v", err)
	}
	expectError(t, err, "conflict", "\n  z\n")
	expectSame(t, "after the undo", source.look().content, want)
}

func TestAMergeIsWrittenOnceAndTakenBackToTheSourcesOwnVersion(t *testing.T) {
	source := in(t, t.TempDir(), "source")
	source.write("a\nb\nc\n", "merged", "same", "z")
	p := copyOf(source)
	p.sandbox.write("a\nb\nC\n", "merged", "same", "z")
	source.write("A\nb\nc\n", "merged")
	source.write("A\nb\nC\n", "same")
	before := source.look().content
	staged, err := p.sandbox.Stage(t.Context(), p.Delivery)
	must(t, err)
	if !slices.Equal(staged.Merged, []record.Path{"merged"}) || staged.Changes != 2 {
		t.Errorf("staged %+v", staged)
	}
	p.sandbox.reopen()
	for range 2 {
		must(t, p.sandbox.Apply(t.Context(), p.Source, staged.TreeChange, 1))
		expectSame(t, "after the apply", map[string]string{"merged": source.look().content["merged"]}, map[string]string{"merged": before["same"]})
	}
	source.write("by hand", "z")
	before["z"] = source.look().content["z"]
	expectError(t, p.sandbox.Apply(t.Context(), p.Source, staged.TreeChange, 1), "conflict", "\n  z\n")
	expectSame(t, "after the undo", source.look().content, before)
}

func TestAnApplyTakesBackNothingThatAnotherMade(t *testing.T) {
	for name, hadBegun := range map[string]bool{"before its first write": false, "after it": true} {
		t.Run(name, func(t *testing.T) {
			source := in(t, t.TempDir(), "source")
			source.write("old", "both", "gone", "ours", "z")
			p := copyOf(source)
			same := func(f *fixture) {
				f.write("new", "both", "added")
				must(t, os.Remove(f.path("gone")))
			}
			same(p.sandbox)
			p.sandbox.write("new", "ours", "z")
			staged, err := p.sandbox.Stage(t.Context(), p.Delivery)
			must(t, err)
			same(source)
			want := source.look().content
			if hadBegun {
				must(t, p.sandbox.Apply(t.Context(), p.Source, staged.TreeChange, 1))
			}
			source.write("theirs", "z")
			want["z"] = source.look().content["z"]
			expectError(t, p.sandbox.Apply(t.Context(), p.Source, staged.TreeChange, 1), "conflict")
			expectSame(t, "after the conflict", source.look().content, want)
		})
	}
}

func TestAnApplyFollowsNoLinkInTheSource(t *testing.T) {
	needsLinks(t)
	source := in(t, t.TempDir(), "source")
	source.write("old", "dir/file", "elsewhere/file")
	p := copyOf(source)
	p.sandbox.write("new", "dir/file", "dir/added")
	must(t, os.RemoveAll(source.path("dir")))
	must(t, os.Symlink("elsewhere", source.path("dir")))
	want := source.look()
	expectError(t, p.apply(), "conflict", "\n  dir\n")
	expectSame(t, "after the refusal", source.look().identity, want.identity)
}

func TestRemovingADirectorySparesWhatIsIgnoredOrNewInIt(t *testing.T) {
	source := in(t, t.TempDir(), "source")
	source.write("old", "dir/file", "dir/.env", "nested/.git/HEAD", "nested/file", "venv/tool")
	p := copyOf(source)
	p.Ignored = func([]record.Change) ([]record.Path, error) {
		return []record.Path{"dir/.env", "build/out", "venv/", "venv/tool"}, nil
	}
	must(t, errors.Join(os.RemoveAll(p.sandbox.path("dir")), os.RemoveAll(p.sandbox.path("nested"))))
	p.sandbox.write("new", "build/out", "venv/tool")
	must(t, os.Chmod(p.sandbox.path("venv"), 0o700))
	source.write("old", "dir/theirs")
	must(t, p.apply())
	want := in(t, source.base, "want")
	want.write("old", "dir/.env", "dir/theirs", "nested/.git/HEAD", "venv/tool")
	expectSame(t, "after the apply", source.look().content, want.look().content)
}

func TestWhichChangesAreProtected(t *testing.T) {
	f := in(t, t.TempDir(), "work")
	f.write("old", ".github/workflows/ci.yml", ".github/notes.md", "go.mod", "sub/go.mod", ".git/config", ".git/hooks/pre-push", "docs/gone")
	baseline := f.save()
	f.write("new", ".github/workflows/ci.yml", ".github/notes.md", "sub/go.mod", ".git/config", ".git/hooks/pre-push")
	must(t, os.RemoveAll(f.path("docs")))
	tree := f.save()
	for patterns, want := range map[string]string{
		".github/":        ".github/notes.md .github/workflows/ci.yml",
		".github/ !*.md":  ".github/workflows/ci.yml",
		"go.mod":          "sub/go.mod",
		"/go.mod config":  "",
		"docs/":           "docs/gone",
		".git/hooks/":     ".git/hooks/pre-push",
		"* !sub !.github": "docs/gone",
	} {
		breaches, err := f.Breaches(record.Guard{Baseline: baseline, Patterns: strings.Fields(patterns)}, tree)
		var got []string
		for _, breach := range breaches {
			got = append(got, string(breach.Path))
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %q and %v, want %s", patterns, got, err, want)
		}
	}
}
