//go:build unix

package git_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"agentsctl/domain/fault"
	"agentsctl/transport/runner/git"
)

var (
	histories = flag.Int("histories", 6, "how many random histories to play")
	firstSeed = flag.Uint64("histories.seed", 1, "the seed of the first")
)

// In each move, $N is a number that no other has. Agents name their files a*, and people theirs p* or m*.
var (
	agentsMoves = []string{
		"put a$N; commit a$N",
		"put a$N",
		"put file",
		"put a$N; git add a$N",
		"put a$N.log a$N.local",
		"git rm -q --cached --ignore-unmatch tracked.log; put tracked.log",
		"echo plain$N >vault",
		"echo plain$N >vault; commit a$N",
		"touch vault; git status >/dev/null",
		"git checkout -qb side$N; put a$N; commit a$N",
		"git checkout -qb side$N; put a$N; commit a$N; git checkout -q work",
		"git checkout -q --detach; put a$N; commit a$N",
		"git checkout -q --detach; put a$N; commit a$N; git checkout -q work",
		"git checkout -q --detach origin/main",
		"put a$N; commit a$N; git checkout -q --detach origin/main",
		"put a$N; commit a$N; git checkout -q main; put a$N.2",
		"git checkout -q work",
		"put a$N; git stash -qu",
		"git stash pop -q",
		"git log -1 --format=%s | grep -q '^[al]'; put a$N; git add -A; git commit -q --amend -m a$N",
		"git rebase -q --autostash origin/main || git rebase --abort",
		"git merge -q --no-edit origin/main || git merge --abort",
		"git reset -q --hard HEAD^",
	}
	// Between two rounds, each of these happens or does not.
	peoplesMoves = []string{
		"git -C ../remote rev-parse -q --verify work; person 'put p$N'",
		"cd ../seed; git checkout -qf main; put m$N; commit m$N; git push -q ../remote main",
		"rollback; save",
		"rm -rf ../saved; save",
	}
)

// unlocked gives the sandbox a filter and a list of ignored files that only its own config knows of.
const unlocked = `git config filter.vault.clean 'tr a-z n-za-m'; git config filter.vault.smudge 'tr a-z n-za-m'
	rm vault; git checkout -q vault; echo '*.local' >../ignored; git config core.excludesFile $TOP/ignored; save`

// These scripts judge with git itself, in the user's own configuration.
const (
	// allCommits prints those that a person can reach, in the sandbox or on the remote.
	allCommits = `git rev-list --all HEAD $(git stash list --format=%H); git -C ../remote rev-list --all`
	// storedBlobs prints what those commits hold.
	storedBlobs = `git rev-list --objects --no-object-names --all HEAD $(git stash list --format=%H); git -C ../remote rev-list --objects --no-object-names --all`
	// unnamed prints what a commit has in common with its signed copy, for each commit that it reads.
	unnamed = ` | git log --stdin --no-walk --format='%H %T,%ae,%at,%ct,%f'`
	// addAll prints the files of the tree that git would make now.
	addAll = `cp -p .git/index ../index; export GIT_INDEX_FILE=$TOP/index; git add -A; git ls-tree -r $(git write-tree); unset GIT_INDEX_FILE`
	// contents prints each file of the work tree, ignored ones too, with the blob that git would make of it.
	contents = `files=$(ls); printf '%s\n' $files >../names; git hash-object $files | paste - ../names`
)

func TestWhateverAgentsAndPeopleDoNothingIsDestroyedRevertedOrLeaked(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+uint64(*histories); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			i := newItem(t, `put file tracked.log; echo cynva >vault; echo 'vault filter=vault' >.gitattributes; git add .; ignore '*.log'; commit base`)
			i.do(unlocked)
			signing := seed%2 == 0
			if signing {
				i.do(signsWithAFake)
			}
			const rounds = 8
			for round := range rounds {
				var moves []string
				for n, move := range peoplesMoves {
					if random.IntN(2+n) == 0 {
						moves = append(moves, move)
					}
				}
				for range 1 + random.IntN(2) {
					moves = append(moves, agentsMoves[random.IntN(len(agentsMoves))])
				}
				for n, move := range moves {
					i.attempt(strings.ReplaceAll(move, "$N", fmt.Sprint(round*10+n)))
				}
				refused := i.judgeSync(random.IntN(4) == 0)
				if signing {
					i.judgeSignatures()
				}
				if refused {
					i.attempt("commit a; git checkout -q work") // Or most histories would end in one refusal after another.
				}
			}
			i.judgeKeeping()
		})
	}
}

