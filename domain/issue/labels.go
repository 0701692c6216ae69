package issue

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/event"
	"agentsctl/domain/lazy"
	"agentsctl/domain/run"
)

// Choice is how an issue is to be run: its route, as its labels have changed it.
type Choice struct {
	Account string   `json:"account"`
	Agent   string   `json:"agent"`
	Kind    run.Kind `json:"kind"`
	Model   string   `json:"model,omitempty"`
	Effort  string   `json:"effort,omitempty"`
	Tier    string   `json:"tier,omitempty"`
	// Budget is how long the run may take.
	Budget    time.Duration    `json:"budget"`
	Workdir   string           `json:"workdir,omitempty"`
	Container container.Choice `json:"container,omitempty"`
	Groups    []string         `json:"groups,omitempty"`
	// Needs lists the capabilities that the labels ask for. Terminals lists the route's terminals that have them all.
	Needs     []string `json:"-"`
	Terminals []string `json:"-"`
}

func (c Choice) sameAs(other Choice) bool {
	c.Needs, c.Terminals = other.Needs, other.Terminals
	return reflect.DeepEqual(c, other)
}

// The CLIs silently ignore an effort or a tier that they do not know. So a label may name only these values, and the values in
// the agent's own settings.
var (
	efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}
	tiers   = []string{noTier, "default", "fast", "flex"}

	// A model's name becomes a command-line argument.
	modelPattern = lazy.Regexp(`^[\pL\pN][\pL\pN._:/@\[\]-]*$`)
)

const noTier = "none"

// labelError is a label that cannot be followed.
type labelError struct {
	label  string
	advice phrase
	// choices completes the advice.
	choices string
}

func (e *labelError) in(locale config.Locale) string {
	return badLabel.in(locale, inline(e.label), e.advice.in(locale, e.choices))
}

// settings is what an issue's labels say.
type settings struct {
	model, effort, tier string
	budget              time.Duration
	needs               []string
}

func readLabels(labels []string, agent config.Agent) (s settings, bad *labelError) {
	seen := map[string]string{}
	for _, label := range labels {
		name, value, has := strings.Cut(label, ":")
		if strings.Contains(name, "：") { // A Chinese keyboard gives the wide colon.
			name, value, has = strings.Cut(label, "：")
		}
		name, value = strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value)
		if !has || !slices.Contains([]string{"model", "effort", "tier", "budget", "cap"}, name) {
			continue
		}
		if other, twice := seen[name]; twice && name != "cap" {
			return s, &labelError{label, keepOne, inline(other)}
		}
		seen[name] = label
		if advice, choices := s.read(name, value, agent); choices != "" {
			return s, &labelError{label, advice, choices}
		}
	}
	return s, nil
}

// read stores the value of one label. If the value is not valid, it returns advice.
func (s *settings) read(name, value string, agent config.Agent) (advice phrase, choices string) {
	oneOf := func(into *string, known []string) (phrase, string) {
		*into = strings.ToLower(value)
		if slices.Contains(known, *into) && value != "" {
			return phrase{}, ""
		}
		slices.Sort(known)
		return useOneOf, strings.Join(slices.DeleteFunc(slices.Compact(known), func(word string) bool { return word == "" }), ", ")
	}
	switch name {
	case "effort":
		known := append(slices.Clone(efforts), agent.Effort)
		for _, model := range agent.Models {
			known = append(known, model.Effort)
		}
		return oneOf(&s.effort, known)
	case "tier":
		return oneOf(&s.tier, slices.AppendSeq(slices.Clone(tiers), maps.Values(agent.TierDefaults)))
	case "model":
		s.model = value
		if !modelPattern().MatchString(value) {
			return writeLike, "`model:NAME`"
		}
		for _, short := range slices.Sorted(maps.Keys(agent.Models)) {
			if _, exact := agent.Models[value]; !exact && strings.EqualFold(short, value) {
				s.model = short
			}
		}
	case "budget":
		var err error
		s.budget, err = time.ParseDuration(value)
		if err != nil || s.budget <= 0 {
			return writeLike, "`budget:30m`, `budget:1h30m`"
		}
	default:
		s.needs = append(s.needs, value)
		if value == "" {
			return writeLike, "`cap:gpu`"
		}
	}
	return phrase{}, ""
}

// choose returns how an issue is run for one of its project's accounts.
func choose(c config.Config, p config.Project, account string, labels []string) (Choice, *labelError) {
	route := p.Routes[account]
	agent := c.Agents[route.Agent]
	set, bad := readLabels(labels, agent)
	agent.Model = cmp.Or(set.model, agent.Model)
	command := agent.Invocation()
	choice := Choice{
		Account: account, Agent: route.Agent, Kind: agent.Kind, Workdir: route.Workdir, Container: p.Container, Groups: groupsOf(p, labels), Needs: set.needs, Budget: cmp.Or(set.budget, p.Budget.Duration),
		Model: cmp.Or(command.Model, set.model), Effort: cmp.Or(set.effort, command.Effort), Tier: cmp.Or(set.tier, command.Tier),
	}
	if choice.Tier == noTier || agent.Driver().Exists() && !agent.Driver().HasTiers {
		choice.Tier = ""
	}
	for _, name := range route.Terminals {
		if canRun(c.Terminals, name, set.needs) {
			choice.Terminals = append(choice.Terminals, name)
		}
	}
	return choice, bad
}

func canRun(terminals map[string]config.Terminal, name string, needs []string) bool {
	terminal, exists := terminals[name]
	return exists && !slices.ContainsFunc(needs, func(need string) bool { return !containsFold(terminal.Capabilities, need) })
}

func groupsOf(p config.Project, labels []string) (groups []string) {
	for _, group := range p.Serialize {
		if containsFold(labels, group) {
			groups = append(groups, strings.ToLower(group))
		}
	}
	return groups
}

func containsFold(list []string, word string) bool {
	return slices.ContainsFunc(list, func(listed string) bool { return strings.EqualFold(listed, word) })
}

// reportBadLabel comments, once, on a malformed label that keeps a queued issue from starting.
func (m *Machine) reportBadLabel() {
	i := &m.Issue
	account, wait := m.wanted()
	if wait != nil {
		return
	}
	_, bad := choose(m.Stored.Config(), m.project(), account, i.Item.Labels)
	switch {
	case bad == nil:
		i.Complaint = ""
	case bad.label != i.Complaint:
		i.Complaint = bad.label
		m.Emit(event.Warning, "%s", bad.in(config.English))
		m.post(m.noticeKey(), StateChange{}, m.notice(notStarted, bad.in(m.project().Locale)))
	}
}
