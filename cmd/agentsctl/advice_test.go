package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// The tests of advice bring about a state, take a command from the message that a person then sees, and run it.

// advisedCommand matches a command in backticks, or one that ends its line.
var advisedCommand = regexp.MustCompile("`agentsctl ([^`]+)`|(?m)(?:: |^ +)agentsctl (.+)$")

// advice returns the arguments of the first command in a message that contains part. fill has pairs of a placeholder, such as FILE, and
// what a person would write for it.
func advice(t *testing.T, message, part string, fill ...string) []string {
	t.Helper()
	for _, found := range advisedCommand.FindAllStringSubmatch(message, -1) {
		if line := found[1] + found[2]; strings.Contains(line, part) {
			return strings.Fields(strings.NewReplacer(fill...).Replace(line))
		}
	}
	t.Fatalf("this advises no command with %q:\n%s", part, message)
	return nil
}

// obey runs the command that advice finds, and agrees to its question. The command must succeed.
func obey(t *testing.T, b *testbed.Bed, message, part string, fill ...string) string {
	t.Helper()
	return b.Must(append(advice(t, message, part, fill...), "--yes")...).Output()
}

// paste starts the command that advice finds, through a shell.
func paste(t *testing.T, b *testbed.Bed, message, part string) *testbed.Process {
	t.Helper()
	return b.Spawn("sh", "-c", `exec "$0" `+strings.Join(advice(t, message, part), " "), b.Program)
}

// refusal runs a command that must fail, and returns its message.
func refusal(t *testing.T, b *testbed.Bed, args ...string) string {
	t.Helper()
	result := b.Run(args...)
	if result.Code == 0 {
		t.Fatalf("it was not refused: %v", result)
	}
	return result.Stderr
}

// lookUp is a mistaken command, whose message advises one that shows what the person was after.
type lookUp struct{ mistake, advised, shows string }

func followLookUps(t *testing.T, b *testbed.Bed, cases []lookUp) {
	t.Helper()
	for _, tc := range cases {
		args := strings.Fields(tc.mistake)
		for i := range args {
			args[i] = strings.Trim(args[i], `"`)
		}
		if shown := obey(t, b, refusal(t, b, args...), tc.advised); !strings.Contains(shown, tc.shows) {
			t.Errorf("the advice for %q does not show %q:\n%s", tc.mistake, tc.shows, shown)
		}
	}
}

func TestAdviceForAWrongNameShowsTheRightOne(t *testing.T) {
	b := newBed(t)
	b.Configure(quick)
	file := obeyEmptyLists(t, b)
	other := b.Plan("run", file).ID
	id := b.Plan("run", planFile(b, logged("a", "true"), logged("b", "true"), logged("c", "true"))).ID
	b.Must("checkpoint", "delete", id, "c2", "--yes")
	b.Must("resource", "add", "git-checkout", "local/repo", "--location", b.Mkdir("repo"))
	followLookUps(t, b, []lookUp{
		{`plan show ""`, "plan list", id},
		{"plan show nosuchplan", "plan list", id},
		{"plan rollback " + id, "checkpoint list", id + "-c3"},
		{"plan rollback " + id + " c9", "checkpoint list", id + "-c3"},
		{"plan rollback " + id + " " + other + "-c1", "checkpoint list", id + "-c1"},
		{"plan rollback " + id + " --before b", "checkpoint list", id + "-c3"},
		{"checkpoint delete " + id + ` "" --yes`, "checkpoint list", id + "-c3"},
		{"resource show local/rep", "resource list", "local/repo"},
		{"session close", "session list", "session"},
	})

	for _, wrong := range []string{"nosuchfile", "."} {
		b.Must(append(advice(t, refusal(t, b, "cluster", "restore", wrong), "cluster backup"), "now.backup")...)
	}
	contains(t, obey(t, b, b.Must("cluster", "restore", "now.backup", "--yes").Stdout, "events"), id)

	contains(t, b.Must(append(advice(t, refusal(t, b, "logs", id+"-9"), "logs"), id)...).Stdout, id+"-3")

	obey(t, b, refusal(t, b, "checkpoint", "delete", id, "c1", "--yes"), "plan delete")
	exits(t, b.Run("plan", "show", id), 1, "not found")

	add := []string{"resource", "add", "git-checkout", "local/repo", "--location", b.Mkdir("another")}
	obey(t, b, refusal(t, b, add...), "resource remove")
	b.Must(add...)
}

// obeyEmptyLists follows what each list advises while it is empty, and returns a plan's file.
func obeyEmptyLists(t *testing.T, b *testbed.Bed) string {
	t.Helper()
	file := b.Write("first.yaml", "steps: [{run: 'true'}]")
	obey(t, b, b.Must("plan", "list").Stdout, "run", "FILE", file)
	obey(t, b, b.Must("session", "list").Stdout, "run", "FILE", file, "NAME", "nightly")
	obey(t, b, b.Must("project", "list").Stdout, "config apply", "FILE", "agents.yaml")
	contains(t, obey(t, b, b.Must("resource", "list").Stdout, "resource add"), "Examples")
	return file
}

