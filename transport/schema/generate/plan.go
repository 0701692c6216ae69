package main

import (
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
)

// planFile is the top of a plan as it is written, which plan.Spec holds only in resolved form.
type planFile struct {
	Name       string            `json:"name"`
	Source     string            `json:"source"`
	Forge      config.Tracker    `json:"forge"`
	Terminal   string            `json:"terminal"`
	Agent      string            `json:"agent"`
	Args       map[string]string `json:"args"`
	Checkpoint checkpoint.Policy `json:"checkpoint"`
	Copy       checkpoint.Copy   `json:"copy"`
	Container  container.Choice  `json:"container"`
	Shell      string            `json:"shell"`
	Mirror     []string          `json:"mirror"`
	Protect    []string          `json:"protect"`
	Budget     plan.Budget       `json:"budget"`
	Steps      []plan.StepSpec   `json:"steps"`
	Goal       string            `json:"goal"`
	run.Access
}

func planSchema() ([]byte, error) {
	b := newBuilder()
	define[checkpoint.Policy](b, "checkpoint", checkpointShape(b))
	defineCopy(b)
	defineAllow(b)
	defineForge(b)
	define[plan.Budget](b, "budget", mapping[plan.Budget](b, keys{
		"time":   {about: "The most that its runs may take together, such as 4h. Waits and pauses do not count."},
		"tokens": {"The most tokens.", atLeast(1)},
	}))
	step := eitherKey(mapping[plan.StepSpec](b, withAccess("In place of the plan's and the agent's.", keys{
		"name":      {about: "Unique within the plan. Default: step-N."},
		"run":       {about: "A shell script. It stops at the first command that fails, in a pipeline too."},
		"agent":     {about: "The agent that gets the prompt: " + strings.Join(agentNames(), ", ") + ", or one from the config."},
		"prompt":    {about: "What the agent is told. {{.name}} gives an argument, and {{.steps.NAME.message}} an earlier step's message."},
		"review":    {about: "What the agent is to review the changes for. It changes nothing, and the step passes only on [approve]."},
		"approve":   {about: "A question for a person. The plan waits for plan approve or plan reject."},
		"if":        {about: "A script, run without pipefail. The step is skipped unless it succeeds."},
		"thread":    {"With new, each try begins a new thread. Default: continue.", oneOf(plan.ContinueThread, plan.NewThread)},
		"verify":    {about: "A script that must also succeed."},
		"shell":     {about: "In place of the plan's, for run and verify."},
		"retries":   {"Further tries after a failure. Default: 0; with retry_from, 3.", between(0, plan.MaxRetries)},
		"timeout":   {about: "For the run and for verify, each, such as 30m. Default: the config's runs.timeout."},
		"container": {about: "In place of the plan's: true, false or a resource's name."},

		"retry_from":         {about: "An earlier step, to which a failure or a rejection sends the plan back, with the files as they are."},
		"on_failure":         {"What becomes of a try that fails its verify, or runs out of time. Default: keep for an agent, and undo for a script.", oneOf(plan.KeepWork, plan.UndoWork)},
		"verify_permissions": {"What verify is confined to. Default: the same as the step.", permissions()},
	})), "run", "prompt", "review", "approve")
	step.DependencySchemas = map[string]*shape{"agent": {AnyOf: []*shape{{Required: []string{"prompt"}}, {Required: []string{"review"}}}}}
	steps := &shape{Type: "array", Items: define[plan.StepSpec](b, "step", step), MinItems: new(1), MaxItems: new(plan.MaxSteps)}

	top := eitherKey(mapping[planFile](b, withAccess("What its steps are confined to. Default: full for scripts, and each agent's own.", keys{
		"name":       {about: "A label. Default: the file's name."},
		"source":     {about: "What the sandbox is made from: ./dir beside this file, /dir on the terminal, a git URL or a resource. Default: nothing."},
		"forge":      {about: "Where `plan apply --pr` opens a pull request. Default: the forge of the project that has the repository."},
		"terminal":   {about: "Where it runs. Default: local."},
		"agent":      {about: "The agent of a goal, and of steps that have a prompt and name none."},
		"args":       {"Defaults for --arg. A script gets $ARG_NAME, and a prompt {{.name}}.", byName(textOrNothing())},
		"checkpoint": {about: "What checkpoints leave out. With false, nothing can be undone."},
		"copy":       {about: "Changes what a copy, an upload, a move and a mirror take."},
		"container":  {about: "Where steps run: true for the sandbox's devcontainer, or a resource's name. Default: the host."},
		"shell":      {about: "The program that runs scripts, such as /bin/sh, with no option added. Default: bash -eo pipefail, or sh -e."},
		"mirror":     {about: "A terminal that gets copies of the checkpoints. Of a list, the first that is not the plan's own."},
		"protect":    {about: "Gitignore patterns. Changing such a path ends the plan as constrained."},
		"budget":     {about: "Passing it ends the plan as constrained."},
		"steps":      {"They run in order, in one sandbox.", steps},
		"goal":       {about: "In place of steps: what the agent is to propose steps for."},
	})), "steps", "goal")
	top.DependencyStrings = map[string][]string{"goal": {"agent"}}
	return b.finish("An agentsctl plan", top)
}

func checkpointShape(b *builder) *shape {
	return switchOr(mapping[checkpoint.Policy](b, keys{
		"off":     stored,
		"exclude": {about: "Gitignore patterns, such as node_modules/."},
	}))
}

func defineCopy(b *builder) {
	define[checkpoint.Copy](b, "copy", mapping[checkpoint.Copy](b, keys{
		"include": {about: "Gitignore patterns of paths that go to another machine although git ignores them, such as .env.test."},
		"exclude": {about: "Gitignore patterns of paths that no copy takes, such as build/."},
	}))
}
