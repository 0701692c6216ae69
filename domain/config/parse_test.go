package config_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/agent"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/document"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
)

var trackers = config.TrackerProducts{
	{
		Kind: "plane", Title: "Plane", HostedAPI: "https://api.plane.so", HasWorkspaces: true,
		States: config.States{Todo: "Todo", InProgress: "In Progress", Review: "Review", Waiting: "Waiting"},
	},
	{Kind: "gitea", Title: "Gitea", IsForge: true},
	{Kind: "github", Title: "GitHub", HostedAPI: "https://api.github.com", HostedPages: "https://github.com", IsForge: true},
}

func parse(text string) (config.Config, error) {
	return config.Parse(document.File{Name: "agents.yaml", Data: []byte(text)}, "/etc/agentsctl", trackers)
}

const full = `tick: 1m30s
runs: {stall: 1h, retry_after: [1s], transient_patterns: flaky mirror}
terminals:
  build1:
    ssh: dev@build1.example.com:2222
    identity_file: keys/id
    concurrency: 0
    min_free_disk: 2GB
    env: {CI: true}
agents:
  codex:
    model: sol
    effort: medium
    models: {sol: {name: gpt-6.2-sol, effort: high}}
    tier_defaults: {sol: fast}
  script: {kind: command, command: [/opt/my agent.sh, -v]}
projects:
  GW:
    tracker: {kind: github, url: "https://GitHub.com/", repo: team/app, token_file: token}
    source: git@example.com:team/app.git
    routes: {"@bot": {terminal: build1, agent: script, workdir: /srv/app}}
    owner: maintainer
    states: {review: needs review}
    checkpoint: false
    env_patterns: no space
  OPS:
    tracker: {kind: plane, workspace: acme, token_env: PLANE_KEY}
    source: ./ops
    routes: {bot: {agent: codex}}
    checkpoint: {exclude: [tmp/]}
    prompt: "{{.Title}}"
`

