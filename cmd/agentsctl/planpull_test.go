package main

import (
	"fmt"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
	"agentsctl/deploy/testbed/githubfake"
)

// loudAgent changes a file, and says what a forge would act on.
const loudAgent = `agents: {loud: {kind: command, command: [sh, -c, "echo new > new; echo 'Wrote it. Fixes #7, thanks @maintainer <b>'"]}}` + "\n"

// hasOnePull checks a plan's pull request, and that repeating the command only prints its address.
func hasOnePull(t *testing.T, b *testbed.Bed, forge testbed.Forge, id string) testbed.Pull {
	t.Helper()
	printed := b.Must("plan", "apply", id, "--pr", "--yes").Stdout
	shown := testbed.Decode[struct {
		Pull struct{ URL string } `json:"pull_request"`
	}](b, b.Must("plan", "apply", id, "--pr", "--json")).Pull
	pulls := forge.Pulls()
	if len(pulls) != 1 || !strings.HasSuffix(shown.URL, fmt.Sprint("/", pulls[0].Number)) {
		t.Fatalf("the plan has %+v, and the forge %+v", shown, pulls)
	}
	contains(t, printed, "pull request: "+shown.URL+"\n")
	contains(t, b.Must("plan", "show", id).Stdout, shown.URL)
	equal(t, "its base", pulls[0].Base, testbed.DefaultBranch)
	return pulls[0]
}

func TestTheExampleOpensOnePullRequestAlthoughItsControllerIsKilled(t *testing.T) {
	b := newBed(t)
	forge, server := b.GitHub(), b.Server()
	example := strings.NewReplacer("git@github.com:team/app.git", forge.Source(), "kind: github,", "kind: github, url: "+forge.URL()+githubfake.Prefix+",").
		Replace(b.Read(testbed.Repository("deploy/examples/pull-request.yaml")))
	plain := b.Env
	b.Env = append(plain[:len(plain):len(plain)], "GITHUB_TOKEN="+forge.Token())
	withToken := b.Env
	id := b.Plan("run", b.Write("plan.yaml", example+logged("look", `test -z "${GITHUB_TOKEN:-}"`))).ID

	b.Env = plain
	exits(t, b.Run("plan", "apply", id, "--pr", "--yes"), 1, "nothing was pushed", "$GITHUB_TOKEN is not set")
	b.Env = append(plain[:len(plain):len(plain)], "GITHUB_TOKEN=not-the-token")
	exits(t, b.Run("plan", "apply", id, "--pr", "--yes"), 1, "nothing was pushed", "401")
	b.Env = withToken
	exits(t, b.Run("plan", "apply", id, "--pr", "--branch", "main", "--yes"), 2, "would be merged into")
	exits(t, b.Run("plan", "apply", id, "--pr"), 2, "This pushes 1 change", "A pull request is opened from agents/"+id+" to main in team/app")
	equal(t, "commits so far", len(forge.Log("agents/"+id))+len(forge.Log("main")), 1)

	opened := b.PauseAt("after-pull-request")
	apply := b.Start("plan", "apply", id, "--pr", "--yes")
	opened.Reached()
	apply.Kill()
	server.Kill()
	contains(t, b.Must("plan", "show", id).Stdout, "to finish: agentsctl plan apply "+id+" --pr")
	forge.ClosePull(1) // Not even that may lead to a second.
	pull := hasOnePull(t, b, forge, id)
	equal(t, "the pull request", pull.Title+" "+pull.Branch, "Add an .editorconfig agents/"+id)
	contains(t, forge.File(pull.Branch, ".editorconfig"), "root = true")

	_, link := serveDashboard(b)
	contains(t, visit(t, link).page("plans/"+id), `/pull/1" rel="noreferrer">#1</a>`)
	equal(t, "files with the token", b.Shell(".", "grep -rlF "+forge.Token()+" state || true"), "")
	equal(t, "the token is in the server's log", strings.Contains(server.Output(), forge.Token()), false)
}

func TestACheckoutsBranchGetsAPullRequest(t *testing.T) {
	b := newBed(t)
	forge := b.GitHub()
	// The fake has its code in a directory, to which git rewrites the remote's URL.
	b.Shell(".", "git config --global url."+forge.Source()+".insteadOf "+forge.URL()+"/team/app.git")
	offersACheckout(t, b, forge, forge.URL()+"/team/app.git", "", "")
}

