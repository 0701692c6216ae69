package confine

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"agentsctl/domain/lazy"
)

// Git and npm keep credentials among settings that a run needs, such as its author's name or its registry. Where they do, the
// run gets a copy without the credentials, and the original is hidden.

const maxSettings = 1 << 20

// readSettings returns nothing for a path that is not a readable file. It never waits on a pipe.
func readSettings(path string) string {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(file, maxSettings))
	return string(text)
}

// allowed reports whether a person has opened this very path to the run.
func (p *planner) allowed(path string) bool {
	return p.names(p.Command.Allow.Read, path) || p.names(p.Command.Allow.Write, path)
}

// names reports whether a list from `allow` has this very path.
func (p *planner) names(list []string, path string) bool {
	return slices.ContainsFunc(list, func(allowed string) bool { return p.resolve(p.expand(allowed)) == p.resolve(path) })
}

var (
	gitCredential = lazy.Regexp(`(?i)^[^#;=\[]*(extraheader|token|password|smtppass|secret)\s*=|password=`)
	urlUser       = lazy.Regexp(`(https?://)[^/@\s"]+@`)
	gitInclude    = lazy.Regexp(`(?i)^\s*path\s*=\s*"?(.*?)"?\s*$`)
	// gitComment matches a line that has a comment, which starts outside quotes.
	gitComment = lazy.Regexp(`^(?:[^"\\]|\\.|"(?:[^"\\]|\\.)*")*[#;]`)
	// A value such as ${NPM_TOKEN} only names a variable.
	npmCredential = lazy.Regexp(`(?m)^.*(_authToken|_auth|_password)\s*=\s*"?[^$"\s].*$`)
)

func scrubGitLine(line string) string {
	if gitCredential().MatchString(line) {
		return ""
	}
	return urlUser().ReplaceAllString(line, "$1")
}

// gitConfigs holds a scrubbed copy of each file of git's global config.
type gitConfigs struct {
	*planner
	// names has each original's name in the scratch directory, and texts has each copy by that name.
	names, texts map[string]string
	// changed lists the originals that hold credentials.
	changed []string
}

func (p *planner) scrubGitConfig() {
	tops := []string{filepath.Join(p.env.dir("XDG_CONFIG_HOME", p.expand("~/.config")), "git/config"), p.expand("~/.gitconfig")}
	if named := p.env.dir("GIT_CONFIG_GLOBAL", ""); named != "" {
		tops = []string{named}
	}
	configs := &gitConfigs{planner: p, names: map[string]string{}, texts: map[string]string{}}
	top := "[include]\n"
	for _, path := range tops {
		top += configs.include(path) + "\n"
	}
	if len(configs.changed) == 0 {
		return
	}
	p.hide(configs.changed...)
	configs.texts["gitconfig"] = top
	for name, text := range configs.texts {
		p.Files[name] = text
		p.inScratch(name, Read)
	}
	p.env["GIT_CONFIG_GLOBAL"] = filepath.Join(p.Scratch, "gitconfig")
}

// include copies a file and those that it includes, and returns the line that includes the copy.
func (c *gitConfigs) include(path string) string {
	target := c.resolve(path)
	if c.names[target] == "" {
		c.names[target] = "gitconfig-" + strconv.Itoa(len(c.names))
		text := c.scrub(path)
		c.texts[c.names[target]] = text
	}
	return fmt.Sprint("\tpath = ", c.names[target])
}

func (c *gitConfigs) scrub(path string) string {
	lines, including, allowed := gitLines(readSettings(path)), false, c.allowed(path)
	for i, line := range lines {
		if section := strings.ToLower(strings.TrimSpace(line)); strings.HasPrefix(section, "[") {
			including = strings.HasPrefix(section, "[include")
		}
		if match := gitInclude().FindStringSubmatch(line); including && match != nil {
			included := c.expand(match[1])
			if !filepath.IsAbs(included) {
				included = filepath.Join(filepath.Dir(path), included)
			}
			lines[i] = c.include(included)
		} else if scrubbed := scrubGitLine(line); scrubbed != line && !allowed && !including {
			lines[i] = scrubbed
			c.changed = append(c.changed, path)
		}
	}
	return strings.Join(lines, "\n")
}

// gitLines joins the lines of a value that is continued, since git could not read a file that had only some of them.
func gitLines(text string) (lines []string) {
	var begun string
	for line := range strings.Lines(text) {
		line = begun + strings.TrimRight(line, "\r\n")
		begun = ""
		backslashes := len(line) - len(strings.TrimRight(line, `\`))
		if backslashes%2 == 1 && !gitComment().MatchString(line) {
			begun = strings.TrimSuffix(line, `\`)
		} else {
			lines = append(lines, line)
		}
	}
	return append(lines, begun)
}

func (p *planner) npmConfig() string {
	return cmp.Or(p.env.dir("npm_config_userconfig", ""), p.env.dir("NPM_CONFIG_USERCONFIG", ""), p.expand("~/.npmrc"))
}

func (p *planner) scrubNPMConfig() {
	path := p.npmConfig()
	text := readSettings(path)
	if !npmCredential().MatchString(text) || p.allowed(path) {
		return
	}
	p.hide(path)
	p.Files["npmrc"] = npmCredential().ReplaceAllString(text, "")
	delete(p.env, "npm_config_userconfig")
	p.env["NPM_CONFIG_USERCONFIG"] = p.inScratch("npmrc", Read)
}