func TestAdviceThatHoldsAPathCanBePastedIntoAShell(t *testing.T) {
	b := newBed(t)
	paste(t, b, b.Must("init", "Ann's plans").Stdout, "run").Succeed()

	address := b.InitClusterOf([]string{"a"}, "never-started").Nodes[0].Address
	made := b.Must("cluster", "init", "--out", "our cluster", "a="+address).Stdout
	paste(t, b, made, "server").UntilPrinted("msg=serving")
	b.Until("the node answers", func() bool { return paste(t, b, made, "cluster status").Wait().Code == 0 })
}

func TestAdviceToStopTheServerMakesRoomForAnother(t *testing.T) {
	b := newBed(t)
	first := b.Server()
	obey(t, b, refusal(t, b, "server"), "server stop")
	first.Wait()
	b.Server()
}

func TestAdviceAboutAContainerWorks(t *testing.T) {
	b, _ := withFakeEngine(t, "")
	b.Must("resource", "exec", "local/api", "--", "true")
	first := b.Resource("local/api").ContainerID
	obey(t, b, refusal(t, b, "resource", "rebuild", "local/api", "--yes"), "resource stop")
	b.Must("resource", "rebuild", "local/api", "--yes")
	equal(t, "the container is the same", b.Resource("local/api").ContainerID == first, false)
}

func TestAdviceAboutAClusterWorks(t *testing.T) {
	b := newBed(t)
	c := b.InitClusterOf([]string{"a"}, "cluster").Start()
	obey(t, b, b.Must("terminal", "list").Stdout, "config apply", "FILE", b.Write("agents.yaml", someTerminal))
	b.Must("cluster", "credential", "ci", "--role", "viewer", "--out", "ci.yaml", "--valid", "24h")
	b.Write("nowhere.yaml", "steps: [{run: 'true'}]")
	followLookUps(t, b, []lookUp{
		{"plan create nowhere.yaml", "terminal list", "box"},
		{"resource add git-checkout box/repo", "terminal list", "box"},
		{"cluster remove nosuchnode --yes", "cluster status", c.Nodes[0].Address},
		{"cluster transfer nosuchnode", "cluster status", c.Nodes[0].Address},
		{"cluster transfer", "cluster status", c.Nodes[0].Address},
		{"do Work. --source " + b.Mkdir("app"), "terminal list", "box"},
		{"cluster credential cd --revoke --yes", "cluster credential", "ci"},
		{"cluster credential admin --revoke --yes", "cluster renew", "renewed"},
	})

	obey(t, b, strings.Join(c.Status().Warnings, "\n"), "cluster credential", "FILE", "renewed.yaml")
	equal(t, "warnings", strings.Join(c.Status().Warnings, "\n"), "")
	obey(t, b, b.Read("renewed.yaml"), "status", "THIS-FILE", "renewed.yaml")

	added := c.Add("b")
	again := []string{"cluster", "add", "c=" + added.Address}
	obey(t, b, refusal(t, b, again...), "cluster remove")
	b.Must(again...)
	b.Must("cluster", "remove", "c", "--yes")

	added.Start()
	added.UntilPrinted("gives it a new file")
	added.Stop()
	again = append(advice(t, added.Output(), "cluster add"), "b="+added.Address)
	contains(t, refusal(t, b, again...), "b/data is an earlier node's; remove it")
	b.Shell(c.Dir, "rm -r b/data")
	paste(t, b, b.Must(again...).Stdout, "server").UntilPrinted("msg=serving")
	c.UntilWhole()
}

func TestAdviceIsFollowedByTheContextThatItNeeds(t *testing.T) {
	b := newBed(t)
	c := b.InitClusterOf([]string{"a"}, "our cluster").Start()
	dead := fmt.Sprint("127.0.0.1:", b.DeadPort())
	b.Configure("terminals: {box: {ssh: '" + dead + "', ssh_config: /dev/null, concurrency: 0}}")
	equal(t, "with the context in the environment", note(b, "first", "--context", c.Context).Stderr, "")

	b.UseContext("")
	reminder := "add --context='" + c.Context + "'\n"
	created := note(b, "second", "--context", c.Context)
	contains(t, created.Stderr, reminder)
	_, flag, _ := strings.Cut(created.Stderr, " add ")
	b.Shell(".", fmt.Sprintf("%q %s %s", b.Program, strings.Join(advice(t, created.Stdout, "plan start"), " "), flag))
	contains(t, refusal(t, b, "plan", "show", "nosuchplan", "--context", c.Context), "plan list", reminder)
	equal(t, "with no advice", b.Must("plan", "list", "--context", c.Context).Stderr, "")
	equal(t, "under JSON", note(b, "third", "--json", "--context", c.Context).Stderr, "")
	equal(t, "under a command that takes no context", b.Must("cluster", "add", "b="+dead, "--context", c.Context).Stderr, "")
	ui, _ := serveDashboard(b, "--context", c.Context)
	ui.UntilPrinted(reminder)

	// An empty flag chooses the local controller, in spite of the environment.
	b.UseContext(c.Context)
	b.Must("config", "apply", "-f", b.Write("local.yaml", quick+"terminals: {local: {concurrency: 0}}"), "--context=")
	following := b.Start("run", planFile(b, logged("a", "true")), "--context=")
	following.UntilPrinted("-f FILE`\nnote: for an agentsctl command above to reach the same controller, add --context=\n")
}
