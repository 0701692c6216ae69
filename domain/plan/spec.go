package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/document"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// The limits on a plan file, besides document.MaxBytes.
const (
	MaxSteps   = 10000
	MaxRetries = 100

	maxName = 200
)

// Draft is a plan file and what the command line added to it.
type Draft struct {
	File document.File `json:"file"`
	// Dir is the directory that the file is in.
	Dir      string            `json:"dir"`
	Args     map[string]string `json:"args,omitempty"`
	Terminal string            `json:"terminal,omitempty"`
	// Resumed says that the file corrects an existing plan, which may have moved to its mirror since it began.
	Resumed bool `json:"-"`
}

// World is what a draft's names are checked against. A nil field skips its checks.
type World struct {
	Config    *config.Config
	Resources container.Lookup
	Trackers  config.TrackerProducts
	// IsDir checks a path on the controller's machine, and IsDirHere checks a path on the machine of the command line.
	IsDir, IsDirHere func(path string) bool
}

// Spec is a valid plan file.
type Spec struct {
	Name     string
	Terminal string
	// Agent proposes the steps for a goal, and is the default for those that have a prompt.
	Agent    string
	Mirrors  []string
	Settings Settings
	// Steps is empty if there is a goal.
	Steps []StepSpec
}

// StepSpec is one step as its author wrote it. It has either Run, or Agent and Prompt.
type StepSpec struct {
	Name      string           `json:"name"`
	Run       string           `json:"run,omitempty"`
	Agent     string           `json:"agent,omitempty"`
	Prompt    string           `json:"prompt,omitempty"`
	Verify    string           `json:"verify,omitempty"`
	Shell     string           `json:"shell,omitempty"`
	Retries   int              `json:"retries,omitempty"`
	OnFailure OnFailure        `json:"on_failure,omitempty"`
	Timeout   time.Duration    `json:"timeout,omitempty"`
	Container container.Choice `json:"container,omitempty"`
	run.Access
	// VerifyPermissions is empty if the check has the step's own.
	VerifyPermissions run.Permissions `json:"verify_permissions,omitempty"`
}

// equal compares two steps as they are stored, where an empty list or map is the same as none.
func (s StepSpec) equal(other StepSpec) bool {
	first, _ := json.Marshal(s) // A step holds nothing that could fail to encode.
	second, _ := json.Marshal(other)
	return bytes.Equal(first, second)
}

type parser struct {
	Spec
	draft Draft
	world World
	// proposed says that an agent wrote the steps.
	proposed bool
}

// Parse reads a plan file. Every problem in it is reported with its line.
func Parse(draft Draft, world World) (Spec, error) {
	if err := checkGivenArgs(draft.Args); err != nil {
		return Spec{}, err
	}
	if draft.Terminal != "" && world.Config != nil {
		if _, err := world.Config.Terminal(draft.Terminal); err != nil {
			return Spec{}, fault.New(fault.Invalid, "--terminal: %v", err)
		}
	}
	p := &parser{draft: draft, world: world}
	p.Name = strings.TrimSuffix(filepath.Base(draft.File.Name), filepath.Ext(draft.File.Name))
	p.Settings = Settings{Args: map[string]string{}, Given: draft.Args, Strict: true}
	if err := document.Read(draft.File, p.read); err != nil {
		return Spec{}, err
	}
	p.Settings.NamedSecrets = p.namedSecrets()
	return p.Spec, nil
}

