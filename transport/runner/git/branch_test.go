//go:build unix

package git_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"agentsctl/domain/fault"
	"agentsctl/transport/runner/git"
)

const (
	project       = "put file gone dir/a; ignore '*.log'; commit base; "
	withSubmodule = "repo ../lib; git submodule -q add $TOP/lib lib; " + project
)

// clone makes a remote of what setup commits, and runs a step in a clone of it.
func (w world) clone(setup, step string) git.Branch {
	w.Helper()
	base := w.sh(".", "git init -q --template= seed; cd seed\n"+setup+`
		cd $TOP; git clone -q --template= --bare seed remote; git clone -q --template= --recurse-submodules remote sandbox
		git -C sandbox rev-parse -q --verify HEAD || :`)
	w.sh("sandbox", step)
	return git.Branch{Git: w.Git, Sandbox: w.at("sandbox"), Scratch: w.at("scratch"), Records: w.top, Base: base}
}

func (w world) target() git.Push {
	return git.Push{URL: w.at("remote"), Name: "work", Message: "leftovers", At: time.Unix(1_800_000_000, 0)}
}

func (w world) pushed() string { return w.sh("remote", "git rev-parse -q --verify work || :") }

// deliver previews and pushes, and checks that the two agree and only read the sandbox.
func (w world) deliver(b git.Branch, changes, ignored string) string {
	w.Helper()
	defer w.readsOnly("sandbox")()
	var patch bytes.Buffer
	previewed, err := b.Preview(w.Context(), &patch)
	if err != nil {
		w.Fatal(err)
	}
	commit, c, err := b.Push(w.Context(), w.target())
	if err != nil {
		w.Fatal(err)
	}
	if want := parse(changes); !slices.Equal(previewed.Changes, want) || !slices.Equal(c.Changes, want) {
		w.Errorf("previewed %q and pushed %q, want %q", previewed.Changes, c.Changes, want)
	}
	w.equal("ignored in the preview", join(previewed.Ignored), ignored)
	w.equal("ignored in the push", join(c.Ignored), ignored)
	w.equal("the remote's branch", w.pushed(), commit)
	if changes == "" {
		w.equal("the commit and patch", commit+patch.String(), "")
		return commit
	}
	if err := os.WriteFile(w.at("patch"), patch.Bytes(), 0o600); err != nil {
		w.Fatal(err)
	}
	// The seed lacks the new objects, so the patch has to carry them.
	w.equal("the patched tree", w.sh("seed", "HOME=$TOP; git apply --cached ../patch; git write-tree"), w.sh("remote", "git rev-parse work^{tree}"))
	return commit
}

// withholds checks that neither a preview nor a push succeeds, and returns the push's error.
func (w world) withholds(b git.Branch, saying string) error {
	w.Helper()
	defer w.readsOnly("sandbox", "remote")()
	_, err := b.Preview(w.Context(), nil)
	w.fails(err, saying)
	_, _, err = b.Push(w.Context(), w.target())
	w.fails(err, saying)
	return err
}

