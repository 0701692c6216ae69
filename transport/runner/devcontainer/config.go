package devcontainer

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// configFile is a folder's devcontainer.json, with its variables as they were written.
type configFile struct {
	// dir is where its relative paths begin.
	dir    string
	fields map[string]any
	claim  Claim
	env    map[string]string
}

// readConfig reports false for a configuration that is missing or broken, which `up` will explain.
func (c CLI) readConfig(ctx context.Context, claim Claim) (configFile, bool) {
	for _, name := range []string{".devcontainer/devcontainer.json", ".devcontainer.json"} {
		file := filepath.Join(claim.Folder, name)
		text, err := os.ReadFile(file)
		if err != nil {
			continue
		}
		config := configFile{dir: filepath.Dir(file), claim: claim, env: variables(c.Engine.Env)}
		if json.Unmarshal(plainJSON(text), &config.fields) != nil {
			// The CLI forgives more than comments, and what it would start has to be seen.
			_ = json.Unmarshal(c.readConfiguration(ctx, claim.Folder), &config.fields)
		}
		return config, config.fields != nil
	}
	return configFile{}, false
}

// readConfiguration returns the configuration as the CLI reads it; nil if it cannot.
func (c CLI) readConfiguration(ctx context.Context, folder string) json.RawMessage {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	printed, _ := command(ctx, c.Engine.Env, c.Program, "read-configuration", "--docker-path", c.Engine.Program, "--workspace-folder", folder).Output()
	var read struct{ Configuration json.RawMessage }
	_ = json.Unmarshal(printed, &read)
	return read.Configuration
}

const jsonString = `"(?:[^"\\]|\\.)*"`

var (
	stringOrComment   = regexp.MustCompile(jsonString + `|//[^\n]*|/\*(?s:.*?)\*/`)
	stringOrLastComma = regexp.MustCompile(jsonString + `|,\s*[\]}]`)
)

// plainJSON drops the comments and the trailing commas that a devcontainer.json may have.
func plainJSON(text []byte) []byte {
	text = stringOrComment.ReplaceAllFunc(bytes.TrimPrefix(text, []byte("\uFEFF")), func(found []byte) []byte {
		if found[0] == '"' {
			return found
		}
		return []byte(" ")
	})
	return stringOrLastComma.ReplaceAllFunc(text, func(found []byte) []byte { return bytes.TrimPrefix(found, []byte(",")) })
}

var hostVariable = regexp.MustCompile(`\$\{([A-Za-z]+)(?::([^:}]*))?(?::([^}]*))?\}`)

// expand fills in the variables that the CLI knows before there is a container.
func (f configFile) expand(text string) string {
	return hostVariable.ReplaceAllStringFunc(text, func(reference string) string {
		switch parts := hostVariable.FindStringSubmatch(reference); parts[1] {
		case "env", "localEnv":
			if value, set := f.env[parts[2]]; set {
				return value
			}
			return parts[3]
		case "localWorkspaceFolder":
			return f.claim.Folder
		case "localWorkspaceFolderBasename":
			return filepath.Base(f.claim.Folder)
		case "containerWorkspaceFolder":
			return f.workspaceFolder()
		case "containerWorkspaceFolderBasename":
			return path.Base(f.workspaceFolder())
		case "devcontainerId":
			return f.claim.devcontainerID()
		}
		return reference
	})
}

// workspaceFolder is the directory in the container that commands start in.
func (f configFile) workspaceFolder() string {
	written, _ := f.fields["workspaceFolder"].(string)
	switch {
	case written != "" && !strings.Contains(written, "${containerWorkspaceFolder"): // It would refer to itself.
		return path.Clean(f.expand(written))
	case f.usesCompose():
		return "/"
	}
	return path.Join(defaultParent, filepath.Base(f.claim.Folder))
}

func (f configFile) usesCompose() bool {
	_, uses := f.fields["dockerComposeFile"]
	return uses
}

// texts reads a value that is a string or a list of them, with its variables filled in.
func (f configFile) texts(value any) (texts []string) {
	switch value := value.(type) {
	case string:
		return []string{f.expand(value)}
	case []any:
		for _, element := range value {
			texts = append(texts, f.texts(element)...)
		}
	}
	return texts
}