func (p *parser) read(top document.Value) {
	// These depend on other keys, which may come after them.
	var source, within, steps, goal, mirror *document.Value
	setsCheckpoint := false
	top.Read(config.WithAccess(&p.Settings.Access, document.Fields{
		"name":       func(v document.Value) { p.Name = readName(v) },
		"terminal":   p.readTerminal,
		"agent":      func(v document.Value) { p.Agent = p.readAgent(v) },
		"args":       func(v document.Value) { p.Settings.Args = readArgs(v) },
		"checkpoint": func(v document.Value) { p.Settings.Checkpoint, setsCheckpoint = checkpoint.ReadPolicy(v), true },
		"copy":       func(v document.Value) { p.Settings.Copy = checkpoint.ReadCopy(v) },
		"shell":      func(v document.Value) { p.Settings.Shell = config.ReadShell(v) },
		"source":     func(v document.Value) { source = &v },
		"forge":      p.readForge,
		"steps":      func(v document.Value) { steps = &v },
		"container":  func(v document.Value) { within = &v },
		"mirror":     func(v document.Value) { mirror = &v },
		"goal":       func(v document.Value) { goal = &v },
		"protect": func(v document.Value) {
			p.Settings.Protect = append([]string{}, document.List(v, checkpoint.ReadPattern)...)
		},
		"budget": func(v document.Value) { p.Settings.Budget = readBudget(v) },
	}))
	chosen := cmp.Or(p.draft.Terminal, p.Settings.TerminalInFile, p.terminalOf(within), p.terminalOf(source))
	p.Terminal = cmp.Or(chosen, config.Local)
	if p.world.Config != nil && chosen == "" && !p.world.Config.HasLocal() {
		top.Failf("the plan names no terminal, and a cluster has no `local`; add `terminal:`, or --terminal. `agentsctl terminal list` shows them")
	}
	p.checkSecrets(top, p.Settings.Secrets)
	checkArgTypos(top, p.Settings.Args, p.draft)
	maps.Copy(p.Settings.Args, p.draft.Args)
	if source != nil && !p.sourceIn(*source) {
		p.readSource(*source)
	}
	if within != nil {
		p.readPlansContainer(*within, setsCheckpoint)
	}
	if mirror != nil {
		p.readMirrors(*mirror)
	}
	if steps != nil {
		p.readSteps(*steps)
	}
	if goal != nil {
		p.Settings.Goal = readPrompt(*goal, p.Settings.Args)
		p.checkMetered(*goal, p.Agent)
	}
	switch {
	case !top.Valid():
	case goal == nil && len(p.Steps) == 0:
		top.Failf("the plan has no steps; add `steps:` and under it, say, `- run: make test`")
	case goal != nil && len(p.Steps) > 0:
		goal.Failf("a plan has either `steps`, or a `goal` for which an agent proposes them; remove one")
	case goal != nil && p.Agent == "":
		goal.Failf("a `goal` needs an agent to propose the steps; add %s", config.AgentChoices())
	}
}

func readName(v document.Value) string {
	name := strings.TrimSpace(v.NonBlankText())
	if len(name) > maxName || strings.ContainsFunc(name, unicode.IsControl) {
		v.Failf("a name is one line of at most %d bytes; shorten it", maxName)
	}
	return name
}

func (p *parser) readTerminal(v document.Value) {
	name := v.NonBlankText()
	p.Settings.TerminalInFile = name
	if p.world.Config != nil && p.draft.Terminal == "" && name != "" {
		_, err := p.world.Config.Terminal(name)
		v.Check(err)
	}
}

func (p *parser) readAgent(v document.Value) string {
	name := v.NonBlankText()
	if p.world.Config != nil && name != "" {
		_, err := p.world.Config.Agent(name)
		v.Check(err)
	}
	return name
}

func (p *parser) readSource(v document.Value) {
	on, isDir := p.Terminal, p.world.IsDir
	if config.IsRelative(v.Text()) && on != config.Local {
		on, isDir = config.Local, p.world.IsDirHere
	}
	source := config.ReadSource(v, p.draft.Dir, on)
	source.Uploaded = on != p.Terminal
	if on == config.Local && isDir != nil && path.IsAbs(source.Dir) && !isDir(source.Dir) {
		v.Failf("%s is not a directory; correct `source`, which if relative starts beside the plan file", source.Dir)
	}
	p.Settings.Source = source
}

