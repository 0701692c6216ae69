//go:build unix

package git_test

import (
	"strings"
	"testing"

	"agentsctl/domain/checkpoint"
	"agentsctl/transport/runner/git"
)

// vault is a project whose secret is stored through a filter that only the sandbox's config defines.
const (
	vault  = "echo cynva >vault; echo 'vault* filter=vault' >.gitattributes; " + project
	unlock = "git config filter.vault.clean 'tr a-z n-za-m'; git config filter.vault.smudge 'tr a-z n-za-m'; rm vault; git checkout -q vault; "
	// global defines the filter on the terminal instead.
	global = "git config --global filter.vault.clean "
)

func TestAFileIsStoredOnlyAsItsFilterWouldStoreIt(t *testing.T) {
	for name, c := range map[string]struct{ step, stored, refused string }{
		"unlocked and unchanged":         {step: unlock + "put a", stored: "cynva"},
		"its attribute removed":          {step: unlock + "rm .gitattributes", stored: "cynva"},
		"staged where its filter works":  {step: unlock + "echo other >vault; git add vault", stored: "bgure"},
		"changed":                        {step: unlock + "echo other >vault", refused: "\n  vault\n"},
		"changed, with no attribute now": {step: unlock + "rm .gitattributes; echo other >vault", refused: "\n  vault\n"},
		"made executable":                {step: unlock + "chmod +x vault; touch -t 200101010000 vault", refused: "\n  vault\n"},
		"new":                            {step: unlock + "put vault2", refused: "\n  vault2\n"},
		"new, and never unlocked":        {step: "put vault2", refused: "\n  vault2\n"},
		"named in info/attributes":       {step: unlock + "mkdir .git/info; echo 'a filter=vault' >.git/info/attributes; put a", refused: "\n  a\n"},
		"by the terminal's own filter":   {step: global + "'tr a-z n-za-m'; echo other >vault", stored: "bgure"},
		"by one of those that fails":     {step: global + "false; echo other >vault", refused: "clean filter 'vault' failed"},
		"by one that the sandbox alters": {step: global + "cat; " + unlock + "echo other >vault", refused: "\n  vault\n"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			b := w.clone(vault, c.step)
			if c.refused != "" {
				_ = w.withholds(b, c.refused)
				return
			}
			if _, _, err := b.Push(t.Context(), w.target()); err != nil {
				t.Fatal(err)
			}
			w.equal("what is stored", w.sh("remote", "git show work:vault"), c.stored)
		})
	}
}

func TestABranchFollowsTheSandboxsOwnRulesForFiles(t *testing.T) {
	for name, c := range map[string]struct{ step, changes, ignored string }{
		"its own list of ignored files": {"echo mine >../ignored; git config core.excludesFile $TOP/ignored; put mine a", "+a", "mine"},
		"a file that it stopped tracking": {
			"git rm -q --cached file; ignore file; put file", "~.gitignore -file", "file",
		},
		"its line endings":           {`git config core.autocrlf true; rm file; git checkout -q file; touch -t 200101010000 file; put a`, "+a", ""},
		"a change within one second": {"echo 1 >a; touch -d 2001-01-01T00:00:00.1 a; git add a; echo 2 >a; touch -d 2001-01-01T00:00:00.2 a", "+a", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deliver(w.clone(project, c.step), c.changes, c.ignored)
			w.equal("the files", w.sh("remote", "git rev-parse work^{tree}"), w.sh("sandbox", "touch -t 200201010000 *; git add -A 2>/dev/null; git write-tree"))
		})
	}
}

