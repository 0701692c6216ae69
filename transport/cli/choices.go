package cli

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

// choice is a word that completion offers, with its description. Only the description may hold untrusted text.
type choice struct{ word, about string }

// source lists choices for completion, the likeliest first, given the arguments so far. It returns none if its API call fails.
type source func(ctx context.Context, client *api.Client, args []string) []choice

func planChoices(ctx context.Context, client *api.Client, _ []string) (choices []choice) {
	plans, _ := api.ListPlans.Call(ctx, client, api.None{})
	for _, p := range slices.Backward(plans) {
		choices = append(choices, choice{p.ID, p.Name + ", " + readable.State(p)})
	}
	return choices
}

func issueChoices(ctx context.Context, client *api.Client, _ []string) []choice {
	items, _ := api.ListAllIssues.Call(ctx, client, api.ListIssues{All: true})
	var open, closed []choice
	for _, i := range items {
		if i.State.Closed() {
			closed = append(closed, choice{i.Key, i.Title})
		} else {
			open = append(open, choice{i.Key, i.Title})
		}
	}
	return append(open, closed...)
}

func checkpointChoices(ctx context.Context, client *api.Client, args []string) (choices []choice) {
	records, _ := api.ListCheckpoints.Call(ctx, client, api.Ref{ID: args[0]})
	for _, r := range slices.Backward(records) {
		choices = append(choices, choice{strings.TrimPrefix(r.ID, r.Owner+"-"), string(r.Kind) + " " + r.StepName})
	}
	return choices
}

// plainWord needs no quotes in any shell.
var plainWord = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)

// stepChoices offers a step by its number if its name, which an agent may have chosen, is not a plain word.
func stepChoices(ctx context.Context, client *api.Client, args []string) (choices []choice) {
	if len(args) == 0 {
		return nil
	}
	p, _ := api.ShowPlan.Call(ctx, client, api.Ref{ID: args[0]})
	for i, step := range p.Steps {
		if plainWord.MatchString(step.Name) {
			choices = append(choices, choice{step.Name, string(step.State)})
		} else {
			choices = append(choices, choice{strconv.Itoa(i + 1), step.Name})
		}
	}
	return choices
}

func terminalChoices(ctx context.Context, client *api.Client, _ []string) (choices []choice) {
	current, _ := api.ShowConfig.Call(ctx, client, api.None{})
	for _, name := range slices.Sorted(maps.Keys(current.Terminals)) {
		choices = append(choices, choice{name, current.Terminals[name].SSH})
	}
	return choices
}

func agentChoices(ctx context.Context, client *api.Client, _ []string) (choices []choice) {
	current, _ := api.ShowConfig.Call(ctx, client, api.None{})
	for _, name := range slices.Sorted(maps.Keys(current.Agents)) {
		choices = append(choices, choice{name, string(current.Agents[name].Kind)})
	}
	return choices
}

func projectChoices(ctx context.Context, client *api.Client, _ []string) (choices []choice) {
	current, _ := api.ShowConfig.Call(ctx, client, api.None{})
	for _, name := range slices.Sorted(maps.Keys(current.Projects)) {
		choices = append(choices, choice{name, current.Projects[name].Tracker.String()})
	}
	return choices
}

func resourceChoices(ctx context.Context, client *api.Client, _ []string) (choices []choice) {
	resources, _ := api.ListAllResources.Call(ctx, client, api.ListResources{})
	for _, r := range resources {
		choices = append(choices, choice{r.Name, string(r.Type) + ", " + string(r.State)})
	}
	return choices
}

func sessionChoices(ctx context.Context, client *api.Client, _ []string) (choices []choice) {
	sessions, _ := api.ListSessions.Call(ctx, client, api.None{})
	for _, s := range sessions {
		if s.Name != "" {
			choices = append(choices, choice{word: s.Name})
		}
	}
	return choices
}

func credentialChoices(ctx context.Context, client *api.Client, _ []string) (choices []choice) {
	credentials, _ := api.ListCredentials.Call(ctx, client, api.None{})
	for _, c := range credentials {
		if !c.Revoked {
			choices = append(choices, choice{c.Name, string(c.Role)})
		}
	}
	return choices
}

// nodeChoices falls back on the context's list of nodes. The cluster's status is slow while a node hangs, and that is just when
// a person wants to remove a node.
func (a *app) nodeChoices(ctx context.Context, client *api.Client, _ []string) (choices []choice) {
	known, err := a.loadContext()
	if err != nil {
		return nil
	}
	if status, err := api.ShowCluster.Call(ctx, client, api.None{}); err == nil {
		known.Nodes = membersOf(status)
	}
	for _, node := range known.Nodes {
		choices = append(choices, choice{node.Name, node.Address})
	}
	return choices
}
