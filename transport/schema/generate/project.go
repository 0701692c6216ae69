package main

import (
	"maps"
	"slices"

	"agentsctl/domain/config"
	"agentsctl/transport/tracker/drivers"
)

func defineProject(b *builder) {
	defineTracker(b)
	defineCaps(b)
	defineCopy(b)
	define[config.Checkpoint](b, "checkpoint", checkpointShape(b))
	define[config.Route](b, "route", mapping[config.Route](b, keys{
		"agent":     {about: "The agent that works the account's issues."},
		"terminal":  {"Where it runs. Default: local.", oneOrList(ref("text"))},
		"terminals": {about: "In place of terminal: a pool."},
		"workdir":   {about: "A directory that all of its issues share, in place of workspaces."},
	}, "agent"))
	define[config.Hooks](b, "hooks", mapping[config.Hooks](b, keys{
		string(config.AfterCreate):  {about: "A script for a workspace that was just made."},
		string(config.BeforeRun):    {about: "A script for before each run of the agent."},
		string(config.AfterRun):     {about: "A script for after each run of the agent."},
		string(config.BeforeRemove): {about: "A script for before a workspace is removed."},
		"timeout":                   {about: "For each run of a hook. Default: 10m."},
		"permissions":               {"In place of the project's.", permissions()},
	}))
	pullRequest := define[config.PullRequest](b, "pull_request", switchOr(mapping[config.PullRequest](b, keys{
		"forge":     {about: "A " + trackersThat(areForges, "or") + " repository. Default: the project's tracker."},
		"base":      {about: "The branch that pull requests go to. Default: the repository's."},
		"draft":     {about: "Whether they are opened as drafts. Default: false."},
		"trusted":   {about: "The forge's logins whose change requests count."},
		"max_fixes": {"How often checks and reviews send an issue back. Default: 3.", atLeast(0)},
	})))
	define[config.Project](b, "project", mapping[config.Project](b, withAccess("What its hooks and agents are confined to. Default: full for hooks, and each agent's own.", keys{
		"tracker":             {about: "Where the issues are, and where the token for them is."},
		"poll":                {about: "How often the tracker is asked what has changed. Default: 10s."},
		"source":              {about: "A git URL, or a directory on the terminal. Default: an empty workspace."},
		"container":           {about: "Where agents run: true for the workspace's devcontainer, or a resource's name. Default: the host."},
		"routes":              {about: "By the account that an issue is assigned to."},
		"owner":               {about: "The account that gets questions and failures."},
		"reviewer":            {about: "The account that gets finished work. Default: the owner."},
		"trusted":             {about: "The accounts whose text reaches an agent. Default: those who can write."},
		"serialize":           {about: "Labels whose issues run one at a time."},
		"states":              {about: "The tracker's names for the states."},
		"locale":              {"The language of comments. Default: en.", oneOf(config.English, config.Chinese)},
		"prompt":              {about: "A template for the first prompt of a thread."},
		"budget":              {about: "How long one run may take. Default: runs.timeout."},
		"max_thread_rounds":   {"The rounds after which a new thread starts. Default: 8.", atLeast(1)},
		"max_progress_rounds": {"The most rounds in a row that report only progress. Default: 10.", atLeast(1)},
		"checkpoint":          {about: "What checkpoints leave out. With false, nothing can be undone."},
		"copy":                {about: "Changes what a copy of a directory, and a mirror, take."},
		"caps":                {about: "What issues may spend without a person's word."},
		"hooks":               {about: "Shell scripts that run in an issue's workspace."},
		"shell":               {about: "The program that runs hooks, such as /bin/sh, with no option added. Default: bash -eo pipefail, or sh -e."},
		"mirror":              {about: "A terminal that gets copies of the checkpoints. Of a list, the first that is not the issue's own."},
		"pull_request":        {"Whether, or where, finished work is offered. Default: nothing is pushed.", pullRequest},
		"transient_patterns":  transientPatterns,
		"env_patterns":        envPatterns,
	}), "tracker", "routes"))
}

func trackerKeys() keys {
	return keys{
		"kind":                {"The product.", oneOf(drivers.Products().Kinds()...)},
		"url":                 {"The server's address. Default, for " + trackersThat(areHosted, "and") + ": the hosted one.", matching(`^https?://`)},
		"repo":                {"For " + trackersThat(haveRepos, "and") + ": OWNER/NAME.", matching(`^[\w-][\w.-]*/[\w.-]+$`)},
		"workspace":           {about: "For " + trackersThat(haveWorkspaces, "and") + ": the word after the host in its pages' addresses."},
		"project":             {about: "For " + trackersThat(haveWorkspaces, "and") + ": its identifier. Default: the project's name."},
		"token":               {"Refused, since the config is stored. Use token_file or token_env.", &shape{Not: &shape{}}},
		"token_file":          {about: "A file on the controller that holds the token."},
		"token_env":           {"The name of a variable of the controller's that holds the token.", matching(`^[A-Za-z_][A-Za-z0-9_]*$`)},
		"requests_per_minute": {"Default: as many as the tracker allows.", atLeast(1)},
	}
}

// defineForge defines a plan's forge, which is a tracker that has pull requests.
func defineForge(b *builder) {
	forges := slices.DeleteFunc(drivers.Products(), func(p config.TrackerProduct) bool { return !p.IsForge })
	forge := trackerKeys()
	forge["kind"] = key{"The product.", oneOf(forges.Kinds()...)}
	forge["workspace"], forge["project"] = stored, stored
	define[config.Tracker](b, "forge", eitherKey(mapping[config.Tracker](b, forge, "kind", "repo"), "token_file", "token_env"))
}

func defineTracker(b *builder) {
	define[config.Tracker](b, "tracker", eitherKey(mapping[config.Tracker](b, trackerKeys(), "kind"), "token_file", "token_env"))
	define[config.States](b, "states", mapping[config.States](b, keys{
		"todo":        {about: "Queued for an agent."},
		"in_progress": {about: "An agent is at work."},
		"review":      {about: "Finished, and with the reviewer."},
		"waiting":     {about: "A question or a failure is with the owner."},
	}))
}

func defineCaps(b *builder) {
	spending := keys{
		"tokens": {"Default: no limit.", atLeast(1)},
		"cost":   {"In US dollars. Default: no limit.", dollars()},
	}
	caps := keys{
		"runs":             {"Every start of an issue's agent. Default: 20.", atLeast(1)},
		"unchanged_rounds": {"Rounds in a row that change no file. Default: 5.", atLeast(1)},
		"day":              {"For all issues together, from midnight UTC.", mapping[config.Spending](b, spending)},
	}
	maps.Copy(caps, spending)
	define[config.Caps](b, "caps", mapping[config.Caps](b, caps))
}