func TestNewFilesThatLookLikeCredentialsAreHeldBack(t *testing.T) {
	w := newWorld(t)
	token := "ghp_" + strings.Repeat("a", 36)
	b := w.clone("echo KEY=1 >old.env; "+project, `put .env .env.local .env.example dir/id_rsa dir/id_rsa.pub credentials.go; : >empty.env; mv old.env moved.env
		printf -- '-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEIBkg4LVWM9nuwNSk\n' >key.txt; cp key.txt test.txt; echo 'test.txt agentsctl-push' >.gitattributes
		echo 'token: `+token+`' >staged.yaml; git add staged.yaml; echo '//registry.example.com/:_authToken=${TOKEN}' >.npmrc
		echo 'export DB_PASSWORD=x' >.envrc; echo 'use nix' >dir/.envrc; echo 'password: {{ .Values.password }}' >secret.yaml
		: >later.env; git add later.env; git commit -qm empty later.env; put later.env`)
	c, err := b.Preview(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	w.equal("held back", join(c.Withheld), ".env .env.local .envrc dir/id_rsa key.txt later.env staged.yaml")
	w.deliver(b, "+.env.example +.gitattributes +.npmrc +credentials.go +dir/.envrc +dir/id_rsa.pub +empty.env +later.env +moved.env -old.env +secret.yaml +test.txt", "")
}

func TestAPlansBranchIsRefusedWhereItWouldDoHarm(t *testing.T) {
	for name, c := range map[string]struct{ setup, step, branch, saying string }{
		"a credential in an earlier commit": {project, "put .env; commit; git rm -q .env; put a; commit", "work", "look like credentials, so nothing was pushed:\n  .env\n"},
		"a purged commit": {
			project + "put secret; commit", "put a; git -C ../remote update-ref refs/heads/main main^", "work", "a force-push has removed from main",
		},
		"the first branch of all": {"", "put a", "agents/x", "--branch main"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			b, push := w.clone(c.setup, c.step), w.target()
			defer w.readsOnly("sandbox", "remote")()
			push.Name = c.branch
			_, _, err := b.Push(t.Context(), push)
			w.fails(err, c.saying)
		})
	}
}

func TestASyncUndoesNothingThatAPersonDid(t *testing.T) {
	for name, c := range map[string]struct {
		steps         []string
		answer, files string
	}{
		"a reset past their commit":  {[]string{"person 'put p'", "push", "git reset -q --hard origin/main; put b", "push"}, "pushed taken", "b file p"},
		"a squash over their commit": {[]string{"person 'put p'", "push", "git reset -q --soft origin/main; put b; commit", "push"}, "pushed taken", "a b file p"},
		"a rollback of what they changed": {
			[]string{"person 'put a'", "push", "rollback; put b", "push"}, "build on work that has been taken back here:\n  a\n", "a file",
		},
		"the merge that this asks for": {
			[]string{"person 'put a'", "push", "rollback; put b", "fetch", "git merge -q --no-commit origin/work", "push"}, "pushed", "a b file",
		},
		"a rollback with no ledger": {
			[]string{"person 'put p'", "push", "rm ../branch-ledger; rollback; put b", "push"}, "pushed taken", "b file p",
		},
		"a rollback of what the agent pushed itself": {
			[]string{"put c; commit; git push -q origin work", "push", "rollback; put b", "push"}, "pushed", "b file",
		},
		"a rollback after the agent rebased their commit": {
			[]string{"person 'put p'; cd ../seed; git checkout -q main; put m; commit; git push -q ../remote main", "push", "git rebase -q origin/main", "push", "rollback; put b", "push"}, "pushed taken", "b file m p",
		},
		"a rollback after they rebased the branch": {
			[]string{"cd ../seed; put m; commit; git push -q ../remote main; person 'git rebase -q main; put p'", "fetch", "rollback; put b", "push"}, "pushed taken", "b file m p",
		},
		"a rollback past their edit within a merge": {
			[]string{"cd ../seed; put m; commit; git push -q ../remote main; person 'git merge -q --no-commit main 2>&1; put p'", "push", "rollback; put b", "push"}, "pushed taken", "b file m p",
		},
		"their removal of our last commit": {
			[]string{"put b", "push", "git -C ../remote update-ref refs/heads/work work^; put c", "push"}, "git rebase --onto origin/work", "a file",
		},
		"a merge that would bring that back": {
			[]string{rewrite + "put b", "fetch", merge, "push"}, "git rebase --onto origin/work", "a file p",
		},
		"the rebase that this asks for": {
			[]string{rewrite + "put b", "fetch", "git rebase -q --onto origin/work HEAD^", "push"}, "pushed", "a b file p",
		},
	} {
		t.Run(name, func(t *testing.T) {
			i := newItem(t, "put file; commit base")
			i.sync.Message = "What run 1" + checkpoint.LeftUncommitted
			if got := answer(i.play(append([]string{"save; put a", "push"}, c.steps...)...)); !strings.Contains(got, c.answer) {
				t.Errorf("got %q, want %q", got, c.answer)
			}
			i.equal("the branch", i.sh("remote", "echo $(git ls-tree --name-only work)"), c.files)
		})
	}
}

