//go:build unix

package git_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/transport/runner/git"
)

// issue is a clone on the branch "work", with what a controller remembers of it.
type item struct {
	world
	branch git.Branch
	sync   git.Sync
}

func newItem(t *testing.T, setup string) *item {
	w := newWorld(t)
	return &item{w, w.clone(setup, "git checkout -qb work"), git.Sync{Push: w.target()}}
}

// moves are what the others do between two calls.
const moves = `
person() { (cd $TOP/seed; git fetch -q ../remote work; git checkout -qf --detach FETCH_HEAD; eval "$1"; commit theirs; git push -qf ../remote HEAD:refs/heads/work); }
save() { cp -a $TOP/sandbox $TOP/saved; }
rollback() { cd $TOP; rm -rf sandbox; mv saved sandbox; cd sandbox; }
`

func (i *item) do(script string) string { i.Helper(); return i.sh("sandbox", moves+script) }

// next begins another call. Without it, a call is a repeat.
func (i *item) next(fetchOnly bool) *item {
	i.sync.FetchOnly, i.sync.At = fetchOnly, i.sync.At.Add(time.Minute)
	return i
}

func (i *item) call() (checkpoint.Synced, error) { return i.branch.Sync(i.Context(), i.sync) }

// play takes each step: "push", "fetch" or a script. It returns the last call's answer.
func (i *item) play(steps ...string) (synced checkpoint.Synced, err error) {
	i.Helper()
	for _, step := range steps {
		if step != "push" && step != "fetch" {
			i.do(step)
			continue
		}
		if err != nil {
			i.Fatal(err)
		}
		if synced.Commit != "" {
			i.sync.Pushed = synced.Commit
		}
		synced, err = i.next(step == "fetch").call()
	}
	return synced, err
}

func (i *item) files() string { return i.do("echo $(ls)") }

func answer(synced checkpoint.Synced, err error) string {
	var words []string
	for word, holds := range map[string]bool{"pushed": synced.Commit != "", "taken": synced.Taken, "behind": len(synced.Advice) > 0} {
		if holds {
			words = append(words, word)
		}
	}
	slices.Sort(words)
	if err != nil {
		return fault.From(err).Reason + ": " + err.Error()
	}
	return strings.Join(words, " ")
}

const (
	clash   = "person 'echo theirs >file'; echo ours >file"
	merge   = "git merge -q origin/work >/dev/null || :; "
	rewrite = "person 'git reset -q --soft HEAD^; put p'; "
)

func TestASyncKeepsTheBranchAndTheSandboxInStep(t *testing.T) {
	// Each case follows a push of the file a, before which the sandbox was saved.
	for name, c := range map[string]struct {
		steps []string
		// log follows first parents. dirty is what `git status` is left with.
		answer, files, log, dirty string
	}{
		"a round on another branch":          {[]string{"git checkout -q --detach; put b; commit own; put c", "push"}, "pushed", "a b c file", "leftovers own leftovers base", ""},
		"an amended commit":                  {[]string{"git mv a b; git commit -q --amend -m own", "push"}, "pushed", "b file", "leftovers own base", ""},
		"a rollback":                         {[]string{"rollback; put b", "push"}, "pushed", "b file", "leftovers leftovers base", ""},
		"a rollback, before a round":         {[]string{"rollback; put b", "fetch"}, "", "b file", "base", "?? b"},
		"a deleted branch":                   {[]string{"git -C ../remote branch -qD work", "push"}, "pushed", "a file", "leftovers base", ""},
		"a person's commit":                  {[]string{"person 'put p'; put b", "push"}, "pushed taken", "a b file p", "Merge origin/work leftovers leftovers base", ""},
		"a person's commit, before a round":  {[]string{"person 'git mv a p'", "fetch"}, "taken", "file p", "theirs leftovers base", ""},
		"a person's commit after a rollback": {[]string{"person 'put p'; rollback", "fetch"}, "taken", "file p", "Merge origin/work leftovers leftovers base", ""},
		"a rollback of what was taken": {
			[]string{"person 'put p'", "fetch", "rollback; put b", "push"}, "pushed taken", "b file p", "Merge origin/work leftovers leftovers base", "",
		},
		"a conflict, before a round": {[]string{clash, "fetch"}, "behind", "a file", "leftovers leftovers base", ""},
		"a merge that is resolved and not committed": {
			[]string{clash, "fetch", merge + "echo both >file", "push"}, "pushed", "a file", "leftovers leftovers leftovers base", "",
		},
		"a rebase that lacks only its last commit": {
			[]string{clash, "fetch", "git rebase origin/work >/dev/null || :; echo both >file", "push"}, "pushed", "a file", "leftovers theirs leftovers base", "",
		},
		"a rewritten branch that is then added to": {
			[]string{rewrite, "fetch", "person 'put q'; put b", "push"}, "pushed taken", "a b file p q", "Merge origin/work leftovers theirs base", "",
		},
		"a rewritten branch, and new work":              {[]string{rewrite + "put b", "fetch"}, "behind", "a b file", "leftovers leftovers base", ""},
		"work that cannot be committed, before a round": {[]string{"person 'put p'; repo in", "fetch"}, "behind", "a file in", "leftovers base", "?? in/"},
		"a person's file in Git LFS": {
			[]string{`person 'echo "*.bin filter=lfs" >.gitattributes; put p.bin'`, "fetch", "put b", "push"}, "pushed", "a b file p.bin", "leftovers theirs leftovers base", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			i := newItem(t, "put file; commit base")
			synced, err := i.play(append([]string{"save; put a", "push"}, c.steps...)...)
			i.equal("the answer", answer(synced, err), c.answer)
			if again, err := i.call(); !reflect.DeepEqual(again, synced) || err != nil {
				t.Errorf("a repeat gave %+v and %v, after %+v", again, err, synced)
			}
			tip := i.pushed()
			got := i.do(`git fsck --no-dangling; echo $(ls); echo $(git log --first-parent --format=%s); git rev-parse origin/work; git symbolic-ref HEAD
				ls .git | grep -E 'MERGE|rebase' || :; git status --porcelain`)
			i.equal("the sandbox", got, strings.TrimSpace(strings.Join([]string{c.files, c.log, tip, "refs/heads/work", c.dirty}, "\n")))
			if synced.Commit != "" {
				i.equal("the commit, and the sandbox's", synced.Commit+i.do("git rev-parse HEAD"), tip+tip)
			}
		})
	}
}

