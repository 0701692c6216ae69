package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/document"
	"agentsctl/domain/run"
)

// StepSpec is one step as its author wrote it. It has one of Run, Prompt, Review and Approve. Prompt and Review come with an Agent.
type StepSpec struct {
	Name      string           `json:"name"`
	If        string           `json:"if,omitempty"`
	Run       string           `json:"run,omitempty"`
	Agent     string           `json:"agent,omitempty"`
	Prompt    string           `json:"prompt,omitempty"`
	Review    string           `json:"review,omitempty"`
	Approve   string           `json:"approve,omitempty"`
	Verify    string           `json:"verify,omitempty"`
	Shell     string           `json:"shell,omitempty"`
	Retries   int              `json:"retries,omitempty"`
	RetryFrom string           `json:"retry_from,omitempty"`
	OnFailure OnFailure        `json:"on_failure,omitempty"`
	Thread    ThreadChoice     `json:"thread,omitempty"`
	Timeout   time.Duration    `json:"timeout,omitempty"`
	Container container.Choice `json:"container,omitempty"`
	run.Access
	// VerifyPermissions is empty if the check has the step's own.
	VerifyPermissions run.Permissions `json:"verify_permissions,omitempty"`
}

// StepKind is the key that gives a step its task.
type StepKind string

// The kinds of step.
const (
	RunStep     StepKind = "run"
	PromptStep  StepKind = "prompt"
	ReviewStep  StepKind = "review"
	ApproveStep StepKind = "approve"
)

// Kind returns the kind of a valid step.
func (s StepSpec) Kind() StepKind {
	switch {
	case s.Review != "":
		return ReviewStep
	case s.Approve != "":
		return ApproveStep
	case s.Agent != "":
		return PromptStep
	}
	return RunStep
}

// works reports whether the step has an agent that may change the files.
func (s StepSpec) works() bool { return s.Kind() == PromptStep }

// judges reports whether the step gives a verdict on the work of others.
func (s StepSpec) judges() bool { return s.Review != "" || s.Approve != "" }

// equal compares two steps as they are stored, where an empty list or map is the same as none.
func (s StepSpec) equal(other StepSpec) bool {
	first, _ := json.Marshal(s) // A step holds nothing that could fail to encode.
	second, _ := json.Marshal(other)
	return bytes.Equal(first, second)
}

// stepNames is a set of the names of steps.
type stepNames map[string]bool

// require refuses a name that is not among them. where says what uses the name.
func (earlier stepNames) require(v document.Value, where, name string) {
	if earlier[name] {
		return
	}
	advice := "no step comes before this"
	if len(earlier) > 0 {
		advice = document.Suggest(name, slices.Sorted(maps.Keys(earlier)))
	}
	v.Failf("%s names %q, which is no earlier step; %s", where, name, advice)
}

func (p *parser) readSteps(v document.Value) {
	items := v.Items()
	if len(items) > MaxSteps {
		items[MaxSteps].Failf("the plan passes the limit of 10,000 steps here; split it into several plans")
		return
	}
	earlier := stepNames{}
	for i, item := range items {
		step := p.readStep(item, earlier)
		step.Name = cmp.Or(step.Name, fmt.Sprintf("step-%d", i+1))
		if earlier[step.Name] {
			item.Failf("an earlier step is also named %q; give each its own name", step.Name)
		}
		earlier[step.Name] = true
		p.Steps = append(p.Steps, step)
	}
}