func TestSettingsAndTheirDefaults(t *testing.T) {
	c, err := parse("\ufeff" + strings.ReplaceAll(full, "\n", " # note\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	c = c.OnHost(config.Host{Cores: 8, Root: "/state/local"})
	terminal := config.Terminal{
		SSH: "dev@build1.example.com:2222", IdentityFile: "/etc/agentsctl/keys/id", Root: "~/.agentsctl",
		MinFreeDisk: 2e9, Env: map[string]string{"CI": "true"}, LinkTimeout: config.Duration{Duration: 15 * time.Second},
	}
	if got := c.Terminals["build1"]; !reflect.DeepEqual(got, terminal) {
		t.Errorf("build1 is %+v", got)
	}
	if got := c.Terminals["local"]; got.Concurrency != 8 || got.Root != "/state/local" {
		t.Errorf("local is %+v", got)
	}
	codex := run.Command{Kind: agent.Codex, Program: []string{"codex"}, Permissions: run.Workspace, Model: "gpt-6.2-sol", Effort: "high", Tier: "fast"}
	if got := c.Agents["codex"].Invocation(); !reflect.DeepEqual(got, codex) {
		t.Errorf("codex is %+v", got)
	}
	if c.Agents["claude-code"].Binary != "claude" || c.Tick.Duration != 90*time.Second || c.Runs.Grace.Duration != 10*time.Second {
		t.Errorf("got %+v", c)
	}
}

func TestTheLimitsThatHoldUnlessTheyAreSet(t *testing.T) {
	c, err := parse("terminals: {box: {ssh: box}}")
	if err != nil {
		t.Fatal(err)
	}
	for setting, tc := range map[string]struct{ got, want any }{
		"tick":            {c.Tick.Duration, 5 * time.Second},
		"retention":       {c.Retention.Duration, 14 * 24 * time.Hour},
		"stall":           {c.Runs.Stall.Duration, 30 * time.Minute},
		"concurrency":     {c.Terminals["box"].Concurrency, 1},
		"exec_timeout":    {c.Containers.ExecTimeout.Duration, 120 * time.Second},
		"health_interval": {c.Containers.HealthInterval.Duration, 30 * time.Second},
		"keep":            {c.Containers.Keep, 200},
	} {
		if tc.got != tc.want {
			t.Errorf("%s is %v, want %v", setting, tc.got, tc.want)
		}
	}
}

func TestAProjectsSettingsAndTheirDefaults(t *testing.T) {
	c, err := parse(full)
	if err != nil {
		t.Fatal(err)
	}
	want := config.Project{
		Tracker: config.Tracker{Kind: "github", URL: "https://api.github.com", Repo: "team/app", TokenFile: "/etc/agentsctl/token"},
		Poll:    config.Duration{Duration: 10 * time.Second}, Budget: config.Duration{Duration: 2 * time.Hour}, MaxThreadRounds: 8, MaxProgressRounds: 10,
		Source: "git@example.com:team/app.git", Owner: "maintainer", Reviewer: "maintainer", Locale: config.English,
		Routes: map[string]config.Route{"bot": {Terminals: []string{"build1"}, Agent: "script", Workdir: "/srv/app"}},
		States: config.States{Todo: "state/todo", InProgress: "state/in-progress", Review: "needs review", Waiting: "state/waiting"},
		Rules:  run.Rules{EnvPatterns: []string{"no space"}}, Checkpoint: config.Checkpoint{Policy: checkpoint.Policy{Off: true}},
		Caps: config.Caps{Runs: 20, UnchangedRounds: 5},
	}
	if got := c.Projects["GW"]; !reflect.DeepEqual(got, want) {
		t.Errorf("GW is %+v", got)
	}
	if got := c.Projects["OPS"]; got.Tracker.String() != "plane acme/OPS" || got.Source != "/etc/agentsctl/ops" || got.States.Todo != "Todo" {
		t.Errorf("OPS is %+v", got)
	}
	if files := c.KeyFiles(func(string) bool { return false }); !slices.Equal(files, []string{"$PLANE_KEY", "/etc/agentsctl/keys/id", "/etc/agentsctl/token"}) {
		t.Errorf("every node needs %q", files)
	}
	var stored config.Config
	if encoded, _ := json.Marshal(c); json.Unmarshal(encoded, &stored) != nil || !reflect.DeepEqual(stored.Projects, c.Projects) {
		t.Errorf("stored as %s, they read %+v", encoded, stored.Projects)
	}
}

const delivering = `
agents:
  codex: {model: sol, models: {sol: {name: gpt-6.2-sol}}, prices: {sol: {input: $1.25, output: 10}, default: {input: 2, cached_input: 0, output: 4}}}
projects:
  GW:
    tracker: {kind: gitea, url: "https://git.example.com", repo: team/app, token_env: GITEA}
    source: git@example.com:team/app.git
    routes: {bot: {agent: codex}}
    trusted: [maintainer]
    pull_request: true
    caps: {runs: 5, cost: 2.50, day: {tokens: 5000000000}}
    hooks: {before_run: make up}
  OPS:
    tracker: {kind: plane, workspace: acme, token_env: PLANE}
    source: git@example.com:team/ops.git
    routes: {bot: {agent: codex}}
    trusted: [maintainer]
    pull_request: {forge: {kind: github, repo: team/ops, token_env: HUB}, base: release/2, draft: true, max_fixes: 0}
`

func TestTheSettingsOfPullRequestsCapsHooksAndPrices(t *testing.T) {
	c, err := parse(delivering)
	if err != nil {
		t.Fatal(err)
	}
	gw, ops, codex := c.Projects["GW"], c.Projects["OPS"], c.Agents["codex"]
	for want, got := range map[string]string{
		"{gitea team/app  false [maintainer] 3}": fmt.Sprint(*gw.PullRequest),
		"{github team/ops release/2 true [] 0}":  fmt.Sprint(*ops.PullRequest), // Plane's maintainer is not GitHub's.
		"{5 5 {0 2.5} {5000000000 0}}":           fmt.Sprint(gw.Caps),
		"make up 10m0s":                          fmt.Sprint(gw.Hooks.Script(config.BeforeRun), " ", gw.Hooks.Timeout),
		"{1.25 1.25 10} {2 0 4} {2 0 4}":         fmt.Sprint(*codex.PriceOf("gpt-6.2-sol"), *codex.PriceOf("other"), *codex.PriceOf("")),
		"[GITEA HUB PLANE]":                      fmt.Sprint(c.TokenVariables()),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAProjectThatWasStoredWithoutCapsGetsThem(t *testing.T) {
	stored := config.Config{Terminals: map[string]config.Terminal{}, Projects: map[string]config.Project{"GW": {}}}
	if got := stored.OnHost(config.Host{}).Projects["GW"].Caps; got.Runs != 20 || got.UnchangedRounds != 5 {
		t.Errorf("its caps are %+v", got)
	}
}

func TestAMistakeInAProjectIsReported(t *testing.T) {
	const (
		route   = "routes: {bot: {agent: codex}}"
		tracker = "tracker: {kind: github, repo: a/b, token_env: KEY}"
		sound   = tracker + ", " + route
		secret  = "ghp_hunter2hunter2hunter2hunter2"
	)
	for projects, want := range map[string]string{
		"my-app: {" + sound + "}":                                                             "cannot name a project",
		"a: {" + sound + "}, A: {" + sound + "}":                                              "differ only in case",
		"A: {" + sound + "}, B: {" + sound + "}":                                              "would be worked twice",
		"A: {" + route + "}":                                                                  "has no tracker",
		"A: {" + tracker + "}":                                                                "has no routes",
		"A: {" + tracker + ", routes: {bot: {}}}":                                             "has no agent",
		"A: {routes: {bot: {agent: codx}}}":                                                   `did you mean "codex"?`,
		"A: {routes: {bot: {terminals: []}}}":                                                 "has no terminal",
		"A: {routes: {bot: {terminal: nowhere}}}":                                             `no terminal is named "nowhere"`,
		"A: {routes: {bot: {terminal: box, workdir: app}}}":                                   "the work runs on box",
		"A: {tracker: {kind: gitea, repo: a/b}}":                                              "has no address",
		"A: {tracker: {kind: plane}}":                                                         "needs `workspace`",
		"A: {tracker: {kind: github, repo: a/b}}":                                             "`token_file` or `token_env`",
		"A: {tracker: {repo: 'https://h/a/b'}}":                                               "the owner and the name alone",
		"A: {tracker: {url: git.example.com}}":                                                "such as https://",
		"A: {tracker: {url: 'https://u:hunter2@h'}}":                                          "holds a credential",
		"A: {tracker: {token: " + secret + "}}":                                               "holds no token",
		"A: {tracker: {token_env: " + secret + "}}":                                           "name of a variable",
		"A: {tracker: {token_file: " + secret + "}}":                                          "looks like a token",
		"A: {source: 'https://u:hunter2@h/a.git'}":                                            "holds a credential",
		"A: {prompt: '{{.Body}}'}":                                                            "a prompt can use .Key",
		"A: {prompt: '{{.Title'}":                                                             "unclosed action",
		"A: {" + sound + ", states: {todo: x, review: X}}":                                    "two states are named",
		"A: {" + tracker + ", container: true, routes: {bot: {agent: codex, workdir: /srv}}}": "add that directory as a resource",
		"A: {trusted: []}":                                                                    "`trusted` is empty",
		"A: {locale: cn}":                                                                     "`locale` cannot be",
		"A: {pull_request: true}":                                                             "a `source` that is the git URL",
		"A: {mirror: bx}":                                                                     `no terminal is named "bx"`,
		"A: {tracker: {kind: plane, workspace: w, token_env: KEY}, pull_request: true}":       "Plane has no pull requests",
		"A: {pull_request: {forge: {token: " + secret + "}}}":                                 "holds no token",
		"A: {pull_request: {base: --force}}":                                                  "cannot name a branch",
		"A: {pull_request: {base: release/.lock}}":                                            "cannot name a branch",
		"A: {hooks: {before_start: make}}":                                                    `unknown key "before_start"`,
		"A: {caps: {runs: 0}}":                                                                "use a whole number from 1",
		"A: {caps: {day: {cost: NaN}}}":                                                       "an amount in US dollars",
		"A: {caps: {cost: 0}}":                                                                "would let nothing run",
		"A: {" + sound + ", caps: {day: {cost: 5}}}":                                          "codex reports no cost",
	} {
		_, err := parse("terminals: {box: {ssh: box}}\nprojects: {" + projects + "}")
		if !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", projects, err, want)
		}
	}
}

func TestWhatIsShownCanBeAppliedAgain(t *testing.T) {
	for _, text := range []string{full, delivering} {
		want, err := parse(text)
		if err != nil {
			t.Fatal(err)
		}
		want = want.OnHost(config.Host{Cores: 2, Root: "/state"})
		shown, err := json.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := parse(string(shown)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v, %v", shown, got, err)
		}
	}
}

func TestAMistakeIsReportedWithItsLineAndARemedy(t *testing.T) {
	const box = "terminals:\n  box:\n"
	for text, want := range map[string]string{
		"terminal: {}": `:1: unknown key "terminal"; did you mean "terminals"?`,
		"tick: 5":      ":1: `tick` cannot be \"5\"; use a positive time",
		"agents: {codex: {prices: {sol: {input: 1}}}}": ":1: a price needs `input` and `output`",
		"tick: 1ms":                       ":1: `tick` is too short",
		box:                               ":2: terminal box has no address; add `ssh:",
		box + "    ssh: -oProxyCommand=x": ":3: this is not an SSH address",
		box + "    ssh: u:hunter2@host":   ":3: this is not an SSH address",
		box + "    ssh: host:99999":       ":3: this is not an SSH address; use a port",
		box + "    ssh: h\n    concurrency: many":   ":4: `concurrency` cannot be \"many\"; use a whole number",
		box + "    ssh: h\n    min_free_disk: 1,5G": ":4: `min_free_disk` cannot be",
		box + "    ssh: h\n    env: {A-B: c}":       `:4: "A-B" cannot name a variable`,
		"terminals:\n  a/b: {ssh: h}":               `:2: "a/b" cannot be a name`,
		"terminals:\n  local: {ssh: h}":             ":2: `local` is this machine",
		"agents:\n  x: {kind: claude}":              ":2: `kind` cannot be \"claude\"; use one of: acp, claude-code, codex, command, copilot",
		"agents:\n  x: {}":                          ":2: agent x has no kind",
		"agents:\n  x: {kind: command}":             ":2: agent x has nothing to run",
		"agents:\n  codex: {permissions: readonly}": `did you mean "read-only"?`,
		"runs:\n  env_patterns: ['(']":              ":2: error parsing regexp",
		"agents:\n  codex: {effort: High}":          ":2: \"High\" would be ignored",
		"# Nothing was saved.":                      ":1: the file is empty",
	} {
		_, err := parse(text)
		if !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]config.Address{
		"alias":            {Host: "alias"},
		"ssh://u@h:22":     {User: "u", Host: "h", Port: "22"},
		"u@corp@[::1]:222": {User: "u@corp", Host: "::1", Port: "222"},
	} {
		if got, err := config.ParseAddress(text); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}