// attempt lets a move stop where git refuses it, as an agent's would.
func (i *item) attempt(move string) {
	i.Log(move)
	i.do("set +e; (set -e; " + move + ") >/dev/null 2>&1; true")
}

func (i *item) lines(script string) []string { return strings.Split(i.do(script), "\n") }

func (i *item) onBranch() []string {
	return i.lines("git -C ../remote ls-tree -r work 2>/dev/null || :")
}

func (i *item) judgeSync(fetchOnly bool) (refused bool) {
	commits, files, branch := i.lines(allCommits), i.lines(contents), i.onBranch()
	allowed := i.do(addAll + "; " + storedBlobs)
	published := i.lines("git -C ../remote rev-list --all")
	synced, err := i.next(fetchOnly).call()
	i.Logf("fetch only: %v; answer: %s", fetchOnly, answer(synced, err))
	if err != nil && !fault.Is(err, fault.Refused) {
		i.Fatal(err)
	}

	stored, filesNow, branchNow := i.do(storedBlobs), i.lines(contents), i.onBranch()
	for _, commit := range commits {
		if !strings.Contains(stored, commit) && !i.hasSignedCopy(commit, allCommits) {
			i.Errorf("the commit %s was destroyed", commit)
		}
	}
	for _, commit := range published {
		if !strings.Contains(stored, commit) {
			i.Errorf("the remote's commit %s was rewritten", commit)
		}
	}
	for _, file := range files {
		if !slices.Contains(filesNow, file) && !strings.Contains(stored, strings.Fields(file)[0]) {
			i.Errorf("the file %s was destroyed", file)
		}
	}
	for _, file := range branch {
		if (strings.Contains(file, "\tp") || strings.Contains(file, "\tm")) && !slices.Contains(branchNow, file) {
			i.Errorf("a person's file was reverted: %s", file)
		}
	}
	for _, file := range branchNow {
		if words := strings.Fields(file); len(words) > 2 && !strings.Contains(allowed, words[2]) {
			i.Errorf("git would not have stored %s", file)
		}
	}
	if leaked := i.sh("remote", "git log --all --format=%h -G plain"); leaked != "" {
		i.Errorf("the secret is in plain text in %s", leaked)
	}
	if synced.Commit != "" {
		i.sync.Pushed = synced.Commit
		i.equal("what was pushed, and what git would store now", strings.Join(branchNow, "\n"), i.do(addAll))
	}
	return err != nil
}

// hasSignedCopy reports whether a script lists a signed commit that differs from commit only in its parents.
func (i *item) hasSignedCopy(commit, script string) bool {
	const withRemote = "export GIT_ALTERNATE_OBJECT_DIRECTORIES=$TOP/remote/objects; "
	_, want, _ := strings.Cut(i.do(withRemote+"echo "+commit+unnamed), " ")
	return slices.ContainsFunc(i.lines(withRemote+"("+script+")"+unnamed), func(line string) bool {
		name, content, _ := strings.Cut(line, " ")
		return content == want && strings.Contains(i.do(withRemote+"git cat-file commit "+name), "\ngpgsig ")
	})
}

// judgeSignatures checks that the branch has each of the agent's commits once, signed.
func (i *item) judgeSignatures() {
	if i.pushed() == "" {
		return
	}
	seen := map[string]bool{}
	for _, commit := range strings.Split(i.sh("remote", "git log -z --format=raw main..work"), "\x00") {
		unsigned := signature.ReplaceAllString(commit, "")
		if commit != "" && unsigned == commit && !strings.Contains(commit, "\n    theirs") {
			i.Errorf("this commit is not signed:\n%s", commit)
		}
		_, content, _ := strings.Cut(unsigned, "\n")
		if seen[content] {
			i.Errorf("this commit was signed twice:\n%s", commit)
		}
		seen[content] = true
	}
}

var signature = regexp.MustCompile(`(?s)\ngpgsig .*?-----END PGP SIGNATURE-----`)

// judgeKeeping checks that a sandbox whose removal would lose a commit is found out.
func (i *item) judgeKeeping() {
	refs, err := git.Refs{Git: i.Git, Sandbox: i.branch.Sandbox, Records: i.top}.Unique(i.Context())
	if err != nil {
		i.Fatal(err)
	}
	var shown []string
	for _, ref := range refs {
		shown = append(shown, ref.Commit)
	}
	safe := i.do("git -C ../remote rev-list --all; git rev-list origin/main " + strings.Join(shown, " "))
	for _, commit := range i.lines(allCommits) {
		if !strings.Contains(safe, commit) && !i.hasSignedCopy(commit, "git -C ../remote rev-list --all") {
			i.Errorf("the commit %s exists only in the sandbox, and is not among %v", commit, refs)
		}
	}
}
