//go:build unix

package git_test

import (
	"strings"
	"testing"

	"agentsctl/transport/runner/git"
)

// signsWithAFake has the terminal's git sign with a program whose signatures all differ. The file signings has a line for each.
const signsWithAFake = `script $TOP/bin/signer 'cat >/dev/null; test ! -e ~/locked || exit 1; echo >>~/signings; printf "\n[GNUPG:] SIG_CREATED \n" >&2
	printf "%s\n" "-----BEGIN PGP SIGNATURE-----" "$(wc -l <~/signings)" "-----END PGP SIGNATURE-----"'
	touch ~/signings; git config --global gpg.program $TOP/bin/signer; git config --global commit.gpgsign true
`

// marks prints the subject of each commit in a range, with a * if it is signed.
const marks = `marks() { for c in $(git rev-list --topo-order "$@"); do
	printf '%s%s ' "$(git log -1 --format=%s $c)" "$(git cat-file commit $c | sed -n 's/^gpgsig .*/*/p')"; done; }
`

func newSigningItem(t *testing.T) *item {
	i := newItem(t, "put file; commit base")
	i.do(signsWithAFake)
	return i
}

func (w world) signedOnBranch() string { return w.sh("remote", marks+"marks main..work") }

func (w world) signings() string { return w.sh("home", "wc -l <signings") }

func (i *item) unique() string {
	refs, err := git.Refs{Git: i.Git, Sandbox: i.branch.Sandbox, Records: i.top}.Unique(i.Context())
	if err != nil {
		i.Fatal(err)
	}
	var names []string
	for _, ref := range refs {
		names = append(names, ref.Name)
	}
	return strings.Join(names, " ")
}

func TestTheAgentsCommitsAreSignedOnceAndNobodyElsesAre(t *testing.T) {
	const (
		one, two = "put a; commit one; ", "put b; commit two; "
		// fork has a commit by someone whose address is the terminal's.
		fork = "git config --global user.email step@example.com; git config --global user.name step; (cd ../seed; put f; commit forked); "
	)
	for name, c := range map[string]struct {
		steps         []string
		log, signings string
	}{
		"commits and leftovers":           {[]string{one + two + "put c", "push"}, "leftovers* two* one*", "3"},
		"a second round":                  {[]string{one, "push", two, "push"}, "two* one*", "2"},
		"a person's commit":               {[]string{one, "push", "person 'put p'; " + two, "push"}, "Merge origin/work* theirs two* one*", "3"},
		"a person's, before a round":      {[]string{one, "push", "person 'put p'; " + two, "fetch", "put c; commit three", "push"}, "three* Merge origin/work* theirs two* one*", "4"},
		"a person's on a deleted branch":  {[]string{one, "push", fork + "person 'put p'", "fetch", "git -C ../remote branch -qD work; rm -f .git/FETCH_HEAD; " + two, "push"}, "two* theirs one*", "2"},
		"a person's from a fork":          {[]string{fork + "git pull -q --ff-only ../seed main; " + one, "push"}, "one* forked", "1"},
		"a person's, signed by hand":      {[]string{one + "put h; git add h; git commit -qS -m hand; " + two, "push"}, "two* hand* one", "2"},
		"a commit that the agent pushed":  {[]string{one + "git push -q origin work; " + two, "push"}, "two* one", "1"},
		"a rebase":                        {[]string{one + two + "git rebase -qf main", "push"}, "two* one*", "2"},
		"no reflog":                       {[]string{fork + one + "rm -r .git/logs", "push"}, "one*", "1"},
		"a rollback to the originals":     {[]string{one + "save", "push", "rollback; " + two, "push"}, "two* one*", "2"},
		"a rollback and a deleted branch": {[]string{one + "save", "push", "rollback; git -C ../remote branch -qD work", "push"}, "one*", "1"},
		"a rollback and lost records":     {[]string{one + "save", "push", "rollback; rm ../signed-commits ../branch-ledger; " + two, "push"}, "two* one*", "2"},
		"more work on the originals":      {[]string{"git checkout -qb side; " + one, "push", "git checkout -q side; " + two, "push"}, "two* one*", "2"},
		"a look at the originals":         {[]string{one + "git branch side", "push", two + "git checkout -q side", "push"}, "two* one*", "2"},
		"a merge that is not committed":   {[]string{"git checkout -qb side; " + one + "git checkout -q work; " + two + "git merge -q --no-commit side 2>&1", "push"}, "leftovers* one* two*", "3"},
	} {
		t.Run(name, func(t *testing.T) {
			i := newSigningItem(t)
			synced, err := i.play(c.steps...)
			if err != nil || len(synced.Elsewhere) > 0 {
				t.Fatalf("got %+v and %v", synced, err)
			}
			if again, err := i.call(); again.Commit != synced.Commit || err != nil {
				t.Errorf("a repeat gave %+v and %v", again, err)
			}
			i.equal("the branch", i.signedOnBranch(), c.log)
			i.equal("signatures made", i.signings(), c.signings)
			i.equal("the sandbox", i.do("git fsck --no-dangling; git rev-parse HEAD; git status --porcelain"), i.pushed())
			i.equal("unique work", i.unique(), "")
		})
	}
}

