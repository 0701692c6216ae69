package main

import (
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"agentsctl/deploy/testbed"
)

// A leak is found by its last word, so that an escaped copy, or the later part of a split one, counts too.
const (
	declaredValue = `npm"\<-walrus-tusk`
	loginValue    = "sk-narwhal-horn"
)

var secretWords = []string{"tusk", "horn"}

// leaky prints $NPM_TOKEN and $VENDOR_API_KEY: whole, as JSON, and in two writes. It prints the second part only when the first has
// been read, which is once the text before that is in the log.
const leaky = `leak() {
  for value in "$NPM_TOKEN" "$VENDOR_API_KEY"; do
    printf 'whole %s\n' "$value"
    printf '{"json":"%s"}\n' "$(printf %s "$value" | sed 's/["\\]/\\&/g')"
    n=$((n+1))
    printf 'part%s %s' "$n" "${value%-*}"
    until grep -q "part$n " "$AGENTS_RUN_DIR/$1.log"; do sleep 0.01; done
    printf '%s\n' "-${value##*-}"
  done
}
n=0; leak stdout; leak stderr >&2
`

const maskedLeak = "whole ***\n{\"json\":\"***\"}\npart1 ***\nwhole ***\n{\"json\":\"***\"}\npart2 ***"

func keepsSecrets(t *testing.T, what, text string) {
	t.Helper()
	for _, word := range secretWords {
		if at := strings.Index(text, "-"+word); at >= 0 {
			t.Errorf("%s shows a secret: %q", what, text[max(0, at-80):min(len(text), at+20)])
		}
	}
}

// storesNoSecret searches a backup, and every file under the directories but for programs. The backup must hold proof.
func storesNoSecret(t *testing.T, b *testbed.Bed, proof string, dirs ...string) {
	t.Helper()
	b.Must("cluster", "backup", "backup")
	decoder, err := zstd.NewReader(strings.NewReader(b.Read("backup")))
	if err != nil {
		t.Fatal(err)
	}
	defer decoder.Close()
	records, err := io.ReadAll(decoder)
	if err != nil || !strings.Contains(string(records), proof) {
		t.Errorf("the backup lacks %q (%v)", proof, err)
	}
	keepsSecrets(t, "the backup", string(records))
	for _, dir := range dirs {
		_ = filepath.WalkDir(b.Path(dir), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && filepath.Base(filepath.Dir(path)) != "bin" {
				keepsSecrets(t, path, b.Read(path))
			}
			return nil
		})
	}
}

func declareNPMToken(b *testbed.Bed) string {
	return "secrets: {NPM_TOKEN: {file: " + b.Write("npm", declaredValue+"\n") + "}}\n"
}

func TestAPrintedSecretReachesNoCommentPullRequestRecordOrLog(t *testing.T) {
	b := newBed(t)
	b.Env = append(b.Env, "VENDOR_API_KEY="+loginValue)
	leaksNothingFromAnIssue(t, b, "local", "  local:\n", b.Home)
}

// leaksNothingFromAnIssue needs a terminal whose runs inherit $VENDOR_API_KEY.
func leaksNothingFromAnIssue(t *testing.T, b *testbed.Bed, terminal, entry string, dirs ...string) {
	t.Helper()
	forge := b.GitHub()
	p := newBoard(b, "GW", forge)
	agent := b.Write("agent", "#!/bin/sh\n"+`[ -e "$BED/fixed" ] && echo '[review]'`+"\n"+leaky+`echo done > work; [ -e "$BED/fixed" ]`)
	b.Configure(quick + declareNPMToken(b) + "agents: {leaky: {kind: command, command: [" + agent + "]}}\n" +
		"terminals:\n" + entry + "    env:\n" + gitEnv(forge) +
		"projects:\n" + p.project("agent: leaky, terminal: "+terminal, "pull_request: true", "secrets: [NPM_TOKEN]", "source: "+forge.Source()))
	b.Must("project", "setup", p.name)
	server := b.Server()

	n := p.queue("Publish the package")
	p.until(n, "waiting", testbed.Maintainer)
	contains(t, p.lastComment(n), "part4 ***")
	b.Write("fixed", "")
	p.sendBack(n)
	p.until(n, "review", testbed.Reviewer)
	contains(t, forge.Pulls()[0].Body, "part2 ")
	contains(t, b.Must("logs", p.key(n)).Output(), maskedLeak)

	keepsSecrets(t, "the issue", fmt.Sprint(p.Item(n)))
	keepsSecrets(t, "the pull request", fmt.Sprint(forge.Pulls()))
	for _, command := range [][]string{{"logs", p.key(n)}, {"issue", "show", p.key(n)}, {"events"}, {"status"}, {"config", "show"}} {
		keepsSecrets(t, strings.Join(command, " "), b.Must(command...).Output()+b.Must(append(command, "--json")...).Output())
	}
	storesNoSecret(t, b, "part2 ***", dirs...)
	b.Must("server", "stop")
	keepsSecrets(t, "the controller's log", server.Succeed().Output())
}