func TestABranchCarriesTheSandbox(t *testing.T) {
	const sparse = "git sparse-checkout set --sparse-index other; "
	for name, c := range map[string]struct {
		step, changes, ignored, log string
		exclude                     []string
		includeIgnored              bool
	}{
		"nothing new":         {step: "touch file; mkdir empty; put a.log", ignored: "a.log"},
		"uncommitted changes": {step: "put file new; rm gone; chmod +x dir/a; ln -s file link", changes: "~dir/a ~file -gone +link +new", log: "leftovers base"},
		"commits alone":       {step: "put a; commit one", changes: "+a", log: "one base"},
		"commits and leftovers": {
			step: "put a; commit one; git checkout -q --detach; put b; commit two; put c", changes: "+a +b +c", log: "leftovers two one base",
		},
		"changes since staging": {step: "put file a b; git add .; git checkout -q HEAD file; rm a; put b", changes: "+b"},
		"an unfinished merge": {
			step:    "git checkout -qb side; put file; commit; git checkout -q main; echo x >file; commit; git merge side || :",
			changes: "~file",
		},
		"a binary file":         {step: `printf 'a\0b' >binary`, changes: "+binary"},
		"odd names":             {step: "put '*' ':!a' 'b\nc' -d é", changes: "+* +-d +:!a +b\nc +é"},
		"swapped kinds":         {step: "rm -r file dir gone; put file/a dir; ln -s dir gone", changes: "+dir -dir/a -file +file/a ~gone"},
		"a directory moved":     {step: "mv dir real; ln -s real dir", changes: "+dir -dir/a +real/a"},
		"ignored files":         {step: "put a a.log dir/b.log", changes: "+a", ignored: "a.log dir/b.log"},
		"ignored, included":     {step: "put a.log", includeIgnored: true, changes: "+a.log"},
		"force-added files":     {step: "put a.log; git add -f a.log; commit; put a.log b.log; git add -f b.log", changes: "+a.log +b.log"},
		"an ignored repository": {step: "repo in.log; put a", changes: "+a", ignored: "in.log/"},
		"excluded paths": {
			step: "put cache/a file a.log; repo cache/in", exclude: []string{"cache/", "file"}, includeIgnored: true, changes: "+a.log ~file",
		},
		"an exception to exclude is none to .gitignore": {
			step: "put a.log a.txt b.txt", exclude: []string{"*.txt", "!a.*"}, changes: "+a.txt", ignored: "a.log",
		},
		"info/exclude": {step: "mkdir .git/info; echo mine >.git/info/exclude; put mine a", changes: "+a", ignored: "mine"},
		"index flags and a stale lock": {
			step:    "git update-index --assume-unchanged file; git update-index --skip-worktree dir/a gone; put file dir/a; rm gone; touch .git/index.lock",
			changes: "~dir/a ~file -gone",
		},
		"a directory named as a pattern":      {step: "put '[d]ir/a' 'dir/*'", exclude: []string{"none"}, changes: "+[d]ir/a +dir/*"},
		"no index":                            {step: "rm .git/index; put file", changes: "~file"},
		"a sparse checkout":                   {step: sparse + "test ! -e dir; rm gone; put file", changes: "~file -gone"},
		"writes outside a sparse checkout":    {step: sparse + "echo x >x; mkdir dir; mv x dir/a; put dir/b", changes: "~dir/a +dir/b"},
		"unrelated history":                   {step: "git checkout -q --orphan fresh; put a; commit one", changes: "+a", log: "leftovers base"},
		"an unborn branch":                    {step: "git checkout -q --orphan fresh; put a", changes: "+a", log: "leftovers base"},
		"a repository whose .git was removed": {step: "repo in; commit; rm -rf in/.git", changes: "+in/file"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			b := w.clone(project, c.step)
			b.Exclude, b.IncludeIgnored = c.exclude, c.includeIgnored
			w.deliver(b, c.changes, c.ignored)
			if c.log != "" {
				w.equal("the history", w.sh("remote", "echo $(git log --format=%s work)"), c.log)
			}
		})
	}
}

func TestAnEmptyRemoteGetsItsFirstBranch(t *testing.T) {
	for name, c := range map[string]struct{ step, changes string }{
		"nothing": {}, "files": {"put a", "+a"}, "commits": {"put a; commit; put b", "+a +b"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deliver(w.clone("", c.step), c.changes, "")
		})
	}
}

func TestAShallowCloneIsPushed(t *testing.T) {
	w := newWorld(t)
	b := w.clone("commit first; "+project, "cd ..; rm -rf sandbox; git clone -q --depth 1 file://$TOP/remote sandbox; put sandbox/a")
	w.deliver(b, "+a", "")
	w.equal("the history", w.sh("remote", "echo $(git log --format=%s work)"), "leftovers base first")
}