// offersACheckout tests a plan with the settings in header, whose source is a clone. Its forge is that of a project.
func offersACheckout(t *testing.T, b *testbed.Bed, forge testbed.Forge, remote, terminals, header string) {
	for name, value := range forge.Credentials() {
		b.Env = append(b.Env, name+"="+value)
	}
	b.Configure(loudAgent + terminals)
	b.Shell(".", "git clone -q --origin upstream "+remote+` app; cd app; git remote add origin https://git.example.test/me/other.git
		git checkout -qb topic; echo mine > mine; git add mine; git commit -qm 'Not ready'; git tag -am private v0; git config push.followTags true; echo draft > draft`)
	id := b.Plan("run", b.Write("plan.yaml", header+"name: 'Closes #8 for @maintainer'\nsource: app\nsteps: [{agent: loud, prompt: Work.}]")).ID
	apply := []string{"plan", "apply", id, "--pr", "--yes"}
	exits(t, b.Run(apply...), 1, "has no `forge`, and no project")
	b.Configure(loudAgent + terminals + "projects: {APP: {tracker: " + forge.Setting(forge.URL()) + ", routes: {bot: {terminals: [local], agent: loud}}}}")
	exits(t, b.Run(apply...), 1, "nothing was pushed", "commits of yours that upstream does not have", "Not ready")
	equal(t, "the plan", b.Show(id).State, "complete")

	b.Shell("app", "git push -q --no-follow-tags upstream topic")
	exits(t, b.Run(append(apply, "--branch", "topic")...), 1, "upstream already has a branch topic")
	forge.Commit(testbed.Maintainer, "topic", "later", "The checkout has yet to fetch this.\n")
	b.Shell("app", "git update-ref -d refs/remotes/upstream/topic")
	checkout := checkoutOf(b)
	exits(t, b.Run("plan", "apply", id, "--pr"), 2, "to a new branch agents/"+id, "your git pushes the branch to upstream", "also holds 1 pushed commit")

	pushed := b.PauseAt("after-push")
	killed := b.Start(apply...)
	pushed.Reached()
	killed.Kill()
	equal(t, "pull requests so far", len(forge.Pulls()), 0)
	pull := hasOnePull(t, b, forge, id)
	equal(t, "the branch's files", forge.File(pull.Branch, "new")+forge.File(pull.Branch, "draft"), "new\n")
	equal(t, "the checkout", checkoutOf(b), checkout)
	equal(t, "tags that were pushed", b.Shell("app", "git ls-remote --tags upstream"), "")
	contains(t, pull.Body, "Wrote it.", "Made by agentsctl plan "+id)
	text := pull.Title + pull.Body + b.Shell("app", "git log -1 --format=%B "+pull.Branch)
	for _, live := range []string{"Fixes #7", "Closes #8", "@maintainer"} {
		equal(t, live+" is in "+text, strings.Contains(text, live), false)
	}
}

func TestAPullRequestPublishesNothingOfThePersons(t *testing.T) {
	b := newBed(t)
	forge := b.GitHub()
	b.Write("app/token", forge.Token())
	b.Shell("app", "git init -q; git config url."+forge.Source()+".insteadOf work:team/app; git remote add origin work:team/app; git pull -q origin main\n"+
		"git checkout -qb side; echo > private; git add private; git commit -qm Private; git checkout -q main")
	header := "source: app\nforge: {kind: github, url: " + forge.URL() + githubfake.Prefix + ", repo: team/app, token_file: app/token}\nsteps:\n"

	refused := func(script string) {
		id := b.Plan("run", b.Write("plan.yaml", header+logged("a", script))).ID
		exits(t, b.Run("plan", "apply", id, "--pr", "--yes"), 1, "commits of yours that origin does not have", "Private")
		equal(t, "commits that were pushed", len(forge.Log("agents/"+id)), 0)
		b.Shell("app", "git branch -qD agents/"+id) // Otherwise this branch would give the next plan away.
	}
	refused("git merge -q side; echo new > new")
	refused("git merge -q side")
	b.Shell("app", "git checkout -q side; git commit -q --allow-empty -m Further; git checkout -q main")
	refused("git merge -q side~")

	p := b.Plan("run", b.Write("plan.yaml", header+logged("a", "echo new > new")))
	equal(t, "the sandbox has the token", b.Exists(p.Sandbox+"/token"), false)
	b.Must("plan", "apply", p.ID, "--branch", "work", "--yes")
	tip := b.Shell("app", "git rev-parse work; git checkout -q work; git commit -q --allow-empty -m Later")
	exits(t, b.Run("plan", "apply", p.ID, "--pr"), 2, "A pull request is opened from work", "add --yes")
	equal(t, "its head", hasOnePull(t, b, forge, p.ID).Head+"\n", tip)
}

func TestAPullRequestIsCheckedWhereItIsPushed(t *testing.T) {
	b := newBed(t)
	forge := b.GitHub()
	b.Write("token", forge.Token())
	b.Shell(".", "git init -q --bare mirror; git clone -q "+forge.Source()+" app; cd app; git config url."+forge.Source()+".insteadOf work:team/app\n"+
		"git remote set-url origin "+b.Path("mirror")+"; git config remote.origin.pushurl work:team/app\n"+
		"git commit -q --allow-empty -m Private; git push -q ../mirror HEAD")
	header := "source: app\nforge: {kind: github, url: " + forge.URL() + githubfake.Prefix + ", repo: team/app, token_file: token}\nsteps:\n"
	id := b.Plan("run", b.Write("plan.yaml", header+logged("a", "echo new > new"))).ID
	exits(t, b.Run("plan", "apply", id, "--pr", "--yes"), 1, "nothing was pushed", "Private")

	b.Shell("app", "git push -q origin HEAD:topic; git config --add remote.origin.pushurl "+b.Path("mirror"))
	exits(t, b.Run("plan", "apply", id, "--pr", "--yes"), 1, "nothing was pushed", "git remote add")
	b.Shell("app", "git remote add upstream work:team/app")
	hasOnePull(t, b, forge, id)
	equal(t, "plans' branches in the mirror", b.Shell("app", "git ls-remote ../mirror 'agents/*'"), "")
}
