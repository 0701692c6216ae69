package plan

import (
	"cmp"
	"maps"
	"path"
	"path/filepath"
	"strings"
	"unicode"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/document"
	"agentsctl/domain/fault"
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
		p.Settings.Goal = p.readPrompt(*goal, nil)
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
