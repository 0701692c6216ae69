package config

import (
	"errors"
	"fmt"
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
	// Uploaded says that Dir is on the machine of the command line instead, which sends it.
	Uploaded bool `json:"uploaded,omitempty"`
}

func (s Source) String() string { return s.Dir + s.URL }

// scpLike matches a URL, and git's short form for SSH, [user@]host:path. One letter is a drive, not a host.
var scpLike = regexp.MustCompile(`^[^/:.][^/:]+:`)

// OnDrive reports whether a path is an absolute one of Windows, such as C:\src or C:/src.
func OnDrive(path string) bool {
	return len(path) >= 3 && path[1] == ':' && (path[2] == '/' || path[2] == '\\') && 'a' <= path[0]|0x20 && path[0]|0x20 <= 'z'
}

// SourceAt turns a location that ParseSource has already resolved back into a Source.
func SourceAt(location string) Source {
	if scpLike.MatchString(location) {
		return Source{URL: location}
	}
	return Source{Dir: location}
}

// ParseSource reads a source that will be used on terminal, and was written in dir.
func ParseSource(text, dir, terminal string) (source Source, err error) {
	source = SourceAt(text)
	switch {
	case strings.HasPrefix(text, "-"):
		err = fmt.Errorf("`source` cannot start with `-`; write a directory as ./%s", text)
	case source.Dir != "":
		source.Dir, err = terminalDir(text, dir, terminal)
	case holdsCredential(text):
		err = errors.New("the URL holds a credential, which would be stored; remove it, and give git on the terminal a credential helper or an SSH key")
	}
	source.InFile = text
	return source, err
}

// IsRelative reports whether a source is a directory that is relative to the file which names it.
func IsRelative(text string) bool {
	fromHome := text == "~" || strings.HasPrefix(text, "~/") || strings.HasPrefix(text, `~\`)
	return SourceAt(text).Dir != "" && !path.IsAbs(text) && !OnDrive(text) && !fromHome
}

// ReadSource is ParseSource for a value in a file.
func ReadSource(v document.Value, dir, terminal string) Source {
	source, err := ParseSource(v.NonBlankText(), dir, terminal)
	v.Check(err)
	return source
}

// terminalDir resolves a directory on a terminal. The directory may be relative only if the terminal is this machine.
func terminalDir(text, dir, terminal string) (string, error) {
	switch {
	case path.IsAbs(text) || text == "~" || strings.HasPrefix(text, "~/"):
		return text, nil
	case OnDrive(text) && terminal == Local:
		return "", fmt.Errorf("%q is a directory on Windows, but the work runs on this machine; name the terminal that has it", text)
	case OnDrive(text) || terminal != Local && strings.HasPrefix(text, `~\`):
		return strings.ReplaceAll(text, `\`, "/"), nil // One spelling, so that two settings can be compared.
	case terminal != Local:
		return "", fmt.Errorf("%q is on this machine, but the work runs on %s; use an absolute path there or, for a source, a git URL", text, terminal)
	}
	return filepath.Join(dir, text), nil
}

// holdsCredential reports whether a URL holds a password or a token. A long user name over HTTP counts too, since forges accept a
// token there. The function splits the text itself, because package url rejects passwords that git accepts, such as one with a
// bare %.
func holdsCredential(location string) bool {
	const longestUserName = 30
	scheme, rest, _ := strings.Cut(location, "://")
	authority, _, _ := strings.Cut(rest, "/")
	if _, err := url.Parse("//" + authority); err != nil { // As when a password has a slash.
		authority = rest
	}
	user := authority[:max(0, strings.LastIndex(authority, "@"))]
	return strings.Contains(user, ":") || strings.Contains(strings.ToLower(scheme), "http") && len(user) > longestUserName
}