func TestASignedCopyKeepsAuthorsDatesMessagesAndMerges(t *testing.T) {
	i := newSigningItem(t)
	const describe = `git log --topo-order --date=raw --format='%T %an %ae %ad %cn %ce %cd %e %B' --graph main..work`
	want := i.do(`export GIT_COMMITTER_DATE='2003-04-05T06:07:08-0930'
		git checkout -qb side; put a; git add a; git commit -q --author 'Zoë <zoe@example.com>' --date '2001-02-03T04:05:06+0545' --cleanup=verbatim -m '# one  '
		git checkout -q work; put b; git add b; git -c i18n.commitEncoding=latin1 commit -q -m "$(printf 'caf\351\n\nbody')"
		git commit -q --allow-empty --allow-empty-message -m ''; git merge -q --no-edit side
		` + describe)
	if _, err := i.play("push"); err != nil {
		t.Fatal(err)
	}
	i.equal("the history", i.sh("remote", describe), want)
	i.equal("signed commits", i.sh("remote", "git log --format=raw work | grep -ac ^gpgsig"), "4")
}

func TestAPushThatIsCutShortKeepsItsSignedCommits(t *testing.T) {
	i := newSigningItem(t)
	_, err := i.play("put a; commit one; touch ~/locked", "push")
	i.fails(err, "let it sign without a prompt")
	// The rollback stands for a crash before the branch has moved.
	_, err = i.play("rm ~/locked; save; script ../remote/hooks/pre-receive 'exit 1'", "push")
	i.fails(err, "declined")
	signed := i.do("git rev-parse HEAD; rollback; save; rm ../remote/hooks/pre-receive")
	i.equal("unique work before the push", i.unique(), "work")
	if _, err := i.call(); err != nil {
		t.Fatal(err)
	}
	i.equal("what was pushed", i.pushed(), signed)
	i.do("rollback")
	i.equal("unique work after a rollback to the originals", i.unique(), "")
}

func TestARollbackToTheOriginalsDoesNotBringBackWhatAForcePushRemoved(t *testing.T) {
	i := newSigningItem(t)
	_, err := i.play("put secret; commit one; save", "push", "person 'git reset -q --hard HEAD^; put p'; rollback", "push")
	i.fails(err, "was rewritten")
	i.equal("the branch", i.signedOnBranch(), "theirs")
}

func TestAPlansCommitsAreSignedOnce(t *testing.T) {
	w := newWorld(t)
	b := w.clone(project, signsWithAFake+"put a; commit one; git branch side; put b; commit two")
	first := w.deliver(b, "+a +b", "")
	w.sh("seed", "git reset -q; rm ../signed-commits")
	w.equal("a repeat", w.deliver(b, "+a +b", ""), first)
	w.sh("sandbox", "put c; commit three; git -C ../seed reset -q")
	w.deliver(b, "+a +b +c", "")
	w.equal("the branch", w.signedOnBranch(), "three* two* one*")
	w.equal("signatures made", w.signings(), "3")
	w.equal("unique work", (&item{world: w, branch: b}).unique(), "")
}