func (p *parser) readMirrors(v document.Value) {
	p.Mirrors = document.List(v, func(v document.Value) string {
		name := v.NonBlankText()
		if p.world.Config != nil && name != "" {
			_, err := p.world.Config.Terminal(name)
			v.Check(err)
		}
		return name
	})
	switch s := p.Settings; {
	case !v.Valid():
	case s.Checkpoint.Off:
		v.Failf("a `mirror` gets copies of checkpoints, and the plan has `checkpoint: false`; remove one of the two")
	case s.Container.IsNamed():
		v.Failf("the container %s stays on its terminal, so the plan could not go on at a `mirror`; remove that, or use `container: true`", s.Container)
	case p.world.Config != nil && !p.draft.Resumed && work.CopyOf("", p.Terminal, p.Mirrors).To == "":
		v.Failf("the plan runs on %s, so a `mirror` there would be lost with it; name another terminal", p.Terminal)
	}
}

func (p *parser) readSteps(v document.Value) {
	items := v.Items()
	if len(items) > MaxSteps {
		items[MaxSteps].Failf("the plan passes the limit of 10,000 steps here; split it into several plans")
		return
	}
	taken := map[string]bool{}
	for i, item := range items {
		step := p.readStep(item)
		step.Name = cmp.Or(step.Name, fmt.Sprintf("step-%d", i+1))
		if taken[step.Name] {
			item.Failf("an earlier step is also named %q; give each its own name", step.Name)
		}
		taken[step.Name] = true
		p.Steps = append(p.Steps, step)
	}
}

func (p *parser) readStep(item document.Value) StepSpec {
	var s StepSpec
	item.Read(config.WithAccess(&s.Access, document.Fields{
		"name":      func(v document.Value) { s.Name = readName(v) },
		"run":       func(v document.Value) { s.Run = v.NonBlankText() },
		"agent":     func(v document.Value) { s.Agent = p.readAgent(v) },
		"prompt":    func(v document.Value) { s.Prompt = readPrompt(v, p.Settings.Args) },
		"verify":    func(v document.Value) { s.Verify = v.NonBlankText() },
		"shell":     func(v document.Value) { s.Shell = config.ReadShell(v) },
		"retries":   func(v document.Value) { s.Retries = v.Int(0, MaxRetries) },
		"timeout":   func(v document.Value) { s.Timeout = v.Duration() },
		"container": func(v document.Value) { s.Container = p.readStepsContainer(v) },

		"on_failure":         func(v document.Value) { s.OnFailure = document.OneOf(v, KeepWork, UndoWork) },
		"verify_permissions": func(v document.Value) { s.VerifyPermissions = config.ReadPermissions(v) },
	}))
	p.checkSecrets(item, s.Secrets)
	if p.proposed {
		checkProposedAccess(item, s)
	}
	if s.Run == "" {
		s.Agent = cmp.Or(s.Agent, p.Agent)
		s.OnFailure = cmp.Or(s.OnFailure, KeepWork)
		p.checkMetered(item, s.Agent)
	}
	switch {
	case !item.Valid():
	case s.Run != "" && s.Agent+s.Prompt != "":
		item.Failf("a step has either `run`, or `agent` and `prompt`; split this one in two")
	case s.Run == "" && s.Prompt == "":
		item.Failf("this step has nothing to do; add `run`, or `agent` and `prompt`")
	case s.Run == "" && s.Agent == "":
		item.Failf("this step has a prompt but no agent; add %s", config.AgentChoices())
	case s.Shell != "" && s.Run+s.Verify == "":
		item.Failf("`shell` is for a step's `run` and `verify`, and this step has neither; remove it")
	case s.VerifyPermissions != "" && s.Verify == "":
		item.Failf("this step has `verify_permissions` but no `verify`; for the step itself, write `permissions`")
	}
	return s
}
