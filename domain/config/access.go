package config

import (
	"path"
	"strings"

	"agentsctl/domain/document"
	"agentsctl/domain/run"
)

// WithAccess adds the keys of a run.Access to those of an agent, a project, a plan or a step.
func WithAccess(a *run.Access, fields document.Fields) document.Fields {
	fields["permissions"] = func(v document.Value) { a.Permissions = ReadPermissions(v) }
	fields["allow"] = func(v document.Value) { a.Allow = readAllow(v) }
	fields["env"] = func(v document.Value) { a.Env = readEnv(v) }
	fields["secrets"] = func(v document.Value) { a.Secrets = document.List(v, readVariableName) }
	return fields
}

// ReadPermissions reads a `permissions` setting.
func ReadPermissions(v document.Value) run.Permissions {
	return document.OneOf(v, run.ReadOnly, run.Workspace, run.Full)
}

func readAllow(v document.Value) (allow run.Allow) {
	v.Read(document.Fields{
		"read":  func(v document.Value) { allow.Read = document.List(v, readAllowedPath) },
		"write": func(v document.Value) { allow.Write = document.List(v, readAllowedPath) },
		"env":   func(v document.Value) { allow.Env = document.List(v, readVariableName) },
	})
	return allow
}

// readAllowedPath refuses a relative path. It would lie in the workspace, where an agent could turn it into a link to anywhere.
func readAllowedPath(v document.Value) string {
	allowed := v.NonBlankText()
	switch {
	case allowed == "":
	case !path.IsAbs(allowed) && !strings.HasPrefix(allowed, "~/"):
		v.Failf("%q is not a whole path; start it with / or ~/, as it is on the terminal", allowed)
	case strings.ContainsAny(allowed, "*$"):
		v.Failf("%q would be taken as it is written, with no pattern or variable; name the file or its directory", allowed)
	}
	return allowed
}

func readVariableName(v document.Value) string {
	name := v.Text()
	if !envNamePattern.MatchString(name) {
		// The text is not quoted back, since it may be a secret's value in place of its name.
		v.Failf("this cannot name a variable; use letters, digits and `_`")
	}
	return name
}

func readEnv(v document.Value) map[string]string {
	env := map[string]string{}
	for _, entry := range v.Entries() {
		name := entry.Key.Text()
		if !envNamePattern.MatchString(name) {
			entry.Key.Failf("%q cannot name a variable; use letters, digits and `_`", name)
		}
		env[name] = entry.Value.Text()
	}
	return env
}