func TestSecretsAndVariablesGoOnlyToThoseWhoNameThem(t *testing.T) {
	b := newBed(t)
	b.Env = append(b.Env, "OF_PLAN=plan-value", "OF_STEP=step-value", "OF_AGENT=agent-value", "KEPT_AS=declared-value", "GITHUB_TOKEN=github-value")
	const show = `echo "$OF_PLAN,$OF_STEP,$OF_AGENT,$DECLARED,$KEPT_AS,$GITHUB_TOKEN,$A$B$C" >> seen`
	b.Configure(quick + "secrets: {DECLARED: {env: KEPT_AS}}\nagents:\n  script:\n    kind: command\n" +
		"    secrets: [OF_AGENT]\n    env: {A: agent, B: agent, C: agent}\n    command: '" + show + "'\n")
	p := b.Plan("run", b.Write("plan.yaml", `secrets: [OF_PLAN]
env: {B: -plan, C: -plan}
x-show: &show '`+show+`'
steps:
  - {run: *show}
  - {run: *show, secrets: [OF_STEP, DECLARED, GITHUB_TOKEN], env: {C: -step}, `+confinedIfPossible()+`}
  - {agent: script, prompt: Go., env: {C: -step}, verify: *show}
  - {run: cat seen}
`))
	equal(t, "what each run had", b.Read(p.Sandbox+"/seen"), `plan-value,,,,,,-plan-plan
plan-value,step-value,,declared-value,,github-value,-plan-step
plan-value,,agent-value,,,,agent-plan-step
plan-value,,,,,,-plan-step
`)
	contains(t, b.Must("logs", p.ID).Stdout, "***,***,,***,,***,-plan-step\n***,,***,,,,agent-plan-step\n")
	contains(t, b.Must("plan", "diff", p.ID).Stdout, "+plan-value,step-value,,declared-value,")
}

func TestASecretIsReadAtEachLaunchAndNothingStartsWithoutIt(t *testing.T) {
	b := newBed(t)
	b.Configure(quick + declareNPMToken(b))
	const note = `echo "$NPM_TOKEN $LATE" >> "$BED/seen"; `
	failed := b.Run("run", b.Write("plan.yaml", "secrets: [NPM_TOKEN]\nsteps:\n"+
		logged("a", note+`echo renewed > "$BED/npm"`)+logged("b", note+`rm "$BED/npm"`)+logged("c", note)+logged("d", note)+"    secrets: [LATE]\n"), "--json")
	exits(t, failed, 1, "the secret NPM_TOKEN has no usable value", b.Path("npm"))
	p := testbed.Decode[testbed.Plan](b, failed)
	equal(t, "the failure, and what started", p.Steps[2].Failure+": "+starts(b), "env: a b")

	b.Write("npm", "restored")
	exits(t, b.Run("plan", "resume", p.ID), 1, "$LATE is not set; export it and resume the plan")
	b.Env = append(b.Env, "LATE=exported")
	b.Must("plan", "resume", p.ID)
	equal(t, "what the steps had", b.Read("seen"), declaredValue+" \nrenewed \nrestored \nrestored exported\n")
}

func TestASecretIsMaskedInAnAgentsEventsAndInAContainer(t *testing.T) {
	b, engine := withFakeEngine(t, "")
	b.Env = append(b.Env, "VENDOR_API_KEY="+loginValue)
	codex := b.Write("codex", `#!/bin/sh
echo '{"type":"thread.started","thread_id":"t"}'
printf '{"type":"item.completed","item":{"id":"i","type":"agent_message","text":"It is %s."}}\n' "$(printf %s "$NPM_TOKEN" | sed 's/["\\]/\\&/g')"
echo '{"type":"turn.completed","usage":{"input_tokens":3,"output_tokens":4}}'
`)
	b.Configure(quick + declareNPMToken(b) + "agents: {codex: {binary: " + codex + ", secrets: [NPM_TOKEN], " + confinedIfPossible() + "}}\nterminals:\n  local:\n" + engine.Settings())
	result := b.Must("run", b.Write("plan.yaml", `steps:
  - {agent: codex, prompt: Tell.}
  - {container: local/api, secrets: [NPM_TOKEN, VENDOR_API_KEY], run: 'echo "given $NPM_TOKEN $VENDOR_API_KEY ${#NPM_TOKEN}"'}
  - {container: local/api, run: 'echo "not given <$NPM_TOKEN$VENDOR_API_KEY>"'}
`), "--json")
	p := testbed.Decode[testbed.Plan](b, result)
	equal(t, "the message", p.Steps[0].Message, "It is ***.")
	contains(t, result.Stderr, fmt.Sprint("given *** *** ", len(declaredValue)), "not given <>")
	keepsSecrets(t, "the output", result.Output())
	storesNoSecret(t, b, "It is ***.", b.Home)
}

