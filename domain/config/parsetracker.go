package config

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"agentsctl/domain/document"
)

const maxRequestsPerMinute = 1_000_000

var repoPattern = regexp.MustCompile(`^[\w-][\w.-]*/[\w.-]+$`)

func readTracker(v document.Value, project, dir string, trackers TrackerProducts) (t Tracker) {
	fields := document.Fields{
		"kind": func(v document.Value) { t.Kind = document.OneOf(v, trackers.Kinds()...) },
		"url":  func(v document.Value) { t.URL = readURL(v) },
		"repo": func(v document.Value) {
			t.Repo = v.NonBlankText()
			if !repoPattern.MatchString(t.Repo) && v.Valid() {
				v.Failf("`repo` is the owner and the name alone, such as team/app; the server goes in `url`")
			}
		},
		"workspace":           func(v document.Value) { t.Workspace = readName(v) },
		"project":             func(v document.Value) { t.Project = readName(v) },
		"requests_per_minute": func(v document.Value) { t.RequestsPerMinute = v.Int(1, maxRequestsPerMinute) },
		// No value is quoted back below: it may be the token itself.
		"token": func(v document.Value) {
			v.Failf("the config is stored, so it holds no token; name a file with `token_file`, or a variable with `token_env`")
		},
		"token_file": func(v document.Value) { t.TokenFile = readTokenPath(v, dir) },
		"token_env": func(v document.Value) {
			t.TokenEnv = v.NonBlankText()
			if !envNamePattern.MatchString(t.TokenEnv) || looksLikeToken(t.TokenEnv) {
				v.Failf("`token_env` is the name of a variable of the controller's, such as PLANE_KEY, with no `$`")
			}
		},
	}
	if !slices.ContainsFunc(trackers, func(p TrackerProduct) bool { return p.HasWorkspaces }) {
		delete(fields, "workspace")
		delete(fields, "project")
	}
	v.Read(fields)
	product := trackers.of(t.Kind)
	t.URL = cmp.Or(trackers.apiAt(t.URL), product.HostedAPI)
	if product.HasWorkspaces {
		t.Project = cmp.Or(t.Project, project)
	}
	switch {
	case !v.Valid():
	case t.Kind == "":
		v.Failf("the tracker has no kind; add %s", choices("kind", trackers.Kinds()))
	case t.URL == "":
		v.Failf("the tracker has no address; add `url: https://git.example.com`")
	case product.HasWorkspaces && (t.Workspace == "" || t.Repo != ""):
		v.Failf("a %s tracker takes no `repo`, and needs `workspace`: the word after the host in its pages' addresses", product.Title)
	case !product.HasWorkspaces && (t.Repo == "" || t.Workspace+t.Project != ""):
		v.Failf("a %s tracker needs `repo: OWNER/NAME`, and takes no `workspace` or `project`", t.Kind)
	case (t.TokenFile == "") == (t.TokenEnv == ""):
		v.Failf("the tracker needs its token in one place; give either `token_file` or `token_env`")
	}
	return t
}

func readURL(v document.Value) string {
	text := strings.TrimRight(v.NonBlankText(), "/")
	switch u, err := url.Parse(text); {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery+u.Fragment != "":
		v.Failf("`url` is the server's address, such as https://git.example.com")
	case u.User != nil:
		v.Failf("the URL holds a credential, which would be stored; remove it, and use `token_file` or `token_env`")
	}
	return text
}
