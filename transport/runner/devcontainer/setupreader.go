package devcontainer

import (
	"bytes"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
)

const folderVariable = "${localWorkspaceFolder}"

// configNames are the places of a devcontainer.json, in the order in which the CLI tries them.
var configNames = []string{".devcontainer/devcontainer.json", ".devcontainer.json"}

// lockNames are those of the file in which the CLI records the versions of Features.
var lockNames = []string{"devcontainer-lock.json", ".devcontainer-lock.json"}

// setupReader collects a Setup. It runs nothing, since the files may be an agent's.
type setupReader struct {
	files Files
	Setup
	// parsed holds the files that have been searched for further paths.
	parsed map[string]bool
}

// ReadSetup reads the setup of a folder. One that has no devcontainer has no Files.
func ReadSetup(files Files) Setup {
	r := &setupReader{files: files, Setup: Setup{Files: map[string]SetupFile{}, Exposed: map[string]string{}}, parsed: map[string]bool{}}
	for _, name := range configNames {
		if text := r.file(name); text != nil {
			r.config(path.Dir(name), text)
			break
		}
	}
	return r.Setup
}

// join returns the folder's path for one that is written in a file in dir. The result is not inside the folder if it is absolute.
func join(dir, written string) string {
	if rest, ofFolder := strings.CutPrefix(written, folderVariable); ofFolder {
		return path.Join(".", rest)
	}
	if path.IsAbs(written) {
		return written
	}
	return path.Join(dir, written)
}

// resolve adds the links on the way to a path, and returns where they lead. It reports false if that is not in the folder.
func (r *setupReader) resolve(at string) (string, bool) {
	if !isInside(at) {
		return at, false
	}
	resolved, links := follow(r.files, at)
	for link, target := range links {
		r.Files[link] = SetupFile{Target: target}
	}
	return resolved, isInside(resolved)
}

// file adds a file, and returns its content; nil if there is none.
func (r *setupReader) file(at string) []byte {
	at, inside := r.resolve(at)
	if known, added := r.Files[at]; added || !inside {
		return known.Content
	}
	mode, _, err := r.files.Lstat(at)
	if err != nil || mode.IsDir() {
		return nil
	}
	var content []byte
	if mode.IsRegular() {
		content, err = r.files.Read(at)
	}
	r.Files[at] = SetupFile{Content: content, Executable: mode&0o100 != 0, Unreadable: err != nil || !mode.IsRegular()}
	return content
}

// once is file, but returns nil for a file that it has returned before.
func (r *setupReader) once(at string) []byte {
	text := r.file(at)
	at, _ = r.resolve(at)
	if r.parsed[at] {
		return nil
	}
	r.parsed[at] = true
	return text
}

// tree adds all that is in a directory.
func (r *setupReader) tree(dir string) {
	dir, inside := r.resolve(dir)
	if !inside || dir == "." || r.parsed[dir+"/"] {
		return
	}
	r.parsed[dir+"/"] = true
	names, _ := r.files.Names(dir) // A file has none.
	for _, name := range names {
		r.file(path.Join(dir, name))
		r.tree(path.Join(dir, name))
	}
}

func (r *setupReader) expose(at string) {
	if isInside(at) {
		r.Exposed[at], _ = follow(r.files, at)
	}
}

func (r *setupReader) context(dir string) {
	r.expose(dir)
	if resolved, inside := r.resolve(dir); inside && !slices.Contains(r.Contexts, resolved) {
		r.Contexts = append(r.Contexts, resolved)
	}
}

var (
	quoted       = regexp.MustCompile(`"([^"\n]*)"`)
	mountedPath  = regexp.MustCompile(`(?:\$\{localWorkspaceFolder\}|(?:^|[="])\.)/([^,:"]+)`)
	isMountValue = regexp.MustCompile(`:/|\b(source|src)=`)
)

