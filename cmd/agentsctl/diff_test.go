package main

import (
	"fmt"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestADiffShowsRenamesAndCountsLines(t *testing.T) {
	b := newBed(t)
	b.Shell("app", `git init -q; seq 100 > long; seq 200 220 > edited; printf 'a\0b' > image; printf 'c\0d' > other; echo tool > 'old "tool"'
		printf -- '-- a/x\nstays\r\n' > dashes; git add -A; git commit -qm first; git clone -q --bare . ../remote`)
	const script = `mkdir moved; sed s/210/ten/ edited > moved/edited; rm edited; mv image moved/; mv old*  'new é'; chmod +x new*; ` +
		`printf 'e\0f' > other; seq 100 | sed 's/$/x/' > long; printf '++ b/x\nstays\r\n' > dashes`
	const stat = ` dashes                  |   2 +-
 long                    | 200 ++++++++++++++++++++--------------------
 edited => moved/edited  |   2 +-
 image => moved/image    |   0
 "old \"tool\"" => new é |   0
 other                   | binary
 6 files changed, 102 insertions(+), 102 deletions(-)
`
	ids := map[string]string{}
	for _, source := range []string{"app", "file://" + b.Path("remote")} {
		ids[source] = b.Plan("run", b.Write("plan.yaml", "source: "+source+"\nsteps:\n"+logged("a", script))).ID
		equal(t, "the counts for "+source, b.Must("plan", "diff", ids[source], "--stat").Stdout, stat)
	}
	id := ids["app"]
	equal(t, "the counts between checkpoints", b.Must("checkpoint", "diff", id, "c1", "c2", "--stat").Stdout, stat)
	contains(t, b.Must("plan", "diff", id, "--name-status").Stdout, "removed  edited\n", "added    moved/edited\n")
	exits(t, b.Run("plan", "diff", id, "--stat", "--name-status"), 2, "stat")
	contains(t, b.StartOnTTY("plan", "diff", id).Succeed().Stdout, "\x1b[1m--- a/dashes\x1b[m", "\x1b[31m--- a/x\x1b[m", "\x1b[32m+++ b/x\x1b[m")

	type diff struct {
		Files []struct {
			Path           string
			From           string `json:"renamed_from"`
			Added, Removed int
			Binary         bool
		}
		Patch string
	}
	whole := testbed.Decode[diff](b, b.Must("plan", "diff", id, "--json"))
	contains(t, fmt.Sprint(whole.Files), "{moved/edited edited 1 1 false}", "{other  0 0 true}")
	equal(t, "the JSON of --stat", fmt.Sprint(testbed.Decode[diff](b, b.Must("plan", "diff", id, "--stat", "--json"))), fmt.Sprint(diff{Files: whole.Files}))

	equal(t, "the patch in a pipe", b.Must("plan", "diff", id).Stdout, whole.Patch)
	b.Write("change.patch", whole.Patch)
	b.Shell(".", `cp -Rp app patched; cd patched; git apply --exclude=other ../change.patch; printf 'e\0f' > other`)
	b.Must("plan", "apply", id, "--yes")
	sameTree(t, "the source", b.Tree("app"), b.Tree("patched"))
	equal(t, "the counts afterwards", b.Must("plan", "diff", id, "--stat").Stdout, stat)
}
