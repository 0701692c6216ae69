package config

import (
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"agentsctl/domain/document"
)

// Source is what a workspace is made from. With neither Dir nor URL it is empty.
type Source struct {
	// InFile is the setting as it was written.
	InFile string `json:"in_file,omitempty"`
	// Dir is a directory on the terminal.
	Dir string `json:"dir,omitempty"`
	URL string `json:"url,omitempty"`
}

func (s Source) String() string { return s.Dir + s.URL }

// scpLike matches a URL, and git's short form for SSH, [user@]host:path.
var scpLike = regexp.MustCompile(`^[^/:.][^/:]+:`)

// ReadSource reads a `source` that will be used on terminal, from a file in dir.
func ReadSource(v document.Value, dir, terminal string) Source {
	text := v.Filled()
	source := Source{InFile: text}
	switch {
	case text == "":
	case strings.HasPrefix(text, "-"):
		v.Failf("`source` cannot start with `-`; write a directory as ./%s", text)
	case scpLike.MatchString(text):
		source.URL = text
		if parsed, err := url.Parse(text); err == nil && holdsCredential(parsed) {
			v.Failf("the URL holds a credential, which would be stored; remove it, and give git on the terminal a credential helper or an SSH key")
		}
	default:
		source.Dir = terminalDir(v, text, dir, terminal)
	}
	return source
}

// terminalDir places a directory on a terminal. Only on this machine can it be relative.
func terminalDir(v document.Value, text, dir, terminal string) string {
	if path.IsAbs(text) || text == "~" || strings.HasPrefix(text, "~/") {
		return text
	}
	if terminal != Local {
		v.Failf("%q is on this machine, but the work runs on %s; use an absolute path there or, for a `source`, a git URL", text, terminal)
	}
	return filepath.Join(dir, text)
}

// holdsCredential counts a lone user name over HTTP too: forges take a token there.
func holdsCredential(u *url.URL) bool {
	const longestUserName = 30
	_, hasPassword := u.User.Password()
	return hasPassword || strings.HasPrefix(u.Scheme, "http") && len(u.User.Username()) > longestUserName
}