func TestAnUnreadableDirectoryThatIsIgnoredIsNoObstacle(t *testing.T) {
	skipAsRoot(t)
	w := newWorld(t)
	defer w.sh(".", "chmod -R u+rwX sandbox")
	w.deliver(w.clone(project, "put a db.log/a; chmod 0 db.log"), "+a", "db.log/")
}

func TestSubmodulesPassWhenTheyHoldNoWork(t *testing.T) {
	for name, c := range map[string]struct{ step, changes string }{
		"clean":             {"touch -t 200101010000 lib/file; put a", "+a"},
		"not checked out":   {"git submodule -q deinit lib; put a", "+a"},
		"bumped":            {"(cd ../lib; put b; commit); git -C lib pull -q origin main", "~lib"},
		"bumped and pushed": {"cd lib; put b; commit; git push -q origin HEAD:refs/heads/side", "~lib"},
		"added":             {"git submodule -q add $TOP/lib more", "~.gitmodules +more"},
		"removed":           {"git rm -q lib", "~.gitmodules -lib"},
		"made plain files":  {"rm lib/.git; put lib/b", "-lib +lib/b +lib/file"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deliver(w.clone(withSubmodule, c.step), c.changes, "")
		})
	}
}

func TestWorkInANestedRepositoryIsRefusedByName(t *testing.T) {
	for name, c := range map[string]struct{ step, at string }{
		"embedded":                           {"repo dir/in", "dir/in"},
		"embedded and committed":             {"repo in; commit", "in"},
		"embedded with no commit":            {"git init -q in; put in/a", "in"},
		"in place of a file, with no commit": {"rm file; git init -q file; put file/a", "file"},
		"in place of a file":                 {"rm file; repo file", "file"},
		"a modified submodule":               {"put lib/file", "lib"},
		"a new file in a submodule":          {"put lib/new; git config --global status.showUntrackedFiles no", "lib"},
		"a submodule set to ignore":          {"put lib/file; git config -f .gitmodules submodule.lib.ignore all", "lib"},
		"an unpushed commit":                 {"cd lib; put new; commit", "lib"},
		"an unpushed tag":                    {"cd lib; put new; commit; git tag v1", "lib"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			if err := w.withholds(w.clone(withSubmodule, c.step), ":\n  "+c.at+"\nIn "); !fault.Is(err, fault.Refused) {
				t.Errorf("%v is no refusal", err)
			}
		})
	}
}

func TestWhatGitCannotTakeFailsVisibly(t *testing.T) {
	for name, c := range map[string]struct{ step, saying string }{
		"an unreadable tracked file":  {"put file; chmod 0 file", "file"},
		"an unreadable new file":      {"put secret; chmod 0 secret", "secret"},
		"an unreadable directory":     {"put secret/a; chmod 0 secret", "secret"},
		"a directory without search":  {"put dir/a; chmod 600 dir", "dir/a"},
		"a name that git reserves":    {"put git~1/a", "git~1"},
		"a file in Git LFS":           {"echo '*.bin filter=lfs' > .gitattributes; put model.bin", "no git-lfs to upload them with:\n  model.bin"},
		"no repository":               {"rm -rf .git", "roll back"},
		"a repository without a base": {"rm -rf .git; repo .", "roll back"},
	} {
		t.Run(name, func(t *testing.T) {
			if strings.Contains(c.step, "chmod") {
				skipAsRoot(t)
			}
			w := newWorld(t)
			defer w.sh(".", "chmod -R u+rwX sandbox")
			_ = w.withholds(w.clone(project, c.step), c.saying)
		})
	}
}

func TestPushingAgainChangesNothing(t *testing.T) {
	w := newWorld(t)
	b := w.clone(project, "put a")
	first := w.deliver(b, "+a", "")
	w.equal("the date", w.sh("remote", "git log -1 --format='%at %ct' work"), "1800000000 1800000000")
	again, _, err := b.Push(t.Context(), w.target())
	if again != first || w.pushed() != first || err != nil {
		t.Errorf("got %q, %v; want %q", again, err, first)
	}
}