func TestOnlyTheAgentsOwnWorkIsPushed(t *testing.T) {
	const branches = project + "git checkout -qb wip; put wip; commit; git checkout -q --orphan pages; git rm -qrf .; put site; commit; git checkout -q main"
	const rewritten = "(cd ../seed; git checkout -q --orphan new; commit; git push -qf ../remote HEAD:main); "
	for name, c := range map[string]struct {
		steps         []string
		answer, files string
	}{
		"a look at a colleague's branch":  {[]string{"git checkout -q origin/wip", "push"}, "", ""},
		"a look at an unrelated one":      {[]string{"put a; commit; git checkout -q origin/pages", "push"}, "pushed", ".gitignore a dir file gone"},
		"work on a colleague's branch":    {[]string{"git checkout -q wip; put a", "push"}, "is not checked out", ""},
		"a merge of a colleague's branch": {[]string{"git merge -q origin/wip", "push"}, "pushed", ".gitignore dir file gone wip"},
		"a history begun afresh":          {[]string{"git checkout -q --orphan fresh; commit; git branch -M work", "push"}, "no commit in common", ""},
		"a base that was begun afresh":    {[]string{rewritten + "put a; commit; git branch old HEAD^", "fetch", "git rebase -q --onto origin/main old; git branch -qD old", "push"}, "pushed", ".gitignore a dir file gone"},
	} {
		t.Run(name, func(t *testing.T) {
			i := newItem(t, branches)
			if got := answer(i.play(c.steps...)); !strings.Contains(got, c.answer) {
				t.Errorf("got %q, want %q", got, c.answer)
			}
			i.equal("the branch", i.sh("remote", "echo $(git ls-tree --name-only work 2>/dev/null)"), c.files)
		})
	}
}

func TestARefusedFileThatTheAgentThenIgnoresIsTakenOutOfOurCommit(t *testing.T) {
	i := newItem(t, project)
	_, err := i.play(`put a huge; script ../remote/hooks/pre-receive 'read -r old new ref; ! git rev-list --objects $new | grep huge'`, "push")
	i.fails(err, "huge")
	i.equal("the answer", answer(i.play("ignore huge", "push")), "pushed")
	i.equal("the workspace", i.files(), "a dir file gone huge")
}

func TestWhatAHookMadeIsToldFromWork(t *testing.T) {
	const many = "mkdir site; (cd site; touch $(seq 100)); "
	for name, c := range map[string]struct{ hook, agent, answer, changes string }{
		"a file that git no longer ignores":      {"put key.log", "echo other >.gitignore", "pushed", ".gitignore before"},
		"a directory that git no longer ignores": {many + "mv site site.log", "echo other >.gitignore", "pushed", ".gitignore before"},
		"a file whose line endings git changes":  {`printf 'key\r\n' >>app.ini`, "commit", "hooks made", ""},
		"the agent's page among a hook's":        {many, "put site/page site/1", "pushed", "before site/1 site/page"},
		"a file that is to be pushed":            {"put file", "echo 'file agentsctl-push' >>.gitattributes; commit", "pushed", ".gitattributes before file"},
		"a repository":                           {"repo tool", "put a", "pushed", "a before"},
	} {
		t.Run(name, func(t *testing.T) {
			i := newItem(t, "echo '*.ini text eol=crlf' >.gitattributes; put app.ini; "+project)
			for n, script := range []string{"put before", c.hook} {
				i.do(script)
				if err := i.branch.NoteFiles(t.Context(), n == 1); err != nil {
					t.Fatal(err)
				}
			}
			if got := answer(i.play(c.agent, "push")); !strings.Contains(got, c.answer) {
				t.Errorf("got %q, want %q", got, c.answer)
			}
			i.equal("what changed", i.sh("remote", "echo $(git diff --name-only main work -- 2>/dev/null)"), c.changes)
		})
	}
}