func TestAConflictPushesNothingAndKeepsTheWork(t *testing.T) {
	for name, c := range map[string]struct {
		steps  []string
		saying string
	}{
		"both changed a file":        {[]string{clash}, "conflict with the work:\n  file\n"},
		"a rewritten branch":         {[]string{rewrite}, "last pushed:\n  p\n"},
		"markers that are added":     {[]string{clash, "fetch", "git merge $(git rev-parse origin/work) >/dev/null || git add file"}, "unresolved conflicts, so nothing was pushed:\n  file\n"},
		"markers in a commit":        {[]string{clash, "fetch", merge + "commit"}, "unresolved conflicts, so nothing was pushed:\n  file\n"},
		"a conflict with no markers": {[]string{"person 'rm file'; put file", "fetch", merge}, "unresolved conflicts, so nothing was pushed:\n  file\n"},
		"half a rebase": {
			[]string{clash, "fetch", "put b; commit; git rebase origin/work >/dev/null || :; echo both >file"}, "middle of a rebase",
		},
		"an excluded file in the way": {[]string{"person 'put cache'; echo ours >cache"}, "\n  cache\n"},
		"an ignored file in the way":  {[]string{"person 'put dir/notes'; mkdir .git/info; echo dir >.git/info/exclude; echo mine >dir"}, "\n  dir\n"},
	} {
		t.Run(name, func(t *testing.T) {
			i := newItem(t, "put file; commit base")
			i.branch.Exclude = []string{"cache"}
			synced, _ := i.play("put a", "push")
			i.sync.Pushed = synced.Commit
			_, _ = i.play(c.steps...)
			const state = "grep '' *; ls .git | grep -E 'MERGE|rebase' || :"
			before, unchanged := i.do(state), i.readsOnly("remote")
			_, err := i.next(false).call()
			i.fails(err, c.saying)
			i.fails(err, "branch work")
			i.equal("the reason", fault.From(err).Reason, "conflict")
			i.equal("the sandbox", i.do(state), before)
			unchanged()
		})
	}
}

func TestASyncWithNothingNewPushesNothingAndUpdatesTheOtherBranches(t *testing.T) {
	i := newItem(t, project+"git branch old")
	i.equal("the answer", answer(i.play("put a.log; git fetch -q origin main:refs/remotes/origin/loose; cd ../seed; commit newer; git push -q ../remote :old; git push -q ../remote main main:old/new", "push")), "")
	i.equal("the remote's branch", i.pushed(), "")
	i.equal("the refs", i.do("echo $(git for-each-ref --format='%(refname:lstrip=3) %(subject)' refs/remotes)"), "HEAD newer main newer old/new newer")
}

func TestASyncStartsAnEmptyRemote(t *testing.T) {
	i := newItem(t, "")
	i.equal("with no work", answer(i.play("push")), "")
	i.equal("with work", answer(i.play("put a", "push")), "pushed")
}

func TestASyncThatIsDeclinedSaysWhy(t *testing.T) {
	i := newItem(t, project)
	_, err := i.play("put a; script ../remote/hooks/pre-receive 'echo needs a ticket; exit 1'", "push")
	i.fails(err, "needs a ticket")
	made := i.do("rm ../remote/hooks/pre-receive; git rev-parse HEAD")
	synced, _ := i.play("push")
	i.equal("the commit of the next try", synced.Commit, made)
}