func TestABranchWithOtherCommitsIsRefusedAndKept(t *testing.T) {
	for name, step := range map[string]string{"unseen": "put a", "fetched": "git fetch -q; put a"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			b := w.clone(project, "(cd ../seed; put theirs; commit; git push -q ../remote HEAD:work); "+step)
			defer w.readsOnly("sandbox", "remote")()
			commit, _, err := b.Push(t.Context(), w.target())
			if !fault.Is(err, fault.Refused) || fault.From(err).Reason != "conflict" || commit != "" {
				t.Errorf("got %q, %v; want a conflict", commit, err)
			}
		})
	}
}

func TestADeclinedPushSaysWhy(t *testing.T) {
	for name, c := range map[string]struct{ remote, saying string }{
		"a hook":        {"script hooks/pre-receive 'echo needs a ticket; exit 1'", "needs a ticket"},
		"a silent hook": {"script hooks/pre-receive 'exit 1'", "pre-receive hook declined"},
		"no repository": {"rm HEAD", "does not appear to be a git repository"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			b := w.clone(project, "put a; cd ../remote; "+c.remote)
			defer w.readsOnly("sandbox", "remote")()
			commit, _, err := b.Push(t.Context(), w.target())
			w.fails(err, c.saying)
			w.equal("the commit", commit, "")
		})
	}
}

func TestTheSandboxsHooksAndConfigTakeNoEffect(t *testing.T) {
	w := newWorld(t)
	b := w.clone(withSubmodule, `put file; echo 'gone filter=mark' >.gitattributes; touch -t 200101010000 lib/file gone
		git init -q --bare ../decoy
		for hook in pre-push pre-commit post-index-change reference-transaction monitor; do
			script $TOP/hooks/$hook "touch $TOP/decoy/$hook; exit 1"
		done
		ln -s $TOP/hooks .git/hooks; git -C lib config core.hooksPath $TOP/hooks
		git config core.fsmonitor $TOP/hooks/monitor; git -C lib config core.fsmonitor $TOP/hooks/monitor
		git config filter.mark.clean $TOP/hooks/monitor
		git config remote.origin.url $TOP/decoy; git config url.$TOP/decoy.insteadOf $TOP/remote`)
	defer w.readsOnly("decoy")()
	w.deliver(b, "+.gitattributes ~file", "")
}

func TestTheUsersConfigDoesNotBreakABranch(t *testing.T) {
	w := newWorld(t)
	b := w.clone(project, `put file new; git mv gone moved; mkdir ../ran
		for hook in pre-push post-index-change; do script ~/hooks/$hook "touch $TOP/ran/$hook; exit 1"; done
		for pair in diff.noprefix=true diff.external=false diff.renames=copies diff.context=0 color.ui=always log.showSignature=true \
			push.gpgsign=true gpg.program=false push.default=nothing push.followTags=true core.ignoreStat=true core.splitIndex=true \
			safe.bareRepository=explicit core.hooksPath=$HOME/hooks
		do git config --file ~/settings "${pair%%=*}" "${pair#*=}"; done`)
	b.Env = append(slices.Clone(b.Env), "GIT_CONFIG_GLOBAL="+w.at("home/settings"))
	defer w.readsOnly("ran")()
	w.deliver(b, "~file -gone +moved +new", "")
}

func TestLeftoversAreCommittedAsTheUserIfGitKnowsThem(t *testing.T) {
	for name, c := range map[string]struct{ section, want string }{
		"nobody":           {"other", "agentsctl agentsctl@localhost agentsctl"},
		"a user":           {"user", "Ann ann@example.com Ann"},
		"only a committer": {"committer", "agentsctl agentsctl@localhost Ann"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deliver(w.clone(project, "put a; printf '["+c.section+`]\nname=Ann\nemail=ann@example.com\n' >~/.gitconfig`), "+a", "")
			w.equal("the identity", w.sh("remote", "git log -1 --format='%an %ae %cn' work"), c.want)
		})
	}
}