func (r *setupReader) config(dir string, text []byte) {
	var config configFile
	if json.Unmarshal(plainJSON(text), &config.fields) != nil {
		// The CLI tolerates more errors than our parser does, so take any text for a path that it may use.
		for _, match := range quoted.FindAllSubmatch(text, -1) {
			r.script(string(match[1]), dir)
			r.compose(join(dir, string(match[1])), dir)
		}
		r.tree(dir)
		return
	}
	for _, name := range lockNames {
		r.file(path.Join(dir, name))
	}
	for id := range field[map[string]json.RawMessage](config, "features") {
		if strings.HasPrefix(id, ".") {
			r.feature(dir, id)
		}
	}
	r.build(dir, config)
	if config.usesCompose() {
		r.composeFiles(dir, arguments(config.fields["dockerComposeFile"]))
	}
	commands := field[map[string]json.RawMessage](config, "initializeCommand")
	if commands == nil {
		commands = map[string]json.RawMessage{"": config.fields["initializeCommand"]}
	}
	for _, command := range commands {
		r.script(strings.Join(arguments(command), " "), ".")
	}
	mounts := string(config.fields["mounts"]) + string(config.fields["workspaceMount"])
	for _, arg := range arguments(config.fields["runArgs"]) {
		if isMountValue.MatchString(arg) {
			mounts += `"` + arg + `"`
		} else {
			r.words(arg, []string{"."}, func(at string) { r.file(at) }) // As for --env-file.
		}
	}
	r.mounts(mounts)
}

func (r *setupReader) mounts(text string) {
	for _, match := range mountedPath.FindAllStringSubmatch(text, -1) {
		r.expose(path.Clean(match[1]))
	}
}

// feature adds a local Feature, and those that it depends on. Its manifest can ask for mounts and privileges.
func (r *setupReader) feature(dir, id string) {
	r.tree(join(dir, id))
	text := r.once(path.Join(join(dir, id), "devcontainer-feature.json"))
	manifest := decode[map[string]json.RawMessage](plainJSON(text))
	r.mounts(string(manifest["mounts"]))
	for needed := range decode[map[string]json.RawMessage](manifest["dependsOn"]) {
		if strings.HasPrefix(needed, ".") {
			r.feature(dir, needed)
		}
	}
}

// build adds the Dockerfile, whose labels can ask for whatever a devcontainer.json can.
func (r *setupReader) build(dir string, config configFile) {
	build := configFile{fields: field[map[string]json.RawMessage](config, "build")}
	for _, form := range []struct {
		configFile
		key string
	}{{build, "dockerfile"}, {config, "dockerFile"}} {
		if written := field[string](form.configFile, form.key); written != "" {
			r.file(join(dir, written))
			context := path.Dir(join(dir, written))
			if named := field[string](form.configFile, "context"); named != "" {
				context = join(dir, named)
			}
			r.context(context)
		}
	}
	r.words(strings.Join(arguments(build.fields["options"]), " "), []string{"."}, func(at string) { r.file(at) })
}

var (
	pathWord    = regexp.MustCompile(`[\w./@+-]+\*?`)
	redirection = regexp.MustCompile(`>\s*([\w./@+-]+)`)
	// programFiles are the files from which a program takes its commands without being told to.
	programFiles = map[string][]string{
		"make": {"GNUmakefile", "makefile", "Makefile"}, "just": {"justfile", "Justfile"}, "task": {"Taskfile.yml", "Taskfile.yaml"},
		"npm": {"package.json", ".npmrc"}, "pnpm": {"package.json", ".npmrc"}, "yarn": {"package.json", ".yarnrc.yml"},
	}
)

// words calls use with each path that a word of a command may stand for, from any of dirs or from a directory that an earlier word names.
func (r *setupReader) words(text string, dirs []string, use func(at string)) {
	for _, word := range pathWord.FindAllString(text, -1) {
		for _, dir := range dirs {
			at := path.Join(dir, word) // A leading slash may follow a variable, as in $here/lib.sh.
			if strings.HasSuffix(word, "*") {
				r.tree(path.Dir(at))
				continue
			}
			for _, name := range programFiles[word] {
				r.file(path.Join(dir, name))
			}
			if !isInside(at) {
				continue
			}
			resolved, _ := follow(r.files, at)
			if !isInside(resolved) {
				r.resolve(at)
			} else if mode, _, err := r.files.Lstat(resolved); err == nil && mode.Type() != fs.ModeDir {
				use(at)
			} else if err == nil && !slices.Contains(dirs, resolved) {
				dirs = append(dirs, resolved)
			}
		}
	}
}

// script adds the files that a command for the host names, and those that its scripts name in turn.
func (r *setupReader) script(text, dir string) {
	for _, match := range redirection.FindAllStringSubmatch(text, -1) {
		r.expose(join(".", match[1])) // It is only written, so all that matters is where it leads.
	}
	text = redirection.ReplaceAllString(text, "")
	r.words(text, slices.Compact([]string{".", dir}), func(at string) {
		if content := r.file(at); bytes.HasPrefix(content, []byte("#!")) || path.Ext(at) == ".sh" {
			r.script(string(r.once(at)), path.Dir(at))
		}
	})
}