// intercept runs script, once, in place of the first git command that matches pattern.
func (i *item) intercept(pattern, script string) {
	i.sh(".", `script shim/git "PATH='$PATH'; case \"\$*\" in `+pattern+`) if mkdir $TOP/intercepted 2>/dev/null; then . $TOP/bin/once; fi;; esac; exec git \"\$@\""
		cat >bin/once <<'END'`+"\n"+script+"\nEND")
	i.branch.Env = append(slices.Clone(i.Env), "TOP="+i.top, strings.Replace(i.Env[0], "=", "="+i.at("shim:"), 1))
}

func TestASyncThatIsCutShortIsFinishedByItsRepeat(t *testing.T) {
	const checkout = `*read-tree\ -m*checkout\ [0-9a-f]*`
	for name, c := range map[string]struct{ at, crash, log string }{
		"in the checkout":    {checkout, `git "$@"; printf t >p; rm q; exit 1`, "Merge origin/work leftovers leftovers base"},
		"and then worked in": {checkout, `git "$@"; echo mine >>b; exit 1`, "leftovers Merge origin/work leftovers leftovers base"},
		"after the push":     {`*\ push\ *`, `git "$@"; exit 1`, "Merge origin/work leftovers leftovers base"},
	} {
		t.Run(name, func(t *testing.T) {
			i := newItem(t, project)
			synced, _ := i.play("put a", "push", "person 'echo theirs >p; put q; rm -r dir; put dir'; put b")
			i.sync.Pushed = synced.Commit
			i.intercept(c.at, c.crash)
			_, err := i.next(false).call()
			i.fails(err, "exit status 1")
			i.equal("the repeat", answer(i.call()), "pushed taken")
			i.equal("the sandbox", i.do("cat p q dir; git status --porcelain"), "theirs\nq\ndir")
			i.equal("the history", i.sh("remote", "echo $(git log --first-parent --format=%s work)"), c.log)
		})
	}
}

func TestACommitBetweenTheFetchAndThePushIsMergedToo(t *testing.T) {
	i := newItem(t, project)
	i.do("put a; cd ../seed; put p; commit theirs")
	i.intercept(`*\ push\ *`, "git -C $TOP/seed push -q ../remote HEAD:refs/heads/work")
	i.equal("the answer", answer(i.play("push")), "pushed taken")
	i.equal("the files", i.files(), "a dir file gone p")
}

func TestAPersonsNewerSubmoduleIsNotUndone(t *testing.T) {
	i := newItem(t, withSubmodule)
	i.equal("the answer", answer(i.play("put a", "push", "person 'cd lib; put b; commit; cd ..'", "fetch", "put b", "push")), "pushed")
	i.equal("the submodule", i.sh("remote", "git rev-parse work:lib"), i.sh("seed/lib", "git rev-parse HEAD"))
}

func TestASyncRunsAndFollowsNothingInTheSandboxsRepository(t *testing.T) {
	const trap = `mkdir ../decoy; script ../trap "touch $TOP/decoy/ran; exit 1"; `
	for name, c := range map[string]struct{ step, answer string }{
		"config and hooks": {`printf '* merge=mark\nfile filter=mark\n' >.gitattributes; touch -t 200101010000 file; mkdir ../hooks; ln -s $TOP/hooks .git/hooks
			for hook in pre-push post-merge post-checkout post-index-change reference-transaction; do ln -s ../trap ../hooks/$hook; done
			for key in core.fsmonitor filter.mark.clean filter.mark.smudge merge.mark.driver core.alternateRefsCommand; do git config $key $TOP/trap; done
			git config url.$TOP/decoy.insteadOf $TOP/remote; git config core.worktree $TOP/decoy`, "pushed taken"},
		"a link":               {"rm -r .git/refs/remotes; ln -s $TOP/decoy .git/refs/remotes", "is not followed"},
		"a file for .git":      {"mv .git ../decoy/git; echo gitdir: $TOP/decoy/git >.git", "is not followed"},
		"borrowed objects":     {"echo $TOP/seed/.git/objects >.git/objects/info/alternates", "is not followed"},
		"a submodule's filter": {"echo '* filter=mark' >lib/.gitattributes; touch -t 200101010000 lib/file; git -C lib config filter.mark.clean $TOP/trap", "has a filter"},
		"a lazy fetch": {`git config remote.origin.promisor true; git config remote.origin.uploadpack $TOP/trap
			git rev-parse HEAD | tr 0-9a-f 1-9a-f0 >.git/refs/heads/work`, "pushed taken"},
	} {
		t.Run(name, func(t *testing.T) {
			i := newItem(t, withSubmodule)
			i.do(trap + "(cd ../seed; put p; commit; git push -q ../remote HEAD:refs/heads/work); put a\n" + c.step)
			defer i.readsOnly("decoy")()
			if got := answer(i.play("push")); !strings.Contains(got, c.answer) {
				t.Errorf("got %q, want %q", got, c.answer)
			}
		})
	}
}