func TestTerminalCheckGivesAnAgentItsSecrets(t *testing.T) {
	b := newBed(t)
	codex := b.Write("codex", "#!/bin/sh\n"+`printf 'the key %s was refused\n' "$NPM_TOKEN" >&2; exit 1`)
	b.Configure(quick + declareNPMToken(b) + "agents: {codex: {binary: " + codex + ", secrets: [NPM_TOKEN], " + confinedIfPossible() + "}, " +
		"claude-code: {binary: /bin/false}}\nterminals:\n  local:\n" + noRealEngine)
	contains(t, b.Run("terminal", "check", "local").Output(), "the key *** was refused")
	b.Write("npm", "\n")
	contains(t, b.Run("terminal", "check", "local").Output(), b.Path("npm")+" is empty")
}

func TestAClusterTakesOnlyDeclaredSecrets(t *testing.T) {
	b := newBed(t)
	b.InitClusterOf([]string{"one"}, "cluster").Start()
	b.Env = append(b.Env, "NPM_TOKEN="+declaredValue)
	const agent = "agents: {codex: {secrets: [NPM_TOKEN]}}\n"
	plan := b.Write("plan.yaml", "terminal: box\nsteps: [{run: 'true', secrets: [NPM_TOKEN]}]")
	exits(t, b.Run("config", "apply", "-f", b.Write("agents.yaml", someTerminal+agent)), 2, "agent codex: the secret NPM_TOKEN is not declared")
	b.Configure(someTerminal)
	exits(t, b.Run("plan", "create", plan), 2, "plan.yaml:2", "NPM_TOKEN is not declared")

	applied := b.Must("config", "apply", "-f", b.Write("agents.yaml", someTerminal+agent+"secrets: {NPM_TOKEN: {file: "+b.Path("absent")+"}}"))
	contains(t, applied.Stderr, "cannot read "+b.Path("absent"))
	b.Configure(b.Must("config", "show").Stdout)
	b.Must("plan", "create", plan)
}

func TestAValueInPlaceOfASecretsSourceIsRefusedAndNotShown(t *testing.T) {
	b := newBed(t)
	for config, advice := range map[string]string{
		"secrets: {KEY: " + loginValue + "}":                   "holds no secret's value",
		"secrets: {KEY: {value: " + loginValue + "}}":          "use one of: env, file",
		"secrets: {KEY: {env: " + loginValue + "}}":            "the name of a variable",
		"secrets: {KEY: {env: KEY, file: key}}":                "either `file` or `env`",
		"secrets: [KEY=" + loginValue + "]":                    "where each secret is kept",
		"agents: {codex: {secrets: [KEY=" + loginValue + "]}}": "cannot name a variable",
	} {
		refused := b.Run("config", "check", "-f", b.Write("agents.yaml", config))
		exits(t, refused, 2, advice)
		keepsSecrets(t, config, refused.Output())
	}
}

func TestAProjectsHooksGetItsSecretsAndVariables(t *testing.T) {
	b, p := onPlane(t)
	b.Configure(quick + declareNPMToken(b) + scriptedAgent + "projects:\n" + p.project("agent: script", "secrets: [NPM_TOKEN]", "env: {STAGE: test}",
		`hooks: {after_create: 'echo "$STAGE $NPM_TOKEN" | tee "$BED/seen"; false'}`))
	b.Must("project", "setup", p.name)
	b.Server()
	n := p.queue("Publish the package")
	p.until(n, "waiting", testbed.Maintainer)
	equal(t, "what the hook had", b.Read("seen"), "test "+declaredValue+"\n")
	keepsSecrets(t, "the issue", fmt.Sprint(p.Item(n)))
	contains(t, b.Must("logs", p.key(n)).Stdout, "test ***")
}