func TestTheAgentIsLeftToCheckOutWhatOnlyItsOwnGitCan(t *testing.T) {
	for name, c := range map[string]struct{ setup, step, theirs, advice string }{
		"a filtered file": {vault, unlock, "echo bgure >vault", "can check out:\n  vault\n"},
		"a submodule":     {withSubmodule, "", "cd lib; put b; commit; cd ..", "`git submodule update` checks that out:\n  lib"},
	} {
		t.Run(name, func(t *testing.T) {
			i := newItem(t, c.setup)
			synced, err := i.play(c.step+"put a", "push", "person '"+c.theirs+"'", "fetch")
			if got := strings.Join(synced.Advice, "\n"); err != nil || !strings.Contains(got, c.advice) {
				t.Errorf("got %q and %v, want %q", got, err, c.advice)
			}
		})
	}
}

func TestOnlyKeywordsForOtherIssuesAreRefused(t *testing.T) {
	for message, refused := range map[string]bool{
		"Fixes #12": false, "See #7, which the prefix #8 disclosed #9": false,
		"closes #7": true, "Resolved: #123": true, "fix other/app#12": true, "Reopens GH-7": true, "Fixes https://example.com/other/app/issues/12": true,
	} {
		t.Run(message, func(t *testing.T) {
			i := newItem(t, project)
			i.sync.Issue = 12
			if got := answer(i.play("put a; commit '"+message+"'", "push")); strings.Contains(got, "would close or reopen") != refused {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestCommitsThatExistOnlyInASandboxAreFound(t *testing.T) {
	const inherited = "git checkout -qb old; put old; commit; git checkout -q main; put file; git stash -q; repo in; echo text >dir/.git"
	for name, c := range map[string]struct{ step, want string }{
		"what it came with":       {"git branch again old; git tag -a -m v v1", ""},
		"what is checked out":     {"put a; git add a; git commit -qm a", ""},
		"a side branch":           {"git checkout -qb side; put a; git add a; git commit -qm a; git checkout -q main", "side"},
		"one that was pushed":     {"git checkout -qb side; put a; git add a; git commit -qm a; git push -q origin side; git checkout -q main", ""},
		"one that the source has": {"git checkout -qb side; put a; git add a; git commit -qm a; git checkout -q main; git -C ../seed fetch -q ../sandbox side:side", ""},
		"stashes":                 {"put gone; git stash -q; put dir/a; git stash -q", "stash@{0} stash@{1}"},
		"a tag":                   {"git tag -a -m v v1 $(git commit-tree -m x HEAD^{tree})", "tags/v1"},
		"a detached HEAD":         {"git checkout -q --detach; put a; git add a; git commit -qm a; git checkout -q main", "a detached HEAD"},
		"a clean worktree":        {"git worktree add -q w.log", ""},
		"a worktree with changes": {"git worktree add -q w.log; put w.log/file", "w.log:uncommitted changes to HEAD"},
		"a nested repository":     {"cd in; put file; git stash -q", "in:stash@{0}"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			refs := git.Refs{Git: w.Git, Sandbox: w.clone(project, inherited).Sandbox, Records: w.top, Source: w.at("seed"), FilesDelivered: true}
			if err := refs.NoteInherited(t.Context()); err != nil {
				t.Fatal(err)
			}
			w.sh("sandbox", c.step)
			found, err := refs.Unique(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			var names []string
			for _, ref := range found {
				names = append(names, strings.TrimPrefix(string(ref.Repository)+":"+ref.Name, ":"))
			}
			w.equal("the refs", strings.Join(names, " "), c.want)
		})
	}
}