func (p *parser) readStep(item document.Value, earlier stepNames) StepSpec {
	var s StepSpec
	var retries *int
	item.Read(config.WithAccess(&s.Access, document.Fields{
		"name":      func(v document.Value) { s.Name = readName(v) },
		"if":        func(v document.Value) { s.If = readScript(v) },
		"run":       func(v document.Value) { s.Run = readScript(v) },
		"agent":     func(v document.Value) { s.Agent = p.readAgent(v) },
		"prompt":    func(v document.Value) { s.Prompt = p.readPrompt(v, earlier) },
		"review":    func(v document.Value) { s.Review = p.readPrompt(v, earlier) },
		"approve":   func(v document.Value) { s.Approve = p.readPrompt(v, earlier) },
		"verify":    func(v document.Value) { s.Verify = readScript(v) },
		"shell":     func(v document.Value) { s.Shell = config.ReadShell(v) },
		"retries":   func(v document.Value) { retries = new(v.Int(0, MaxRetries)) },
		"thread":    func(v document.Value) { s.Thread = document.OneOf(v, ContinueThread, NewThread) },
		"timeout":   func(v document.Value) { s.Timeout = v.Duration() },
		"container": func(v document.Value) { s.Container = p.readStepsContainer(v) },

		"on_failure":         func(v document.Value) { s.OnFailure = document.OneOf(v, KeepWork, UndoWork) },
		"verify_permissions": func(v document.Value) { s.VerifyPermissions = config.ReadPermissions(v) },
		"retry_from": func(v document.Value) {
			s.RetryFrom = readName(v)
			earlier.require(v, "`retry_from`", s.RetryFrom)
		},
	}))
	p.checkSecrets(item, s.Secrets)
	if p.proposed {
		checkProposedAccess(item, s)
	}
	if retries != nil {
		s.Retries = *retries
	} else if s.RetryFrom != "" {
		s.Retries = DefaultReturns
	}
	if s.Run == "" && s.Approve == "" {
		s.Agent = cmp.Or(s.Agent, p.Agent)
		p.checkMetered(item, s.Agent)
	}
	if problem := cmp.Or(s.kindProblem(), s.keyProblem(p.Settings)); problem != "" && item.Valid() {
		item.Failf("%s", problem)
	}
	if s.works() {
		s.OnFailure = cmp.Or(s.OnFailure, KeepWork)
	}
	return s
}

// kindProblem says what is wrong unless the step has exactly one thing to do.
func (s StepSpec) kindProblem() string {
	tasks := slices.DeleteFunc([]string{s.Run, s.Prompt, s.Review, s.Approve}, func(text string) bool { return text == "" })
	switch {
	case s.Run != "" && s.Agent+s.Prompt != "":
		return "a step has either `run`, or `agent` and `prompt`; split this one in two"
	case len(tasks) > 1:
		return "a step has only one of `run`, `prompt`, `review` and `approve`; split this one"
	case len(tasks) == 0:
		return "this step has nothing to do; add `run`, or `agent` and `prompt`"
	case s.Prompt+s.Review != "" && s.Agent == "":
		return "this step has a prompt but no agent; add " + config.AgentChoices()
	case s.Approve != "" && s.Agent != "":
		return "`approve` asks a person; remove `agent`, or write `review` to ask an agent"
	}
	return ""
}

// keyProblem says which of the step's keys could have no effect.
func (s StepSpec) keyProblem(settings Settings) string {
	switch {
	case s.Shell != "" && s.Run+s.Verify+s.If == "":
		return "`shell` is for a step's `run` and `verify`, and this step has neither; remove it"
	case s.VerifyPermissions != "" && s.Verify+s.If == "":
		return "this step has `verify_permissions` but no `verify`; for the step itself, write `permissions`"
	case s.Thread != "" && s.Agent == "":
		return "`thread` is for a step that has an agent; remove it"
	case s.judges() && (s.Verify != "" || s.OnFailure != ""):
		return "a `review` or an `approve` changes nothing, so it takes no `verify` or `on_failure`; give those to the step that does the work"
	case s.Approve != "" && s.Retries > 0 && s.RetryFrom == "":
		return "a person is not asked the same thing again; add `retry_from`, or remove `retries`"
	case s.Approve != "" && s.Timeout > 0 && s.If == "":
		return "an `approve` waits for as long as it takes; remove `timeout`"
	case s.Review != "" && settings.Checkpoint.Off:
		return "a `review` needs checkpoints, to make its diff and to undo what its agent changes; set `checkpoint: true`"
	}
	return ""
}
